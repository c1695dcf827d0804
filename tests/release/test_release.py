import json
import re

import polars as pl
import pytest

import builders
from builders.core.files import staged_folder
from builders.refcoco_gaze import build
from builders.release.folder import Release
from tests.studies import TARGETS, contents, copy_of, edit, run, setting, trial, write_asc
from tests.tampering import rewrite

FAULTS = {
    "a key twice": ("trials", lambda t: pl.concat([t, t.head(1)]), "schemas", "key is repeated"),
    "out of range": ("scanpaths", lambda t: t.with_columns(pl.col("duration_ms") * -1), "schemas", "duration_ms is below"),
    "a lost column": ("packs", lambda t: t.drop("kind"), "schemas", "kind"),
    "an orphan": ("participants", lambda t: t.slice(1), "references", "that participants lacks"),
    "a wrong count": ("ledger", lambda t: t.with_columns(pl.col("removed") + 1), "ledger_sums", "practice"),
}  # fmt: skip


@pytest.fixture
def release(example, tmp_path):
    return copy_of(example[1], tmp_path / "release")


def problems(release, check):
    report = builders.audit(release)
    assert not report.ok
    return " ".join(next(result for result in report.results if result.name == check).problems)


@pytest.mark.parametrize("name", FAULTS)
def test_the_audit_finds_a_fault_behind_right_hashes(release, name):
    table, change, check, message = FAULTS[name]
    rewrite(release, table, change)
    assert message in problems(release, check)


def test_the_audit_finds_changed_missing_and_stray_files(release):
    next(release.glob("data/packs/train-*")).write_bytes(b"PAR1")
    (release / "figures/scanpaths.png").unlink()
    (release / "notes.txt").touch()
    found = problems(release, "hashes")
    assert all(part in found for part in ("has changed", "scanpaths.png is missing", "notes.txt"))


def test_the_audit_loads_what_the_card_names(release):
    edit(release / "README.md", "data/words/train-", "data/word/train-")
    assert "words does not load" in problems(release, "loads")


def test_audit_exits_with_its_verdict(release, tmp_path):
    assert json.loads(run("builders", "audit", release, "--json").stdout)["ok"] is True
    (release / "notes.txt").touch()
    assert run("builders", "audit", release).returncode == 1
    assert run("builders", "audit", tmp_path).returncode == 2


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
