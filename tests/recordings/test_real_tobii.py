import csv
import re

import pytest

from builders.core.errors import InputError
from builders.core.screen import Screen
from builders.recordings.column_map import ColumnMap
from builders.recordings.sample_tables.read import read, recognises
from builders.recordings.source import Source

SCREEN = Screen(1920, 1080, 528, 297, 650)
EYES = ("left", "right")
MAPS = {
    "_ivt.tsv": ColumnMap(
        time="time_ms",
        time_unit="ms",
        position_unit="px",
        origin="top_left",
        y_direction="down",
        valid=["Valid"],
        movement="gt_event_type",
        movement_index="gt_event_index",
        **{f"{e}_{a}": f"gaze_{e}_{a}_px" for e in EYES for a in "xy"},
        **{f"{e}_validity": f"validity_{e}" for e in EYES},
        **{f"{e}_eye_mm": [f"eye_{e}_{a}_mm" for a in "xyz"] for e in EYES},
    ),
    "Hz.tsv": ColumnMap(
        time="timestamp",
        time_unit="ms",
        position_unit="px",
        origin="centre",
        y_direction="down",
        **{f"{e}_{a}": f"{e}_{a}" for e in EYES for a in "xy"},
    ),
}


def test_every_file_has_the_manifest_counts(shared):
    with (shared / "data/MANIFEST.tsv").open(encoding="utf-8") as file:
        rows = [r for r in csv.DictReader(file, delimiter="\t") if r["path"].startswith("tobii/")]
    counted = [row for row in rows if " samples)" in row["counts"]]
    assert len(counted) >= 13
    for row in counted:

        def stated(what, counts=row["counts"]):
            found = re.search(rf"([\d.]+) {what}", counts)
            return found and float(found[1])

        columns = next((m for end, m in MAPS.items() if row["path"].endswith(end)), None)
        source = Source(shared / "data" / row["path"], SCREEN, columns=columns, watch=None)
        assert recognises(source)
        (recording,) = read(source)
        # The manifest also counts a last row that is cut off before its time stamp.
        cut = any("middle of its last row" in warning for warning in recording.warnings)
        assert cut == row["path"].endswith("4Ctest.csv")
        assert recording.samples.height + cut == stated(r"samples\)")
        assert recording.blocks["rate_hz"].median() == pytest.approx(stated("Hz"), abs=0.1)
        assert recording.fixations.height == (stated("vendor fixations") or 0)
        if lost := stated("left-eye"):
            assert recording.samples["left_x"].null_count() == lost
        if trials := stated("trials"):
            assert recording.states.filter(name="TrialId").height == trials


@pytest.mark.parametrize(
    ("name", "clock", "message"),
    [
        ("cemgr-ivt-oracle/prolab_24.21_header_only.tsv", "device", "Pro Lab data, but no samples"),
        ("emdat/4Ctest.csv", "system", "'system_time_stamp' is rounded"),
    ],
)
def test_refusals(shared, name, clock, message):
    with pytest.raises(InputError, match=message):
        read(Source(shared / "data/tobii" / name, SCREEN, clock=clock))
