"""Small visual-world studies, whose looks can be worked out by hand."""

import re
import time

import polars as pl
import pytest

import builders
from builders import CheckFailed, InputError
from builders.release.folder import Release
from builders.simulate.voice import write_questions
from builders.speech.aligners import mfa, sphinx
from builders.study.withdrawals import Withdrawals
from builders.visual_world import build, check, evaluate, init, prepare
from tests.studies import contents, copy_of, edit, setting, trial, write_asc
from tests.tampering import rewrite

SETTINGS = """\
[release]
name = "tiny"
[screen]
width_px = 1000
height_px = 800
[stimuli]
[trial]
stimulus = "{item}"
image_onset = { message = "SHOW" }
audio_onset = { message = "PLAY" }
[rules]
[speech]
[areas]
table = "areas.csv"
roles = { target = "{side}" }
[looks]
zero = "audio_onset"
bin_ms = 100
start_ms = -200
end_ms = 400
windows = { word = [0, 400] }
"""
AREAS = "area,box_x,box_y,box_width,box_height\nleft,0,200,400,400\nright,600,200,400,400\n"
SIDES = {"cat": "left", "dog": "right"}
# The picture comes at 100 ms and the audio at 300.
GAZE = [(50, 200, 200, 400), (280, 70, 500, 400), (380, 270, 800, 400)]


def record(study, people=("anna", "bert"), sides=SIDES, gaze=GAZE, lines=(), times=1):
    for person in people:
        trials = [
            trial(item, fixations=gaze, variables={"side": side}, lines=lines)
            for item, side in sides.items()
        ]
        write_asc(study / f"recordings/{person}.asc", trials * times)


@pytest.fixture
def study(tmp_path):
    record(root := tmp_path / "study")
    (root / "study.toml").write_text(SETTINGS)
    (root / "areas.csv").write_text(AREAS)
    return root


def built(study):
    return Release(build(study, study.parent / "release"))


def first(release, table, stimulus="dog"):
    rows = release[table].filter(stimulus_id=stimulus)
    return rows.filter(trial_id=rows["trial_id"].min())


def doubts(study):
    found = check(study)
    assert len(found.problems) == len(found.doubts), found.problems
    return {doubt["name"] for doubt in found.doubts}


def test_looks_bins_and_windows_are_cut_at_their_edges_and_audited(study):
    release = built(study)
    looks = first(release, "looks").select("area", "role", "start_ms", "end_ms", "zero_ms")
    assert looks.row(0) == (["left", "right"], ["other", "target"], [-50, 280], [150, 550], 200)
    bins = first(release, "bins")
    assert bins.filter(area="left")["looking_ms"].to_list() == [100, 50, 0, 0, 0, 0]
    assert bins.filter(role="target")["looking_ms"].to_list() == [0, 0, 20, 100, 100, 50]
    assert bins.filter(area="left")["tracked_ms"].to_list() == [100, 70, 70, 100, 100, 50]
    windows = first(release, "windows").select("area", "looking_ms", "tracked_ms", "first_look_ms")
    assert windows.rows() == [("left", 0, 320, None), ("right", 270, 320, 80)]
    assert "| Language | not stated |" in (release.root / "README.md").read_text()
    assert builders.report(release.root).is_file()
    assert builders.draw(release["looks"].row(0, named=True), release=release.root).axes[0].texts

    for table, change, named in [
        (
            "bins",
            lambda rows: rows.with_columns(pl.col("looking_ms").reverse()),
            "bins: looking_ms",
        ),
        ("bins", lambda rows: rows.head(-1), "bins lacks"),
        ("bins", lambda rows: rows.filter(stimulus_id="cat"), "each trial"),
        ("windows", lambda rows: rows.with_columns(tracked_ms=400.0), "windows: tracked_ms"),
        ("areas", lambda rows: rows.with_columns(pl.col("box_x") + 300), "looks: area"),
        ("looks", lambda rows: rows.with_columns(track_loss=0.5), "looks: track_loss"),
    ]:
        copy = copy_of(release.root, study.parent / re.sub(r"\W", "", named))
        rewrite(copy, table, change)
        assert named in " ".join(builders.audit(copy).problems)


def test_track_loss_excludes_only_when_limited_and_repeats_are_counted(study):
    record(study, ["bert"], gaze=[(380, 100, 800, 400)], times=2)
    assert check(study).outcomes == {"kept": 6}
    setting(study, "rules", "max_track_loss = 0.5")
    trials = built(study)["trials"]
    assert trials.filter(reason="track_loss")["failed_value"].to_list() == ["0.75"] * 4
    assert sorted(trials["repeat"]) == [0, 0, 0, 0, 1, 1]


