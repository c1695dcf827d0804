import io
import json

import datasets
import polars as pl
import pytest
import soundfile

import builders
from builders.gaze.packs import assign_packs
from builders.refcoco_gaze import build
from builders.release.folder import Release
from tests.studies import contents, copy_of, labelled_trials, run, setting, sheet


def outcomes(study, release):
    paths = {row["trial_id"]: row for row in Release(release)["scanpaths"].to_dicts()}
    return [
        {
            "recording": trial["label"],
            "stimulus_id": trial["stimulus_id"] or "",
            "reason": trial["reason"] or "",
            "trimmed": str(trial["trimmed_fixations"]),
            **{
                name: " ".join(f"{v:g}" for v in paths.get(trial["trial_id"], {}).get(name, ()))
                for name in ("start_ms", "pack")
            },
        }
        for trial in labelled_trials(study, release)
    ]


def expected(study):
    rows = sorted(sheet(study / "expected.csv"), key=lambda row: row["recording"])
    return [{key: value for key, value in row.items() if key != "trial_index"} for row in rows]


def test_the_example_becomes_what_the_simulator_planted(example):
    assert outcomes(*example) == expected(example[0])


def test_the_example_has_a_trial_for_every_rule(example):
    ledger = Release(example[1])["ledger"].filter(unit="trials")
    assert ledger.height == 10
    assert ledger["removed"].min() >= 1


@pytest.mark.parametrize(("name", "kept"), [("visual-world", 881), ("saccade-task", 20)])
def test_real_studies_match_trial_by_trial(shared, tmp_path, name, kept):
    study = copy_of(shared / "studies" / name, tmp_path / name)
    release = build(study, tmp_path / "release")
    assert outcomes(study, release) == expected(study)
    assert Release(release)["scanpaths"].height == kept


def test_a_response_time_from_the_wrong_moment_stops_the_real_study(shared, tmp_path):
    study = copy_of(shared / "studies/visual-world", tmp_path / "study")
    toml = (study / "study.toml").read_text()
    (study / "study.toml").write_text(
        toml.replace('"StimSlide.RT" }', '"StimSlide.RT", from = "audio_onset" }')
    )
    with pytest.raises(builders.CheckFailed, match="which moment it counts"):
        build(study, tmp_path / "release")


def test_the_pack_rule_gives_the_published_word_index(shared):
    path = shared / "data/published/refcoco-gaze/refcocogaze_val_correct.first7.json"
    records = json.loads(path.read_text())
    edges = pl.DataFrame(
        {
            "trial_id": r["REF_GAZE_ID"],
            "edges_ms": [r["SOUND_ON"] + t for t in (60.0, 350, 670, 1240)],
        }
        for r in records
    )
    fixations = pl.DataFrame(
        {"trial_id": r["REF_GAZE_ID"], "start_ms": float(start), "published": index}
        for r in records
        for start, index in zip(r["FIX_START"], r["FIX_WORDINDEX"], strict=True)
    )
    packs = assign_packs(fixations, edges)["pack"]
    assert len(packs) == 43
    assert [{0: -99, 4: 99}.get(pack, pack - 1) for pack in packs] == fixations[
        "published"
    ].to_list()


def test_every_kind_of_column_loads(example, tmp_path):
    def load(config=None):
        return datasets.load_dataset(str(example[1]), config, split="train", cache_dir=tmp_path)

    row = load()[0]
    assert len(row["x"]) == len(row["pack"]) > 0
    assert len(row["words"]) == len(row["word_start_ms"]) > 0
    assert load("images")[0]["image"].size == (1680, 1050)
    sound = load("audio").cast_column("audio", datasets.Audio(decode=False))[0]["audio"]
    assert soundfile.info(io.BytesIO(sound["bytes"])).duration > 0.3


def test_a_rebuilt_release_never_loads_stale_rows(study, tmp_path):
    def lengths():
        release = build(study, tmp_path / "release")
        rows = datasets.load_dataset(str(release), split="train", cache_dir=tmp_path / "cache")
        return {len(x) for x in rows["x"]}

    assert lengths() == {2}
    setting(study, "rules", "min_fixation_ms = 250")
    assert lengths() == {1}


def test_bytes_do_not_depend_on_threads_workers_or_place(example, tmp_path):
    moved = copy_of(example[0], tmp_path / "elsewhere é")
    for threads, jobs in (("1", 1), ("7", 3)):
        out = tmp_path / f"release {threads}"
        arguments = ("build", moved, "--out", out, "--jobs", jobs)
        done = run("builders.refcoco_gaze", *arguments, POLARS_MAX_THREADS=threads)
        assert done.returncode == 0, done.stderr
        assert contents(out) == contents(example[1])


def test_a_fixation_names_the_object_under_it(example):
    release = Release(example[1])
    targets = release["stimuli"].select("stimulus_id", target_id="object_id", target="category")
    on_mask = release["fixations"].filter("on_mask").join(targets, on="stimulus_id")
    assert on_mask.height > 20
    assert on_mask["on_target"].all()
    # The drawn objects never overlap.
    assert on_mask["object_id"].equals(on_mask["target_id"])
    assert on_mask["object_category"].equals(on_mask["target"])


def test_a_picture_whose_licence_forbids_a_copy_is_left_out(example):
    release = Release(example[1])
    barred = release["stimuli"].filter(status="kept", picture_license="cc-by-nc-nd-2.0")
    assert barred.height > 0
    embedded = set(release["images"]["stimulus_id"])
    assert embedded == set(release["stimuli"].filter(status="kept")["stimulus_id"]) - set(
        barred["stimulus_id"]
    )


def test_the_example_says_that_it_is_synthetic(example):
    manifest = Release(example[1]).manifest
    assert manifest["synthetic"] is True
    assert manifest["name"].endswith("-example")
    assert "Synthetic data" in (example[1] / "README.md").read_text()
