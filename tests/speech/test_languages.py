"""Speech in other languages than English."""

import json
import shutil
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import soundfile

from builders import CheckFailed, InputError, align_words, iris
from builders.refcoco_gaze import build, prepare
from builders.refcoco_gaze.stimuli.target_words import suggest
from builders.release.folder import Release
from builders.simulate.voice import knock, write_questions
from builders.speech import whisper
from builders.speech.aligners import sphinx
from builders.speech.aligners.mfa import cut_dictionary, model_files
from builders.speech.listening import Heard, listen
from builders.speech.settings import AlignerSettings, ListeningSettings, SpeechSettings
from builders.speech.stage import speak, time_words
from builders.speech.text import spoken_words
from builders.speech.voices import gtts
from builders.speech.voices.piper import voice_files
from tests.studies import copy_of, edit, setting

RATE = 16_000


@pytest.fixture
def no_english_aligner(monkeypatch):
    monkeypatch.delattr(sphinx, "align")


@pytest.fixture
def iris_study(example_of, tmp_path):
    return copy_of(example_of("iris")[0], tmp_path / "study")


def vowel(before_ms, length_ms, after_ms, noise=0.0):
    """A buzz of 120 Hz between two silences."""
    seconds = np.arange(length_ms * RATE // 1000) / RATE
    buzz = sum(np.sin(2 * np.pi * 120 * n * seconds) / n for n in range(1, 20)) / 5
    samples = np.pad(buzz, (before_ms * RATE // 1000, after_ms * RATE // 1000))
    return samples + np.random.default_rng(0).normal(0, noise, len(samples))


@pytest.mark.parametrize(
    ("language", "typed", "said"),
    [
        ("es", "¿Dónde está el NIÑO?", "dónde está el niño"),
        ("es", unicodedata.normalize("NFD", "año"), "año"),
        ("es", "2 gatos, 2,5 € y 50%", "2 gatos 2,5 € y 50%"),
        ("de", "Große Stra\u00adße", "große straße"),
        ("fr", "l\u2019œuf, «là»", "l'œuf là"),
        ("ca", "col·legi", "col·legi"),
        ("tr", "ILIK İnek", "\u0131l\u0131k inek"),
        ("el", "ΣΚΥΛΟΣ", "σκυλος"),
        ("ru", "Мой ёжик", "мой ёжик"),
        ("hi", "बिल्ली कहाँ है।", "बिल्ली कहाँ है"),
        ("th", "น้ำ\u200bข้าว", "น้ำ ข้าว"),
        ("ja", "りんごが、好き。", "りんごが 好き"),
        ("fa", "می\u200cروم", "می\u200cروم"),
        (None, "Niño 2 ❤\ufe0f", "niño 2"),
        ("en-GB", "2nd café", "second cafe"),
    ],
)
def test_words_keep_their_letters(language, typed, said):
    assert spoken_words(typed, language) == said.split()


@pytest.mark.usefixtures("no_english_aligner")
@pytest.mark.parametrize(
    ("before_ms", "after_ms", "noise"), [(0, 0, 0), (40, 100, 0), (700, 900, 0.005)]
)
@pytest.mark.parametrize(("language", "word"), [("es", "niño"), ("zh", "猫")])
def test_one_word_is_timed_from_its_sound(tmp_path, language, word, before_ms, after_ms, noise):
    soundfile.write(tmp_path / "a.wav", vowel(before_ms, 150, after_ms, noise), RATE)
    start, end = (pytest.approx(ms, abs=12) for ms in (before_ms, before_ms + 150))
    assert align_words(tmp_path / "a.wav", word, language).rows() == [(word, start, end, None)]


def test_a_click_is_not_the_start_of_a_word(tmp_path):
    samples = vowel(800, 300, 200, 0.001)
    samples[1600:1680] += 0.5 * knock(np.random.default_rng(0))[:80]
    soundfile.write(tmp_path / "a.wav", samples, RATE)
    assert align_words(tmp_path / "a.wav", "sí", "es")["start_ms"][0] == pytest.approx(800, abs=12)


@pytest.mark.usefixtures("no_english_aligner")
@pytest.mark.parametrize(
    ("samples", "text", "language", "message"),
    [
        (vowel(0, 500, 0), "el niño", "es", "knows only English.*mfa_model"),
        (vowel(0, 500, 0), "niño", "Spanish", "BCP 47"),
        (vowel(0, 500, 0), "¿?", "es", "no words"),
        (vowel(500, 0, 500, 0.05), "niño", "es", "could not be aligned"),
        (vowel(500, 0, 500), "niño", "es", "could not be aligned"),
    ],
)
def test_what_cannot_be_timed_is_explained(tmp_path, samples, text, language, message):
    soundfile.write(tmp_path / "a.wav", samples, RATE)
    with pytest.raises(InputError, match=message):
        align_words(tmp_path / "a.wav", text, language)


@pytest.mark.parametrize(
    ("language", "message"), [("es", "speaks 'en'.*is 'es'"), (None, "Say which language")]
)
def test_the_english_voice_speaks_no_other_language(tmp_path, language, message):
    with pytest.raises(InputError, match=message):
        speak({"a": "el niño"}, tmp_path, SpeechSettings().in_language(language), tmp_path)


def test_a_named_voice_is_sought_under_its_language(monkeypatch):
    monkeypatch.setattr("builders.speech.voices.piper.hub_file", lambda _, name, __: name)
    model, _ = voice_files("zh_CN-huayan-medium", Path(), "zh-Hans")
    assert model == "zh/zh_CN/huayan/medium/zh_CN-huayan-medium.onnx"


@pytest.mark.usefixtures("no_english_aligner")
def test_a_voice_of_the_language_speaks_its_letters(tmp_path):
    model, config = voice_files(SpeechSettings().voice, Path())
    (tmp_path / "own.onnx").symlink_to(model)
    spanish = {"espeak": {"voice": "es"}, "language": {"code": "es_ES"}}
    (tmp_path / "own.onnx.json").write_text(json.dumps(json.loads(config.read_bytes()) | spanish))
    settings = SpeechSettings(voice="own.onnx").in_language("es-MX")
    texts = {"year": "año", "other": "ano", "both": "un año"}
    speak(texts, tmp_path, settings, tmp_path)
    assert (tmp_path / "year.wav").read_bytes() != (tmp_path / "other.wav").read_bytes()
    timed = time_words(texts, tmp_path, settings, tmp_path)
    assert timed.clips["speech_flag"].to_list() == [None, None, "no_aligner"]
    assert timed.words["word"].to_list() == ["año", "ano"]
    assert timed.words["start_ms"].to_list() == pytest.approx([50, 50], abs=40)
    with pytest.raises(InputError, match="speaks 'es'"):
        speak(texts, tmp_path, settings.in_language("en"), tmp_path)


def test_google_is_asked_in_the_language_and_its_replies_are_kept_apart(tmp_path, monkeypatch):
    pytest.importorskip("gtts", reason="needs the gtts extra")
    soundfile.write(tmp_path / "a.mp3", vowel(0, 300, 0), RATE)
    asked, reply = [], (tmp_path / "a.mp3").read_bytes()
    monkeypatch.setattr(gtts, "_fetch", lambda _, code: asked.append(code) or reply)
    for language in ("en", "es-MX", "es", "pt-PT", "he"):
        list(gtts.speak(["pan"], tmp_path, language))
    assert asked == ["en", "es", "pt-PT", "iw"]
    with pytest.raises(InputError, match="does not speak 'tlh'"):
        list(gtts.speak(["pan"], tmp_path, "tlh"))


def test_mfa_takes_no_english_model_and_guesses_no_english_sounds(tmp_path):
    with pytest.raises(InputError, match="'english_us_arpa', which is for English"):
        model_files(AlignerSettings(aligner="mfa").in_language("es"), tmp_path)
    (tmp_path / "a.dict").write_text(unicodedata.normalize("NFD", "niño N IY N OW\n"), "utf-8")
    cut = cut_dictionary(tmp_path / "a.dict", {"niño", "no"}, "es")
    assert cut == "niño\tN IY N OW\nno\tspn\n"


@pytest.mark.skipif(not shutil.which("mfa"), reason="needs the Montreal Forced Aligner on PATH")
@pytest.mark.usefixtures("no_english_aligner")
def test_the_real_mfa_times_words_in_any_script(shared, tmp_path):
    folder = shared / "data/speech"
    truth = pl.read_csv(folder / "flite/words.tsv", separator="\t").partition_by("utt")[0]
    respelt = dict(zip(truth["word"], ["niño", "बिल्ली", "猫", "น้ำ", *"abcdefgh"], strict=False))
    entries = map(str.split, (folder / "mfa/cmu_small.dict").read_text().lower().splitlines())
    lines = [
        f"{respelt[word]} {' '.join(rest).upper()}" for word, *rest in entries if word in respelt
    ]
    (tmp_path / "own.dict").write_text("\n".join(lines), "utf-8")
    said = [respelt[word] for word in truth["word"]]
    words = align_words(
        folder / f"flite/{truth['utt'][0]}.flac",
        " ".join(said),
        "es",
        mfa_model=str(folder / "mfa/synth_tri.zip"),
        mfa_dictionary=str(tmp_path / "own.dict"),
    )
    assert words["word"].to_list() == said
    assert words["start_ms"].to_list() == pytest.approx(list(truth["start_s"] * 1000), abs=80)


@pytest.mark.usefixtures("no_english_aligner")
def test_listening_times_one_word_and_names_the_choices_for_more(tmp_path, caplog):
    [end] = write_questions([(tmp_path / "a.wav", "banana", 1200.0)], 0)
    clips = [Heard("one", tmp_path / "a.wav", "Piña"), Heard("two", tmp_path / "a.wav", "la piña")]
    heard = listen(clips, ListeningSettings().in_language("es"), tmp_path)
    onset = pytest.approx(1200, abs=30)
    assert heard.utterances["onset_ms"].to_list() == [onset, onset]
    assert heard.words.rows() == [("one", 0, "piña", onset, pytest.approx(end, abs=80))]
    assert 'aligner = "mfa"' in caplog.text


def test_whisper_is_told_the_language_and_must_know_it(tmp_path, monkeypatch):
    write_questions([(tmp_path / "a.wav", "banana", 1200.0)], 0)

    def model(name, _):
        return SimpleNamespace(
            supported_languages=["en"] if name.endswith(".en") else ["en", "es"],
            transcribe=lambda _, language, **__: ([SimpleNamespace(text=language)], None),
        )

    monkeypatch.setattr(whisper, "_folder", lambda name, *_: name)
    monkeypatch.setattr(whisper, "_load", model)
    clips = [Heard("q", tmp_path / "a.wav")]
    heard = listen(clips, ListeningSettings().in_language("es-MX"), tmp_path)
    assert heard.utterances["transcript"].to_list() == ["es"]
    with pytest.raises(InputError, match="does not know 'es'"):
        listen(clips, ListeningSettings(whisper_model="tiny.en").in_language("es"), tmp_path)


@pytest.mark.parametrize(
    ("text", "category", "span"),
    [("el papa del papá", "Papá", (3, 3)), ("el gato negro", "cat", None), ("el gato", None, None)],
)
def test_only_the_category_is_suggested_as_the_target_word(text, category, span):
    assert suggest(text.split(), category, "es") == span


def with_recorded_words(study, *expressions):
    """The small study, not yet recorded, with a clip for each expression and no word times."""
    shutil.move(study / "recordings", study.parent / "recordings")
    edit(study / "study.toml", 'words = "words.csv"\n', "")
    soundfile.write(study / "a.wav", vowel(200, 400, 100), RATE)
    table = pl.read_csv(study / "stimuli.csv", infer_schema=False)
    table = table.with_columns(expression=pl.Series(expressions), audio=pl.lit("a.wav"))
    table.write_csv(study / "stimuli.csv")
    setting(study, "release", 'language = "es"')


@pytest.mark.usefixtures("no_english_aligner")
def test_a_spanish_study_goes_from_its_clips_to_a_release(study):
    with_recorded_words(study, "Niño", "piña", "árbol")
    prepare(study)
    assert "Likely typo:" not in (study / "review.html").read_text("utf-8")
    shutil.move(study.parent / "recordings", study / "recordings")
    build(study, study.parent / "out")
    release = Release(study.parent / "out")
    stimuli = release["stimuli"]
    assert set(release["scanpaths"]["words"].list.join(" ")) == {"niño", "piña", "árbol"}
    assert stimuli["speech_end_ms"].to_list() == pytest.approx([600] * 3, abs=12)
    assert stimuli["lix"].null_count() == stimuli["target_word"].null_count() == 3
    edit(study / "study.toml", 'language = "es"', 'language = "en"')
    with pytest.raises(InputError, match="language changed after"):
        build(study, study.parent / "again")


@pytest.mark.usefixtures("no_english_aligner")
def test_a_study_of_phrases_is_told_its_choices(study):
    with_recorded_words(study, "el niño", "la piña", "un árbol")
    with pytest.raises(CheckFailed, match=r'aligner = "mfa".*\[stimuli\] words'):
        prepare(study)


def test_own_word_times_must_have_the_letters_of_their_expression(study):
    setting(study, "release", 'language = "es"')
    edit(study / "stimuli.csv", "low cup", "año cup")
    edit(study / "words.csv", "low", "ano")
    with pytest.raises(InputError, match="read 'ano cup'"):
        build(study, study.parent / "out")


def test_iris_excludes_no_question_for_not_being_english(iris_study, tmp_path, caplog, monkeypatch):
    monkeypatch.delattr(sphinx, "align")
    edit(iris_study / "study.toml", "transcribe = true", "transcribe = false")
    edit(iris_study / "study.toml", 'language = "en"', 'language = "es"')
    log = pl.read_csv(iris_study / "log.csv", infer_schema=False)
    log.with_columns(transcript=pl.lit("¿Qué es esto?")).write_csv(iris_study / "log.csv")
    iris.build(iris_study, tmp_path / "out")
    trials = Release(tmp_path / "out")["trials"]
    assert "audio_mismatch" not in trials["reason"]
    assert trials["transcript_fits"].is_null().all()
    assert not trials.filter(status="kept")["speech_onset_ms"].has_nulls()
    assert 'aligner = "mfa"' in caplog.text