def test_a_table_gives_variables_and_words_give_the_zero(study, caplog):
    (study / "stimuli.csv").write_text(
        "stimulus_id,target_word,kind,secret\ncat,niño,a,x\ndog,Perro grande,b,y\n", "utf-8"
    )
    (study / "words.csv").write_text(
        "stimulus_id,word,start_ms,end_ms\ncat,el,0,90\ncat,niño,120,400\n"
        "dog,el,0,40\ndog,perro,50,300\ndog,grande,300,500\n",
        "utf-8",
    )
    setting(study, "stimuli", 'table = "stimuli.csv"\nwords = "words.csv"')
    setting(study, "release", 'variables = ["kind"]\nlanguage = "es"')
    edit(study / "study.toml", 'zero = "audio_onset"', 'zero = "target_word"')
    caplog.set_level("INFO", "gazepack")
    release = built(study)
    shown = ["words", "word_start_ms", "zero_ms", "variable_kind"]
    assert first(release, "looks", "cat").select(shown).row(0) == (
        ["el", "niño"],
        [200, 320],
        320,
        "a",
    )
    assert first(release, "looks")["zero_ms"].item() == 250
    assert "target_word, secret" in caplog.text
    prepare(study)
    assert "secret" in (study / "experiment/lists.csv").read_text("utf-8")
    assert "600\t200\t1000\t600\tright" in (study / "experiment/interest-areas/dog.ias").read_text()

    edit(study / "stimuli.csv", "niño", "nino")
    assert check(study).outcomes == {"kept": 2, "missing_marker": 2}
    assert "words that have no word time: 'nino' in cat." in caplog.text
    edit(study / "stimuli.csv", "secret", "side")
    assert "the table of stimuli says 'x'" in check(study).problems[0]


@pytest.mark.parametrize("source", ["messages", "named file", "files"])
def test_areas_come_from_eyelinks_messages_and_files(study, source):
    areas = ["ELLIPSE 1 0 200 400 600 left", "FREEHAND 2 600,200 1000,200 800,600 right"]
    for name in SIDES:
        (study / f"{name}.ias").write_text("\r\n".join(areas), "utf-16")
    sent = {"messages": areas, "named file": [r"FILE ..\cat.ias"], "files": []}[source]
    record(study, lines=[(20, f"MSG\t{{t}} !V IAREA {text}") for text in sent])
    edit(study / "study.toml", 'table = "areas.csv"', "" if sent else 'files = "{stimulus_id}.ias"')
    release = built(study)
    assert first(release, "areas")["shape"].to_list() == ["ellipse", "polygon"]
    assert first(release, "windows")["role", "looking_ms"].rows() == [("other", 0), ("target", 270)]


def test_an_evaluation_describes_no_test_that_it_did_not_make(study):
    evaluate(built(study).root, study.parent / "results")
    notes = (study.parent / "results/results.md").read_text("utf-8")
    assert "too few people" in notes
    assert "cluster tests cover" not in notes


def test_free_viewing_needs_no_table_areas_or_audio(study):
    text = SETTINGS[: SETTINGS.index("audio_onset")]
    (study / "study.toml").write_text(text)
    release = built(study)
    assert sorted(release["stimuli"]["stimulus_id"]) == ["cat", "dog"]
    assert first(release, "looks")["fixation_x"].to_list() == [[200, 500, 800]]
    assert first(release, "bins")["looking_ms"].sum() == 150 + 70 + 270


def test_samples_need_no_fixations_and_roles_may_name_their_columns(study):
    for path in study.glob("recordings/*"):
        path.unlink()
    rows = [
        f"{t},{'' if 400 <= t < 500 else 200 if t < 600 else 800},400,1,cat,T"
        for t in range(0, 1000, 20)
    ]
    (study / "recordings/anna.csv").write_text("\n".join(["time,x,y,n,item,code", *rows]))
    (study / "areas.csv").write_text(
        AREAS.replace("t\n", "t,role\n").replace("0\n", "0,{code}\n", 1)[:-1] + ",U\n"
    )
    columns = 'time = "time"\ntime_unit = "ms"\nx = "x"\ny = "y"\nposition_unit = "px"\norigin = "top_left"\ny_direction = "down"'
    text = SETTINGS.replace('{ message = "SHOW" }', '{ ms = 100 }\nstart = { column = "n" }')
    text = text.replace('{ message = "PLAY" }', "{ ms = 300 }").replace(
        'roles = { target = "{side}" }', ""
    )
    (study / "study.toml").write_text(f"{text}[recordings.columns]\n{columns}\n")
    release = built(study)
    windows = release["windows"].select("role", "looking_ms", "tracked_ms", "first_look_ms")
    assert windows.rows() == [("T", 200, 300, 0), ("U", 100, 300, 300)]
    card = (release.root / "README.md").read_text("utf-8")
    assert "| Signals released | looks at areas |" in card
    assert "| Fixations found by | none " in card


