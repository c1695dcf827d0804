"""Which bulky files a rebuild carries over, and that it still equals a cold build."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import builders
from builders import CheckFailed, InputError
from builders.refcoco_gaze import build
from builders.refcoco_gaze.settings import Settings
from builders.release import write
from builders.release.audit import integrity, loading
from builders.release.folder import Release
from builders.release.parquet import shard_of
from builders.study.cache import open_cache
from builders.study.folder import load_study
from builders.study.freshness import forget_last_build
from builders.trials.sessions import read_all
from tests.studies import TARGETS, contents, copy_of, edit, setting, sheet, tiny_study, trial
from tests.studies import write_asc as write_events

PEOPLE = ("anna", "bert", "carl", "dora")


def write_asc(path, items=tuple(TARGETS)):
    """With a sample every 100 ms, and gaze that differs by person."""
    x = sum(path.name.encode()) % 20
    lines = [(ms, f"{{t}}\t{500 + x}.0\t400.0\t900.0\t...") for ms in range(1, 1600, 100)]
    messages = {"SHOW": 100, "LATER": 140, "PLAY": 300, "PRESS": 1500}
    trials = [
        trial(
            item,
            fixations=[(10, 340, 503 + x, 400), (400, 300, *TARGETS[item])],
            messages=messages,
            lines=lines,
        )
        for item in items
    ]
    write_events(path, trials)
    edit(path, "\tLEFT\tEVENTS\n", "\tLEFT\tSAMPLES\tEVENTS\nSAMPLES\tGAZE\tLEFT\tRATE\t10.00\n")


@pytest.fixture(autouse=True)
def _without_datasets(monkeypatch):
    """That check is the slow one, and is never skipped."""

    def loads(_):
        return []

    monkeypatch.setattr(loading, "loads", loads)


@pytest.fixture
def study(tmp_path):
    study = tiny_study(tmp_path / "study")
    for person in PEOPLE:
        write_asc(study / f"recordings/{person}.asc")
    setting(study, "release", "samples = true")
    edit(
        study / "study.toml",
        "[stimuli]",
        "width_mm = 400\nheight_mm = 320\ndistance_mm = 600\n[stimuli]",
    )
    return study


@pytest.fixture
def out(study, tmp_path):
    return build(study, tmp_path / "out")


@pytest.fixture
def written(out, monkeypatch):
    """The files of samples that are written from now on."""
    names, write_table = [], write.write_table

    def noted(*arguments):
        files = write_table(*arguments)
        names.extend(name for name in files if name.startswith("data/samples/"))
        return files

    monkeypatch.setattr(write, "write_table", noted)
    return names


def samples(release):
    return sorted(release.glob("data/samples/*"))


def shards(names):
    return {int(Path(name).name.split("-")[1]) for name in names}


def shard(study, label):
    rows = sheet(study / "private/pseudonyms.csv")
    return shard_of(next(row["participant_id"] for row in rows if row["label"] == label))


def assert_as_cold(study, release):
    assert contents(release) == contents(build(study, study.parent / "cold", cache=False))


def test_a_changed_rule_writes_no_samples_and_an_audit_still_checks_them(
    study, out, written, monkeypatch
):
    checked, breaches = [], integrity.breaches
    monkeypatch.setattr(
        integrity,
        "breaches",
        lambda table, rows: checked.append(table.name) or breaches(table, rows),
    )
    before = contents(out)
    setting(study, "rules", "trim = false")
    assert contents(build(study, out)) != before
    assert not written
    assert "samples" not in checked
    assert {path.stat().st_nlink for path in samples(out)} == {1}
    assert builders.audit(out).ok
    assert "samples" in checked
    assert_as_cold(study, out)


def test_a_new_person_writes_only_their_shard(study, out, written):
    write_asc(study / "recordings/emil.asc")
    build(study, out)
    assert shards(written) == {shard(study, "emil")}
    assert_as_cold(study, out)


def test_a_withdrawal_copies_the_other_shards_and_leaves_nothing_in_the_cache(study, out, written):
    left = builders.withdraw(study, "anna", "2.0.0", study.parent / "without")
    assert shards(written) <= {shard(study, "anna")}
    assert {path.stat().st_nlink for path in [*samples(out), *samples(left.release)]} == {1}
    for name, data in contents(study / ".cache").items():
        assert left.participant_id.encode() not in data, name
    assert_as_cold(study, left.release)


def test_a_withdrawal_clears_what_a_killed_build_left_beside_an_old_release(study, out):
    whole = contents(out)
    shutil.copytree(out, out.with_name(".out.partial"), copy_function=os.link)
    builders.withdraw(study, "anna", "2.0.0", study.parent / "without")
    assert not list(out.parent.glob(".out.*"))
    assert contents(out) == whole


def corrected_drift(study):
    with (study / "study.toml").open("a") as settings:
        settings.write("[drift]\ncorrect = true\ncross = [500, 400]\n")


def other_splits(study):
    head, *rows = (study / "stimuli.csv").read_text().splitlines()
    (study / "stimuli.csv").write_text("\n".join([f"{head},split", *(f"{r},test" for r in rows)]))


@pytest.mark.parametrize(
    "change",
    [
        corrected_drift,
        other_splits,
        lambda study: edit(study / "study.toml", '"SHOW"', '"LATER"'),
        lambda study: edit(study / "recordings/bert.asc", "\t900.0\t", "\t901.0\t"),
    ],
)
def test_whatever_changes_samples_is_noticed(study, out, change):
    before = [path.name for path in samples(out)]
    change(study)
    assert [path.name for path in samples(build(study, out))] != before
    assert_as_cold(study, out)


def test_an_edited_file_is_neither_erased_nor_carried_over(study, out):
    whole, edited = contents(out), samples(out)[0]
    edited.write_bytes(b"mine")
    with pytest.raises(InputError, match=f"erase the changes made to data/samples/{edited.name}"):
        build(study, out)
    assert edited.read_bytes() == b"mine"
    assert contents(build(study, study.parent / "other")) == whole


def test_a_lost_file_and_a_lost_release_are_written_again(study, out):
    whole = contents(out)
    samples(out)[0].unlink()
    assert contents(build(study, out)) == whole
    shutil.rmtree(out)
    assert contents(build(study, out)) == whole


def test_a_file_with_another_name_elsewhere_is_copied(study, out):
    twin = study.parent / "backup.parquet"
    os.link(samples(out)[0], twin)
    assert not samples(build(study, out))[0].samefile(twin)


def test_carried_files_are_still_checked_against_the_other_tables(study, out, monkeypatch):
    write_table = write.write_table

    def without_a_trial(root, table, parts, trials):
        return write_table(
            root, table, (p[1:] if table.name == "trials" else p for p in parts), trials
        )

    monkeypatch.setattr(write, "write_table", without_a_trial)
    forget_last_build(study)
    with pytest.raises(CheckFailed, match=r"samples points to 1 row .* that trials lacks"):
        build(study, out)


def test_damage_to_the_cache_that_changes_no_stamp_is_found(study, out, monkeypatch):
    whole = contents(out)
    monkeypatch.setattr("builders.study.cache.stamp", lambda _: [0, 0, 0, 0])
    forget_last_build(study)
    build(study, out)
    entry = min(study.glob(".cache/build/*.zip"))
    head, name, rest = entry.read_bytes().partition(b"0/samples\xff\xff\xff\xff")
    entry.write_bytes(head + name + bytes([rest[0] ^ 1]) + rest[1:])
    shutil.rmtree(out)
    with pytest.raises(InputError, match="was damaged, and is deleted"):
        build(study, out)
    assert contents(build(study, out)) == whole


@pytest.mark.parametrize("name", ["refcoco_gaze", "visual_world"])
def test_media_and_bins_are_carried_over_too(name, example_of, tmp_path):
    study, dataset = copy_of(example_of(name)[0], tmp_path / "study"), getattr(builders, name)
    out = dataset.build(study, tmp_path / "out")
    table = "bins" if name == "visual_world" else "audio"
    before = {path: path.stat().st_mtime_ns for path in out.glob(f"data/{table}/*")}
    forget_last_build(study)
    dataset.build(study, out)
    assert before
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert Release(out).manifest == Release(example_of(name)[1]).manifest


def test_the_cache_gives_back_an_untracked_eye_and_invents_no_sample(study):
    write_events(study / "recordings/emil.asc", [trial(item) for item in TARGETS])
    with open_cache(study, "ignore") as cache:
        sessions, _ = read_all(replace(load_study(study, Settings), cache=cache))
        anna, *_, emil = (session.samples() for session in sessions)
    assert emil.is_empty() and anna.height == 16 * len(TARGETS)
    x = 500 + sum(b"anna.asc") % 20
    assert anna.select("x", "left_x", "right_x").unique().rows() == [(x, x, None)]
