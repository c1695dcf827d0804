import shutil
from pathlib import Path

import polars as pl
import pytest

import builders
from builders import InputError
from builders.release.folder import Release
from builders.release.hub.publications import note_publication
from builders.study.history import whereabouts
from tests.studies import contents, copy_of, setting, sheet, tiny_study, trial, write_asc


def pseudonym(study, label):
    return next(
        row["participant_id"]
        for row in sheet(study / "private/pseudonyms.csv")
        if row["label"] == label
    )


@pytest.mark.parametrize("dataset", ["refcoco_gaze", "iris", "foil_disagreement"])
def test_a_person_leaves_and_nobody_else_moves(example_of, tmp_path, dataset):
    study, old = (
        copy_of(example_of(dataset)[0], tmp_path / "study"),
        Release(example_of(dataset)[1]),
    )
    label = sheet(study / "private/pseudonyms.csv")[1]["label"]
    gone, users_files = pseudonym(study, label), contents(study / "recordings")
    done = builders.withdraw(study, label.upper(), "1.1.0", tmp_path / "new")
    new = Release(done.release)
    assert (new.manifest["version"], new.manifest["withdrawn_participants"]) == ("1.1.0", 1)
    for name, table in old.tables.items():
        if name != "ledger":
            person = next(
                (column for column in ("participant_id", "trial_id") if column in table.schema),
                None,
            )
            others = (
                old[name].filter(~pl.col(person).str.starts_with(gone)) if person else old[name]
            )
            assert new[name].sort(table.key).equals(others.sort(table.key)), name
    assert not any(gone.encode() in data for data in contents(done.release).values())
    assert (
        "| Participants who withdrew, and are in no table | 1 |"
        in (done.release / "README.md").read_text()
    )
    assert contents(study / "recordings") == users_files
    cached = b"".join(contents(study / ".cache").values())
    assert b"sim001" in cached
    assert label.encode() not in cached and gone.encode() not in cached
    assert [label in path for path in done.still_held["recordings"]] == [True]
    assert str(old.root) in done.still_held["old releases"]