def test_bids_has_the_moments_and_the_released_variables(study):
    for path in study.glob("recordings/*"):
        path.unlink()
    samples = [(t, "{t}\t200.0\t400.0\t900.0\t...") for t in range(2, 700, 2)]
    record(study, ["anna"], lines=samples)
    (study / "people.csv").write_text("participant,age,town\nanna,31,Leeds\n")
    setting(study, "release", 'samples = true\nvariables = ["side"]')
    setting(study, "screen", "width_mm = 400\nheight_mm = 320\ndistance_mm = 600")
    edit(
        study / "study.toml", "[rules]", '[participants]\ntable = "people.csv"\nvariables = ["age"]'
    )
    builders.export(built(study).root, "bids", out := study.parent / "bids")
    events = pl.read_csv(next(out.rglob("*_events.tsv")), separator="\t")
    delays = events["audio_onset"] - events["picture_onset"]
    assert delays.to_list() == pytest.approx([0.2, 0.2])
    assert events["variable_side"].to_list() == ["left", "right"]
    assert "speech_onset" not in events.columns
    people = pl.read_csv(out / "participants.tsv", separator="\t")
    assert people.drop("participant_id").to_dicts() == [{"variable_age": 31}]


def test_naming_counts_from_speech_onset_and_releases_no_voice(study, caplog):
    said = [
        ("anna/cat", "a yellow cat", 300),
        ("anna/dog", "a little dog", 500),
        ("bert/cat", None, 0),
    ]
    write_questions([(study / f"voices/{name}.wav", text, ms) for name, text, ms in said], seed=1)
    setting(study, "trial", 'recording_onset = { message = "PLAY" }')
    setting(study, "speech", 'audio = "voices/{participant}/{item}.wav"\ntranscript = "answer"')
    (study / "stimuli.csv").write_text("stimulus_id,Answer,note\ncat,a yellow cat,x\ndog,,y\n")
    setting(study, "stimuli", 'table = "stimuli.csv"')
    caplog.set_level("INFO", "gazepack")
    edit(study / "study.toml", 'zero = "audio_onset"', 'zero = "speech_onset"')
    edit(study / "study.toml", "[0, 400]", "[-600, 0]")
    edit(study / "study.toml", "start_ms = -200", "start_ms = -600")
    release = built(study)
    zeros = release["looks"].sort("stimulus_id")["zero_ms"].to_list()
    assert zeros == pytest.approx([500, 700], abs=60)
    assert release["trials"]["failed_value"].drop_nulls().to_list() == ["speech_onset"] * 2
    assert "they have no speech_onset: bert.asc" in caplog.text
    assert release["looks"].sort("stimulus_id")["transcript"].to_list() == ["a yellow cat", None]
    assert "does not list them: note." in caplog.text
    assert not any(b"voices" in data or b"RIFF" in data for data in contents(release.root).values())


def test_a_stimulus_with_audio_and_text_gets_word_times(study):
    write_questions([(study / f"{name}.wav", f"find the {name}", 400) for name in SIDES], seed=1)
    rows = "".join(f"{name},{name}.wav,Find the {name}.\n" for name in SIDES)
    (study / "stimuli.csv").write_text(f"stimulus_id,audio,expression\n{rows}")
    setting(study, "stimuli", 'table = "stimuli.csv"')
    setting(study, "release", 'language = "en"')
    words, starts = first(built(study), "looks").select("words", "word_start_ms").row(0)
    assert words == ["find", "the", "dog"]
    assert starts[0] == pytest.approx(600, abs=80)


def test_an_aligners_model_outside_the_study_is_watched(study, monkeypatch):
    write_questions([(study / f"{name}.wav", f"find the {name}", 400) for name in SIDES], seed=1)
    rows = "".join(f"{name},{name}.wav,Find the {name}.\n" for name in SIDES)
    (study / "stimuli.csv").write_text(f"stimulus_id,audio,expression\n{rows}")
    setting(study, "stimuli", 'table = "stimuli.csv"')
    setting(study, "release", 'language = "en"')
    setting(study, "speech", 'aligner = "mfa"\nmfa_model = "../a.zip"\nmfa_dictionary = "../a.zip"')
    aligned = []
    monkeypatch.setattr(mfa, "align", lambda clips, *_: aligned.append(1) or sphinx.align(clips))
    for model in ("old", "new"):
        (study.parent / "a.zip").write_text(model)
        time.sleep(0.05)  # Files that were written this instant are not trusted.
        prepare(study)
    assert len(aligned) == 2


def test_lists_cannot_be_prepared_without_a_table_of_stimuli(study):
    with pytest.raises(InputError, match=r"Set \[stimuli\] table"):
        prepare(study)
    assert not (study / "experiment").exists()


