"""How rows are dealt into files, and how long the paths of temporary files get."""

import hashlib
import tempfile
from pathlib import Path

import datasets
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import builders
from builders.core.files import json_bytes, write_atomically
from builders.recipe.tables import IMAGES, SAMPLES
from builders.release import parquet
from builders.release.audit import loading
from builders.release.audit.integrity import breaches
from builders.release.folder import Release
from builders.release.parquet import write_table
from builders.study.prepare.media import with_media
from tests.studies import copy_of, edit

PEOPLE = ["p" + hashlib.sha1(bytes([number])).hexdigest()[:10] for number in range(220)]
SPLITS = ["train", "train", "validation", "test", None]


def session(person):
    rows = [(f"{person}-1-{n}", split, ms) for n, split in enumerate(SPLITS) for ms in (0.0, 1.0)]
    return pl.DataFrame(rows, ["trial_id", "split", "time_ms"], orient="row").with_columns(
        pl.lit(1.5).alias(name) for name in SAMPLES.schema.names()[3:]
    )


def written(root, table, parts, trials=None):
    files = write_table(root, table, parts, trials)
    write_atomically(root / "schemas/table.json", json_bytes(table.to_descriptor()))
    return Release(root, {"files": files | {"schemas/table.json": ""}, "tables": [table.name]})


def samples_of(root, people):
    sessions = [session(person) for person in sorted(people)]
    trials = pl.concat(sessions).select("trial_id", participant_id=pl.col("trial_id").str.head(11))
    return written(root, SAMPLES, iter(sessions), trials.unique())


def people_in(release, name):
    return set(pl.read_parquet(release.root / name)["trial_id"].str.head(11))


def test_a_person_who_joins_or_withdraws_changes_one_file_of_each_split(tmp_path):
    before, after = (
        samples_of(tmp_path / "a", PEOPLE[:40]),
        samples_of(tmp_path / "b", PEOPLE[1:40]),
    )
    for split, names in before.data_files("samples").items():
        [gone] = set(names) - set(after.data_files("samples")[split])
        [new] = set(after.data_files("samples")[split]) - set(names)
        assert people_in(before, gone) == people_in(after, new) | {PEOPLE[0]}
    # Nor do a file's bytes depend on anyone in another file.
    alone = samples_of(tmp_path / "c", people_in(after, new))
    assert alone.manifest["files"].items() <= after.manifest["files"].items()


def test_the_papers_study_is_under_the_100_files_that_the_hub_advises(example, tmp_path):
    release = samples_of(tmp_path, PEOPLE)
    small = Release(example[1])
    # As if every table that has splits had all four, and pictures and audio two files in each.
    others = sum(
        0 if name == "samples" else 6 if table.bulky else 4 if "split" in table.schema else 1
        for name, table in small.tables.items()
    ) + sum(not name.startswith("data/") for name in [*small.manifest["files"], "manifest.json"])
    assert len(release.manifest["files"]) + others < 100


def test_parts_are_joined_until_they_are_large_enough_and_never_cut_a_trial(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_FEWEST_ROWS_A_PART", 7)
    monkeypatch.setattr(parquet, "SHARDS", 1)
    release = samples_of(tmp_path, PEOPLE[:5])
    parts = [(split, part.collect()) for split, part in release.parts("samples")]
    assert [part.height for split, part in parts if split == "train"] == [8, 8, 4]
    assert [part.height for split, part in parts if split == "test"] == [8, 2]
    expected = pl.concat(map(session, PEOPLE[:5]))
    assert_frame_equal(pl.concat(part for _, part in parts), expected, check_row_order=False)


@pytest.mark.parametrize(
    ("column", "rows", "value", "fault"),
    [
        ("split", [3], "tests", "split is not one of its choices in 1 row"),
        ("trial_id", [8, 9], "q r", "trial_id does not match its pattern in 2 rows"),
        ("time_ms", [3], 0.0, "the key is repeated in 2 rows"),
        ("trial_id", [8, 9], f"{PEOPLE[0]}-1-0", "the key is repeated in 4 rows"),
        ("x", [5], float("inf"), "x is infinite in 1 row"),
    ],
)
def test_a_wrong_value_among_samples_is_found(column, rows, value, fault):
    right = session(PEOPLE[0]).select(SAMPLES.schema.names())
    assert not list(breaches(SAMPLES, right))
    wrong = right.with_columns(right[column].clone().scatter(rows, value))
    (found,) = breaches(SAMPLES, wrong)
    assert fault in found


def test_pictures_fill_one_file_after_another(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_MEDIA_FILE_BYTES", 25_000)
    about = {"split": "train", "picture_license": "mit", "picture_credit": "Us"}
    parts = [
        with_media(pl.DataFrame({"stimulus_id": [name], **about}), "image", [bytes(10_000)])
        for name in "abcdefg"
    ]
    release = written(tmp_path, IMAGES, parts)
    held = [pl.read_parquet(tmp_path / name) for name in release.data_files("images")["train"]]
    assert ["".join(rows["stimulus_id"]) for rows in held] == ["abc", "def", "g"]


def test_a_withdrawal_leaves_the_other_shards_of_a_built_release_as_they_were(example_of, tmp_path):
    study = copy_of(example_of("foil_disagreement")[0], tmp_path / "study")
    edit(study / "study.toml", "images = true", "images = false")
    before = Release(example_of("foil_disagreement")[1])
    person = before["participants"]["participant_id"][0]
    builders.withdraw(study, person, "2", tmp_path / "after")
    after = Release(tmp_path / "after").manifest["files"]
    names = [name for names in before.data_files("samples").values() for name in names]
    kept = [name for name in names if name in after]
    assert kept == [name for name in names if person not in people_in(before, name)] != []


def test_a_temporary_name_is_short_whatever_the_files_own(tmp_path, monkeypatch):
    sources, replace = [], Path.replace
    monkeypatch.setattr(Path, "replace", lambda a, b: sources.append(a) or replace(a, b))
    path = tmp_path / ("a" * 251 + ".wav")  # The longest name that file systems allow.
    write_atomically(path, b"sound")
    assert path.read_bytes() == b"sound" and len(sources[0].name) <= 24


@pytest.mark.parametrize("length", [10, 55, 96])
def test_the_audits_own_files_stay_within_the_260_characters_of_windows(
    study, tmp_path, monkeypatch, length
):
    release = builders.refcoco_gaze.build(study, tmp_path / ("a" * length))
    lengths, load = [], datasets.load_dataset

    def measured(*arguments, cache_dir, **options):
        loaded = load(*arguments, cache_dir=cache_dir, **options)
        # While it writes one, `datasets` adds .incomplete and -00000-00000-of-NNNNN.
        lengths.extend(len(str(path)) + 32 for path in Path(cache_dir).rglob("*.arrow"))
        return loaded

    monkeypatch.setattr(datasets, "load_dataset", measured)
    with tempfile.TemporaryDirectory() as cache:
        assert list(loading.load_faults(Release(release), cache)) == []
    assert max(lengths) < 260