def test_later_builds_stay_without_them_under_the_new_version(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (study / "exclusions.csv").write_text("participant,stimulus_id\nanna,b")
    old = contents(builders.refcoco_gaze.build(study))
    with pytest.raises(InputError, match="Nobody in"):
        builders.withdraw(study, "ana", "2")
    with pytest.raises(InputError, match="has been used"):
        builders.withdraw(study, "anna", "1.0.0")
    (tmp_path / "releases/tiny-1.0.0-report.html").touch()
    done = builders.withdraw(study, pseudonym(study, "anna"), "2")
    assert done.still_held["their reports and evaluations"] == [
        str(tmp_path / "releases/tiny-1.0.0-report.html")
    ]
    assert str(study / "exclusions.csv") in done.still_held["other files in the study"]
    withdrawn = contents(done.release)
    (study / "recordings/anna.asc").unlink()
    assert (
        contents(builders.refcoco_gaze.build(study))
        == withdrawn
        == contents(tmp_path / "releases/tiny-2")
    )
    assert contents(tmp_path / "releases/tiny-1.0.0") == old


def test_a_withdrawn_recording_cannot_come_back_under_another_label(study, tmp_path):
    builders.refcoco_gaze.build(study, tmp_path / "old")
    write_asc(study / "recordings/anne_1.asc", [trial("b")])
    builders.withdraw(study, "anne_1", "2", tmp_path / "new")
    setting(study, "recordings", "participant = '^[a-z]+'")
    with pytest.raises(InputError, match="has withdrawn, but now has the label 'anne'"):
        builders.refcoco_gaze.build(study, tmp_path / "new")


def test_copies_are_found_wherever_they_went_and_after_a_move(tmp_path, monkeypatch):
    project, far = tmp_path / "a/project", tmp_path / "b/far/away/from/it"
    study = tiny_study(project / "raw/study")
    monkeypatch.chdir(project)
    release = builders.refcoco_gaze.build(study, project / "built/first")
    builders.export(release, "refcoco-gaze", project / "paper/data/for/review/json")
    builders.export(release, "csv", far / "csv")
    builders.report(release, far / "page.html")
    builders.refcoco_gaze.evaluate(release, far / "scores")
    note_publication(Release(release), "https://hub.invalid/lab/tiny", "abc")
    other = builders.refcoco_gaze.build(tiny_study(tmp_path / "other"), project / "built/other")
    builders.export(other, "csv", project / "built/other-csv")

    monkeypatch.chdir(tmp_path / "other")
    moved = project.rename(tmp_path / "a/moved")
    (moved / "built/first").rename(moved / "built/kept")
    held = builders.withdraw(moved / "raw/study", "anna", "2", tmp_path / "new").still_held
    assert held["old releases"] == [str(moved / "built/kept")]
    assert held["their exports"] == [str(moved / "paper/data/for/review/json"), str(far / "csv")]
    assert held["their reports and evaluations"] == [str(far / "page.html"), str(far / "scores")]
    assert held["the Hub's history"] == ["https://hub.invalid/lab/tiny version 1.0.0"]


def test_a_path_that_another_system_recorded_still_leads_to_the_release(tmp_path):
    (tmp_path / "built").mkdir()
    recorded = r"D:\Users\lab\project\built\first"
    assert whereabouts(tmp_path / "raw/study", recorded) == [tmp_path / "built/first"]


def test_logs_are_listed_in_any_form_and_outside_the_study(study, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for person in ("anna", "bert"):
        (logs / f"{person}.csv").write_text("item\n007\nb\nc\n")
    setting(study, "recordings", 'log = { files = ["../logs/*.csv"] }')
    (logs / "anna.psydat").touch()
    (notes := study / "notes").mkdir()
    (notes / "unicode.txt").write_text("who\tage\nAnna\t20\n", "utf-16")
    (notes / "others.txt").write_text("who\tage\nHannah\t20\n", "utf-16")
    pl.DataFrame({"who": ["anna"]}).write_excel(notes / "people.xlsx")
    pl.DataFrame({"who": ["bert"]}).write_excel(notes / "others.xlsx")
    builders.refcoco_gaze.build(study, tmp_path / "old")
    held = builders.withdraw(study, "anna", "2", tmp_path / "new").still_held
    assert {Path(path).name for path in held["other files in the study"]} == {
        "anna.csv",
        "anna.psydat",
        "unicode.txt",
        "people.xlsx",
    }


def test_the_files_that_later_builds_need_are_not_among_those_to_delete(study, tmp_path):
    builders.refcoco_gaze.build(study, tmp_path / "old")
    held = builders.withdraw(study, "anna", "2", tmp_path / "new").still_held
    needed = [study / "withdrawals.csv", study / "private/pseudonyms.csv"]
    (kind,) = {kind for kind in held for path in needed if str(path) in held[kind]}
    assert kind.startswith("to keep")
    needed[1].unlink()
    with pytest.raises(InputError, match=r"nobody in private/pseudonyms\.csv .* restore it"):
        builders.refcoco_gaze.build(study, tmp_path / "new")


def test_the_datasets_cache_is_searched_by_content_and_not_by_name(study, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", cache := tmp_path / "cache")
    theirs = builders.refcoco_gaze.build(study, tmp_path / "final")
    namesake = builders.refcoco_gaze.build(tiny_study(tmp_path / "other"), tmp_path / "tiny-1.0.0")
    for release in (theirs, namesake):
        datasets.load_dataset(str(release), "fixations", cache_dir=str(cache))
    shutil.rmtree(theirs)
    held = builders.withdraw(study, "anna", "2", tmp_path / "new").still_held
    assert held["the datasets cache"] == [str(cache / "final")]