@pytest.mark.parametrize(
    ("file", "old", "new", "doubt"),
    [
        ("areas.csv", "right,", "rigth,", "role_without_area"),
        ("study.toml", '"{side}"', '"{side}", foil = "left"', "role_without_area"),
        ("study.toml", '{ message = "PLAY" }', "{ ms = 30000 }", "zero_outside_gaze"),
        ("study.toml", "[0, 400]", "[9000, 9400]", "window_outside_gaze"),
        ("areas.csv", ",200,400,400", ",0,400,300", "little_looking"),
        (
            "areas.csv",
            "200,400,400\nright,600,200,400,400",
            "200,400,600\nright,600,200,1000,600",
            "boxes_as_corners",
        ),
        (
            "areas.csv",
            "0,200,400,400\nright,600,200,400,400",
            "200,400,200,200\nright,800,400,200,200",
            "boxes_as_centres",
        ),
        ("study.toml", '"{item}"', '"{participant}-{item}"', "label_in_names"),
    ],
)
def test_each_slip_raises_its_doubt(study, file, old, new, doubt):
    assert doubts(study) == set()
    edit(study / file, old, new)
    assert doubts(study) == {doubt}


def test_mirrored_areas_and_trials_without_areas_are_doubted(study):
    record(study, sides={"cat": "left"}, times=8)
    with pytest.raises(CheckFailed, match="Mirrored left to right"):
        built(study)
    record(study, sides={"cat": "left", "dog": "none"})
    (study / "areas.csv").write_text(
        AREAS.replace("t\n", "t,stimulus_id\n").replace("0\n", "0,cat\n")
    )
    assert doubts(study) == {"trials_without_areas"}


def test_a_weak_pull_to_the_mirror_is_doubted_among_four_pictures_but_not_two(study):
    # After zero, the target has 140 ms and its mirror 240.
    record(study, sides={"cat": "left"}, gaze=[(300, 140, 200, 400), (450, 240, 800, 400)], times=8)
    assert doubts(study) == set()
    (study / "areas.csv").write_text(f"{AREAS}top,400,0,200,200\nbottom,400,600,200,200\n")
    assert doubts(study) == {"axes_flipped"}


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("study.toml", "end_ms = 400", "end_ms = 450", "cut short"),
        ("study.toml", "[0, 400]", "[0.2, 1.2]", "look like seconds"),
        ("study.toml", 'zero = "audio_onset"', 'zero = "response"', "say in .trial. response"),
        ("study.toml", 'zero = "audio_onset"', 'zero = "target_word"', "no trial has word times"),
        ("study.toml", "{side}", "{sides}", "no variable 'sides'"),
        ("areas.csv", "right,", "LEFT,", "line 3: 'LEFT' is on this screen twice"),
        ("areas.csv", "600,200,400,400", "0.6,0.2,0.4,0.5", "size in pixels"),
    ],
)
def test_a_wrong_setting_is_named(study, file, old, new, message):
    edit(study / file, old, new)
    with pytest.raises(InputError, match=message):
        built(study)


def test_a_new_study_builds_once_its_names_are_filled_in(study):
    (study / "study.toml").unlink()
    init(study)
    for old, new in {
        **{"1920": "1000", "1080": "800", '"{stimulus_id}"': '"{item}"', "{target}": "{side}"},
        **{"IMAGE_ONSET": "SHOW", "AUDIO_ONSET": "PLAY"},
    }.items():
        edit(study / "study.toml", old, new)
    assert check(study).problems == []


@pytest.mark.parametrize(
    "name", ["four-pictures", "looking-while-listening", "eprime-four-pictures", "webcam"]
)
def test_real_studies_give_their_expected_shares(shared, tmp_path, name):
    release = built(study := copy_of(shared / "studies" / name, tmp_path / "study"))
    expected = pl.read_csv(study / "expected.csv", schema_overrides={"participant": pl.String})
    key, looked = Withdrawals.of_study(study).key, pl.col("looking_ms")
    shares = (
        release["windows"]
        .group_by("participant_id", "stimulus_id")
        .agg(share=looked.filter(pl.col("role").is_in(["target", "T"])).sum() / looked.sum())
    )
    ids = pl.Series(map(key.pseudonym, expected["participant"]))
    both = expected.with_columns(participant_id=ids).join(
        shares, on=["participant_id", "stimulus_id"]
    )
    assert ((both["share"] - both["target_share"]).abs() <= 0.03).sum() >= 0.95 * expected.height
    texts = [release[table].write_json() for table in release.tables]
    texts += [path.read_text("utf-8") for path in release.root.glob("*.*")]
    assert not any(re.search(r"2014\D?07", text) for text in texts)
