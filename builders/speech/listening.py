"""The stage for recorded questions: audio files in; onsets, transcripts and word times out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from builders.core.progress import track
from builders.speech.activity import find_speech
from builders.speech.align import WORD_TIMES, align_clips, is_doubtful
from builders.speech.alignment import Clip, WordTime
from builders.speech.settings import ListeningSettings
from builders.speech.sound import Sound, read_sound
from builders.speech.text import spoken_words, why_unspeakable

# The aligner needs a pause at both ends, and Whisper misses a word that starts abruptly.
_MARGIN_MS = 200

_UTTERANCES = pl.Schema(
    {
        "id": pl.String,
        "onset_ms": pl.Float64,
        "end_ms": pl.Float64,
        "transcript": pl.String,
        "transcript_source": pl.String,
    }
)
_WORDS = pl.Schema({"id": pl.String(), "word_index": pl.Int32(), **WORD_TIMES})


@dataclass(frozen=True)
class Heard:
    """A recording, and what the log says was said in it."""

    id: str
    path: Path
    transcript: str | None = None


@dataclass(frozen=True)
class Listened:
    """Every clip is in `utterances`, in order. `words` has all of a clip's words or none."""

    utterances: pl.DataFrame
    words: pl.DataFrame


@dataclass
class _Question:
    """A clip with speech, and what is known of it so far."""

    path: Path
    onset_ms: float
    end_ms: float
    transcript: str | None
    times: list[WordTime] = field(default_factory=list)

    @property
    def span_ms(self) -> tuple[float, float]:
        return max(self.onset_ms - _MARGIN_MS, 0), self.end_ms + _MARGIN_MS

    def read(self) -> Sound:
        return read_sound(self.path).between(*self.span_ms)


def listen(clips: Sequence[Heard], settings: ListeningSettings, study_root: Path) -> Listened:
    """Find each clip's question and time its words, in ms from the start of its file."""
    found = [_find(clip, settings) for clip in track(clips, "Finding speech")]
    questions = [each for each in found if each]
    if settings.transcribe and (unknown := [each for each in questions if not each.transcript]):
        _transcribe(unknown, settings, study_root)
    _align(questions, settings, study_root)
    return _tables(list(zip(clips, found, strict=True)))


def _logged(clip: Heard) -> str | None:
    return (clip.transcript or "").strip() or None


def _find(clip: Heard, settings: ListeningSettings) -> _Question | None:
    speech = find_speech(read_sound(clip.path), min_silence_ms=settings.silence_ms)
    return _Question(clip.path, *speech, _logged(clip)) if speech else None


def _transcribe(questions: list[_Question], settings: ListeningSettings, study_root: Path) -> None:
    from builders.speech.whisper import transcribe

    texts = transcribe([each.read for each in questions], settings.whisper_model, study_root)
    for each, text in zip(track(questions, "Transcribing"), texts, strict=True):
        each.transcript = text


def _align(questions: list[_Question], settings: ListeningSettings, study_root: Path) -> None:
    worded = [(each, spoken_words(each.transcript or "")) for each in questions]
    worded = [(each, words) for each, words in worded if not why_unspeakable(" ".join(words))]
    clips = [Clip(each.path, words, each.span_ms) for each, words in worded]
    alignments = align_clips(clips, settings, study_root)
    for (each, _), alignment in zip(track(worded, "Aligning"), alignments, strict=True):
        each.times = alignment.times if alignment and not is_doubtful(alignment) else []


def _tables(pairs: list[tuple[Heard, _Question | None]]) -> Listened:
    utterances, words = [], list[tuple[object, ...]]()
    for clip, each in pairs:
        span = (each.onset_ms, each.end_ms) if each else (None, None)
        transcript = each.transcript if each else _logged(clip)
        source = "log" if _logged(clip) else "machine" if transcript else None
        utterances.append((clip.id, *span, transcript, source))
        words += [(clip.id, index, *time) for index, time in enumerate(each.times if each else [])]
    return Listened(
        pl.DataFrame(utterances, _UTTERANCES, orient="row"),
        pl.DataFrame(words, _WORDS, orient="row"),
    )
