"""From the frames that pocketsphinx gives to each word, to times in the sound."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from builders.speech.alignment import WordTime
from builders.speech.sound import Sound

FRAME_MS = 10
# A frame is named by the start of its window, but two frames meet midway between their centres.
_CENTRING_MS = round((25.625 - FRAME_MS) / 2)
# The models hear a stop's closure late by as much, so there the two errors cancel.
_STOPS = {"P", "T", "K", "B", "D", "G", "CH", "JH"}
_FRICATIVES = {"F", "V", "TH", "DH", "S", "Z", "SH", "ZH", "HH"}

_STEP_MS = 5
_NOISE_MS = 200
_SHORTEST_PAUSE_MS = 3 * FRAME_MS
_EARLIER_MS, _LATER_MS = 30, 100
_ABOVE_NOISE = 10.0
_SHARE_OF_PEAK = 1e-5

_HUSH_SHARE_OF_PEAK = 1e-3
_HUSH_STARTS_BY_MS, _HUSH_ENDS_BY_MS = 30, 120


class Stretch(NamedTuple):
    """A word, or a pause (`word` is None), as the decoder placed it."""

    word: str | None
    first_phone: str
    start_ms: int
    end_ms: int
    misfit: float
    """How far its log likelihood falls short of the best in the search, over all its frames."""


def word_times(stretches: Sequence[Stretch], sound: Sound) -> list[WordTime]:
    """The words among stretches that follow each other with no gap. They cannot overlap."""
    edges = [0, *(_edge(before, after, sound) for before, after in pairwise(stretches))]
    edges.append(stretches[-1].end_ms)
    # A short pause may vanish, but no word may reach into the one before it.
    ordered = np.maximum.accumulate(edges).clip(max=sound.duration_ms).astype(float).tolist()
    return [
        WordTime(stretch.word, start, end)
        for stretch, (start, end) in zip(stretches, pairwise(ordered), strict=True)
        if stretch.word
    ]


def _edge(before: Stretch, after: Stretch, sound: Sound) -> int:
    if not after.word:
        return after.start_ms  # A word's fading end is heard late already.
    if not before.word and (rise := _rise(before, after, sound)) is not None:
        return rise
    if after.first_phone in _STOPS:
        return after.start_ms
    centred = after.start_ms + _CENTRING_MS
    return centred if after.first_phone in _FRICATIVES else max(centred, _voice(after, sound))


def _voice(word: Stretch, sound: Sound) -> int:
    """A vowel, glide or nasal is never quiet, so a hush at its start is a pause that was missed."""
    power = _powers(sound.between(word.start_ms, word.end_ms))[:, 0]
    opening = power[: min(_HUSH_ENDS_BY_MS // _STEP_MS, len(power) // 2)]
    quiet = np.flatnonzero((opening[:-1] + opening[1:]) / 2 < power.max() * _HUSH_SHARE_OF_PEAK)
    if not len(quiet) or quiet[0] * _STEP_MS > _HUSH_STARTS_BY_MS:
        return word.start_ms
    return word.start_ms + int(quiet[-1] + 2) * _STEP_MS


def _rise(pause: Stretch, word: Stretch, sound: Sound) -> int | None:
    """Where the signal leaves the pause. The decoder's features see that coming, and are early."""
    first_ms = max(pause.start_ms, word.start_ms - _NOISE_MS)
    powers = _powers(sound.between(first_ms, word.end_ms))
    start = (word.start_ms - first_ms) // _STEP_MS
    # The decoder must open with a pause even if the speech starts at once. That is not noise.
    noise = np.median(powers[:start], axis=0) if word.start_ms > _SHORTEST_PAUSE_MS else 0
    loud = (powers > np.maximum(noise * _ABOVE_NOISE, powers.max(axis=0) * _SHARE_OF_PEAK)).any(1)
    times = first_ms + _STEP_MS * np.flatnonzero(loud[:-1] & loud[1:])
    latest_ms = min(word.start_ms + _LATER_MS, word.end_ms - 2 * FRAME_MS)
    near = times[(times >= word.start_ms - _EARLIER_MS) & (times < latest_ms)]
    return int(near[0]) if len(near) else None


def _powers(sound: Sound) -> NDArray[np.float64]:
    """For each step, the power of the signal and of its slope, which shows a weak "f" or "s"."""
    size = sound.rate * _STEP_MS // 1000
    steps = sound.samples[: len(sound.samples) // size * size].reshape(-1, size).astype(float)
    return np.column_stack([steps.var(axis=1), np.diff(steps).var(axis=1)])
