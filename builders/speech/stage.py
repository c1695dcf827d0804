"""The speech stage of `prepare`: expressions in, audio files and word times out."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from builders.core.errors import some
from builders.core.files import write_atomically
from builders.core.progress import log, track
from builders.speech import piper_voice
from builders.speech.align import ALIGNERS, WORD_TIMES
from builders.speech.alignment import Clip, WordTime
from builders.speech.mastering import master
from builders.speech.settings import SpeechSettings
from builders.speech.text import spoken_words, why_unspeakable

_CLIPS = pl.Schema(
    {
        "stimulus_id": pl.String,
        "spoken_text": pl.String,
        "audio_ms": pl.Float64,
        "speech_flag": pl.String,
    }
)
_WORDS = pl.Schema({"stimulus_id": pl.String(), "word_index": pl.Int32(), **WORD_TIMES})


@dataclass(frozen=True)
class Spoken:
    """Every stimulus is in `clips`. It has either a flag there or all its words in `words`."""

    clips: pl.DataFrame
    words: pl.DataFrame


@dataclass
class _Utterance:
    """One distinct text, the files of the stimuli that share it, and what became of it."""

    text: str
    files: list[Path]
    flag: str | None
    audio_ms: float | None = None
    times: list[WordTime] = field(default_factory=list)


def speak_and_align(
    expressions: Mapping[str, str], folder: Path, settings: SpeechSettings, study_root: Path
) -> Spoken:
    """Write `folder/<stimulus id>.wav` for each expression, and time its words in that file."""
    texts = {name: " ".join(spoken_words(typed)) for name, typed in expressions.items()}
    files: dict[str, list[Path]] = defaultdict(list)
    for name, text in texts.items():
        files[text].append(folder / f"{name}.wav")
    utterances = {text: _Utterance(text, files[text], why_unspeakable(text)) for text in files}
    if speakable := [each for each in utterances.values() if each.flag is None]:
        _speak(speakable, settings, study_root)
        _align([each for each in speakable if each.flag is None], settings)
    by_stimulus = {name: utterances[text] for name, text in texts.items()}
    if flagged := [f"{name} ({each.flag})" for name, each in by_stimulus.items() if each.flag]:
        log.warning("These stimuli have no word times: %s.", some(flagged))
    return _tables(by_stimulus)


def _speak(utterances: list[_Utterance], settings: SpeechSettings, study_root: Path) -> None:
    sounds = piper_voice.speak([each.text for each in utterances], settings, study_root)
    for each, raw in zip(track(utterances, "Speaking"), sounds, strict=True):
        if (sound := master(raw, settings)) is None:
            each.flag = "no_sound"
            continue
        each.audio_ms = sound.duration_ms
        for file in each.files:
            write_atomically(file, sound.wav_bytes())


def _align(utterances: list[_Utterance], settings: SpeechSettings) -> None:
    clips = [Clip(each.files[0], each.text.split()) for each in utterances]
    alignments = ALIGNERS[settings.aligner](clips)
    for each, alignment in zip(track(utterances, "Aligning"), alignments, strict=True):
        if alignment is None:
            each.flag = "not_aligned"
        else:
            each.times = alignment.times


def _tables(by_stimulus: Mapping[str, _Utterance]) -> Spoken:
    clips = [(name, each.text, each.audio_ms, each.flag) for name, each in by_stimulus.items()]
    words = [
        (name, index, *time)
        for name, each in by_stimulus.items()
        for index, time in enumerate(each.times)
    ]
    return Spoken(
        pl.DataFrame(clips, _CLIPS, orient="row"), pl.DataFrame(words, _WORDS, orient="row")
    )
