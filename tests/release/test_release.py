import re

import pytest

import builders
from builders.core.files import staged_folder
from builders.curation.pseudonyms import PseudonymKey
from builders.refcoco_gaze import build
from builders.release.folder import Release
from tests.studies import TARGETS, contents, edit, setting, trial, write_asc


def test_nothing_private_reaches_a_release(study, tmp_path):
    private = {"operator": "Zebedee", "hand": "left"}
    trials = [trial(item, variables=private) for item in (*TARGETS, "Zebedee")]
    write_asc(study / "recordings/anna.asc", trials, clock=987_000_000)
    edit(study / "study.toml", '"recordings/*.asc"', '"recordings/anna.asc", "recordings/b*.asc"')
    setting(study, "release", 'variables = ["hand"]')
    setting(study, "trial", 'practice = { variable = "participant", equals = "bert" }')
    release = Release(build(study, tmp_path / "out"))
    texts = [
        data.decode()
        for name, data in contents(release.root).items()
        if name.endswith((".md", ".json"))
    ]
    texts += [release[name].write_json() for name in release.tables]
    assert not re.search(
        rf"anna|bert|Zebedee|\.asc|\.csv|\b9870\d{{5}}\b|{tmp_path.name}", "".join(texts)
    )
    assert set(release["trials"]["variable_hand"]) == {"left", None}


def test_users_text_stays_text_on_the_card(study, tmp_path):
    setting(study, "release", 'description = "<script>x</script> | [a](b)\\n# {{ 1 }}"')
    edit(study / "stimuli.csv", "left cup", "$left^$ cup")
    edit(study / "words.csv", "left,", "$left^$,")
    card = (build(study, tmp_path / "out") / "README.md").read_text()
    assert r"\<script\>x\</script\> \| \[a\](b) \# {{ 1 }}" in card


def test_a_failed_or_killed_write_leaves_the_previous_folder(tmp_path):
    target = tmp_path / "target"
    # What a writer killed between its two renames leaves behind.
    for role in ("previous", "partial"):
        (tmp_path / f".target.{role}").mkdir()
        (tmp_path / f".target.{role}/file").write_text(role)
    with pytest.raises(KeyboardInterrupt), staged_folder(target) as folder:
        (folder / "file").write_text("new")
        raise KeyboardInterrupt
    assert contents(target) == {"file": b"previous"}
    assert [path for path in tmp_path.iterdir() if path.is_dir()] == [target]


@pytest.mark.parametrize(
    ("value", "message"), [("{}_run1", "each person's label"), ("2026-03-14", "holds a date")]
)
def test_a_listed_variable_that_gives_people_away_stops_the_build(study, tmp_path, value, message):
    for person in ("anna", "bert"):
        write_asc(
            study / f"recordings/{person}.asc",
            [trial("b", variables={"note": value.format(person)})],
        )
    setting(study, "release", 'variables = ["note"]')
    with pytest.raises(builders.GazepackError, match=message):
        build(study, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_ids_and_versions_that_look_like_dates_pass(study, tmp_path):
    key = PseudonymKey.from_seed(201)
    assert any(re.search(r"(19|20)\d\d$", key.pseudonym(label)) for label in ("anna", "bert"))
    key.save(study)
    setting(study, "release", 'version = "2026.03.01"')
    assert Release(build(study, tmp_path / "out"))["scanpaths"].height == 6
