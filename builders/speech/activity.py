"""When someone starts and stops speaking in a recording."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from builders.speech.acoustics import Samples, is_voiced, sound_ends, sound_starts
from builders.speech.silero import FRAME, RATE, speech_probabilities
from builders.speech.sound import Sound

_PER_MS = RATE // 1000
# Silero's own thresholds: speech starts above the first and lasts until below the second.
_STARTS, _LASTS = 0.5, 0.35
_SHORTEST_MS = 200


def find_speech(
    sound: Sound, *, min_silence_ms: float = 1500, start_ms: float = 0
) -> tuple[float, float] | None:
    """Onset and end of the first utterance after `start_ms`, in ms from the sound's start."""
    samples = sound.between(start_ms, sound.duration_ms).at_rate(RATE).floats
    if not samples.any():
        return None
    stretches = _stretches_of_speech(samples)
    if (first := next(stretches, None)) is None:
        return None
    onset, end = first
    for start, stop in stretches:
        if start - end >= min_silence_ms * _PER_MS:
            break
        end = stop
    return start_ms + onset / _PER_MS, min(start_ms + end / _PER_MS, sound.duration_ms)


def _stretches_of_speech(samples: Samples) -> Iterator[tuple[int, int]]:
    """Silero's runs with their edges put right, less the knocks and coughs that it lets by."""
    for first, last in _runs(speech_probabilities(samples)):
        if last - first >= _SHORTEST_MS * _PER_MS:
            start, end = sound_starts(samples, first), sound_ends(samples, min(last, len(samples)))
            if is_voiced(samples[start:end]):
                yield start, end


def _runs(probabilities: NDArray[np.float32]) -> list[tuple[int, int]]:
    """The stretches that Silero takes for speech, in samples."""
    edges = np.flatnonzero(np.diff(probabilities >= _LASTS, prepend=False, append=False))
    return [
        (int(first + sure.argmax()) * FRAME, int(last) * FRAME)
        for first, last in edges.reshape(-1, 2)
        if (sure := probabilities[first:last] >= _STARTS).any()
    ]
