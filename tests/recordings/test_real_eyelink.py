"""Real files, against counts taken with awk and pandas and against a plain line-by-line read."""

import csv
import re

import pytest

from builders.core.errors import InputError
from builders.recordings.read import read_recordings

TABLES = {
    "samples": "samples",
    "EFIX": "fixations",
    "ESACC": "saccades",
    "EBLINK": "blinks",
    "MSG": "messages",
    "BUTTON": "buttons",
}


def stated_counts(shared, tool):
    with (shared / "data/MANIFEST.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if row["path"].startswith("eyelink/") and tool in row["counts"]:
                counts = re.findall(r"(\w+)=(\d+)", row["counts"])
                yield shared / "data" / row["path"], {name: int(n) for name, n in counts}


def test_asc_counts(shared):
    files = dict(stated_counts(shared, "awk"))
    assert len(files) > 20
    for path, counts in files.items():
        (found,) = read_recordings(path)
        for name, table in TABLES.items():
            assert getattr(found, table).height == counts[name], (path, name)
        assert found.blocks.height == max(counts["START"], 1), path
        assert found.blocks["is_closed"].sum() == counts["END"], path
        assert found.messages["text"].str.contains("TRIALID").sum() == counts["TRIALID"], path
        assert read_recordings(path, samples=False)[0].blocks.equals(found.blocks), path


def test_sample_values(shared):
    path = shared / "data/eyelink/pyemread/1950138.asc"
    rows = [line.split()[:7] for line in path.read_text().splitlines() if line[:1].isdigit()]
    expected = [
        tuple(
            None if word == "." or (place in (3, 6) and word == "0.0") else float(word)
            for place, word in enumerate(row)
        )
        for row in rows
    ]
    assert read_recordings(path)[0].samples.rows() == expected


@pytest.mark.parametrize("name", ["FixData_v1_N15.xls", "f2.xls"])
def test_report_counts(shared, name):
    path = shared / "data/eyelink/gazer" / name
    counts, found = dict(stated_counts(shared, "pandas"))[path], read_recordings(path)
    assert len(found) == counts["participants"]
    assert sum(recording.trials.height for recording in found) == counts["trials"]
    assert sum(recording.fixations.height for recording in found) == counts["rows"]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("MOTcircular/ANON_26May2015_13-44Eyetracking.txt", "CURRENT_FIX_Y"),
        ("pymovements/18sat_fixfinal.csv", "CURRENT_FIX_START"),
    ],
)
def test_incomplete_reports_are_refused(shared, name, column):
    with pytest.raises(InputError, match=f"- '{column}'"):
        read_recordings(shared / "data/eyelink" / name)
