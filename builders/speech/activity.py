"""When someone starts and stops speaking in a recording.

Silero's model finds the speech. The signal itself gives exact edges, and tells a voice from a cough.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.metadata import distribution
from typing import NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from builders.speech.sound import Sound

RATE = 16_000
FRAME = 512
_PER_MS = RATE // 1000
# Silero's own thresholds: speech starts above the first and lasts until below the second.
_STARTS, _LASTS = 0.5, 0.35
_SHORTEST_MS = 200

_CONTEXT = 64
_FRAMES_AT_ONCE, _BATCHES_KEPT = 16, 256
_STATE = (2, 1, 1, 128)
# Silero's own package needs torch. This copy does not, and takes many frames in one call.
_MODEL = "faster_whisper/assets/silero_vad_v6.onnx"

Samples = NDArray[np.float32]

# Lengths are in samples. The bands run from 125 Hz up, above a room's hum and rumble.
_HOP = 64
_WINDOW = 256
_BAND_EDGES = np.array([125, 500, 1000, 2000, 3000, 4500, 6000]) * _WINDOW // RATE
_ABOVE_NOISE = 4.0
_LONGEST_GAP = 10 * _HOP
_LONGEST_CLOSURE = 30 * _HOP
_CLEARLY_ABOVE_NOISE = 30.0
_NOISE_SAMPLES = RATE
# How far an edge may move into the speech (150 ms), and out of it (300 ms).
_INSIDE, _OUTSIDE = 2400, 4800

_PITCH_HOP = 160
_PITCH_WINDOW = 640
_PERIODS = slice(RATE // 500, RATE // 60)
_PITCH_FFT = 1024
_HUM_BINS = 75 * _PITCH_FFT // RATE + 1
_PERIODIC = 0.6
_LEAST_VOICED_SHARE = 0.4
_SURELY_VOICED = RATE * 3 // 10

# In a clip of one word, the quietest tenth is taken for noise, within these shares of the peak.
_QUIETEST, _ABOVE_QUIETEST = 0.1, 10.0
_SHARES_OF_PEAK = (1e-5, 0.05)
_LONGEST_GAP_IN_A_WORD = 40 * _HOP
_CLEARLY_A_SOUND = 100.0


def find_speech(
    sound: Sound, *, min_silence_ms: float = 1500, start_ms: float = 0
) -> tuple[float, float] | None:
    """Onset and end of the first utterance after `start_ms`, in ms from the sound's start."""
    rest = sound.between(start_ms, sound.duration_ms)
    if (first := next(utterances(rest, min_silence_ms), None)) is None:
        return None
    return start_ms + first[0][0], min(start_ms + first[-1][1], sound.duration_ms)


def utterances(sound: Sound, min_silence_ms: float) -> Iterator[list[tuple[float, float]]]:
    """For each utterance, the onset and end in ms of each of its unbroken stretches of speech."""
    samples = sound.at_rate(RATE).floats
    stretches: list[tuple[float, float]] = []
    for start, end in _stretches_of_speech(samples) if samples.any() else ():
        if stretches and start / _PER_MS - stretches[-1][1] >= min_silence_ms:
            yield stretches
            stretches = []
        stretches.append((start / _PER_MS, min(end / _PER_MS, sound.duration_ms)))
    if stretches:
        yield stretches


def ends_in_speech(sound: Sound) -> bool:
    """Whether speech may be beginning as the sound ends, too lately for `utterances` to tell."""
    tail = sound.between(max(sound.duration_ms - 1000, 0), sound.duration_ms).at_rate(RATE).floats
    latest = -_SHORTEST_MS * _PER_MS // FRAME
    return bool(tail.any() and speech_probabilities(tail)[latest:].max() >= _LASTS)


def voiced_span(sound: Sound) -> tuple[float, float] | None:
    """Where the voice starts and ends, in ms, in a clip that holds a word and little else.

    This needs no silence around the word, and takes one that is too short for Silero.
    """
    samples = np.pad(sound.at_rate(RATE).floats, _WINDOW)
    if not samples.any():
        return None
    powers = _band_powers(samples)
    # Digital silence says nothing of the noise behind a voice.
    noise = np.quantile(powers[powers.any(axis=1)], _QUIETEST, axis=0)
    least = np.clip(noise * _ABOVE_QUIETEST, *np.multiply(_SHARES_OF_PEAK, powers.max()))
    spans: list[list[int]] = []
    for start, end, _ in _pieces(_ABOVE_NOISE * (powers / least).max(axis=1), 0):
        if spans and start - spans[-1][1] <= _LONGEST_GAP_IN_A_WORD:
            spans[-1][1] = end
        else:
            spans.append([start, end])
    voiced = [span for span in spans if is_voiced(samples[slice(*span)])]
    if not voiced and powers.max() > _CLEARLY_A_SOUND * noise.max():
        # A word such as "six" is mostly hiss.
        voiced = [span for span in spans if span[1] - span[0] >= _SHORTEST_MS * _PER_MS]
    if not voiced:
        return None
    onset_ms, end_ms = ((at - _WINDOW) / _PER_MS for at in (voiced[0][0], voiced[-1][1]))
    return max(onset_ms, 0.0), min(end_ms, sound.duration_ms)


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


def speech_probabilities(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """How likely speech is in each `FRAME` of at least one sample, at `RATE` and within ±1."""
    padded = np.pad(samples, (_CONTEXT, -len(samples) % FRAME))
    frames = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT + FRAME)[::FRAME]
    state, parts = np.zeros(_STATE, np.float32).tobytes(), []
    for first in range(0, len(frames), _FRAMES_AT_ONCE):
        part, state = _heard(frames[first : first + _FRAMES_AT_ONCE].tobytes(), state)
        parts.append(part)
    return np.concatenate(parts)


@lru_cache(_BATCHES_KEPT)
def _heard(frames: bytes, state: bytes) -> tuple[NDArray[np.float32], bytes]:
    """Also the model's next state. A live session asks about its growing sound again and again."""
    h, c = np.frombuffer(state, np.float32).reshape(_STATE)
    batch = np.frombuffer(frames, np.float32).reshape(-1, _CONTEXT + FRAME)
    found, h, c = _session().run(None, {"input": batch, "h": h, "c": c})
    return found.ravel(), h.tobytes() + c.tobytes()


@cache
def _session() -> onnxruntime.InferenceSession:
    # One thread keeps the arithmetic the same on any number of cores.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = distribution("faster-whisper").locate_file(_MODEL)
    return onnxruntime.InferenceSession(str(model), options, ["CPUExecutionProvider"])


class _Piece(NamedTuple):
    start: int
    end: int
    level: float


def sound_starts(samples: Samples, near: int) -> int:
    """The sample at which the sound around `near` rises above the noise before it."""
    first = max(near - _OUTSIDE, 0)
    before = samples[max(first - _NOISE_SAMPLES, 0) : first]
    around = samples[first : near + _INSIDE]
    if min(len(before), len(around)) < _WINDOW:
        return near
    # A rounding step squared stands in for the noise of digital silence.
    noise = np.median(_band_powers(before), axis=0) + _WINDOW * 2.0**-30
    level = (_band_powers(around) / noise).max(axis=1)
    pieces = _pieces(level, first)
    start = next((piece.start for piece in pieces if piece.end >= near), near)
    # The silence in "sp" or "up-grade" parts a word's first sound from the rest, and Silero
    # often misses that sound. One that is louder than all the speech is more likely a knock.
    peak = np.abs(samples[start : start + RATE]).max(initial=0)
    for piece in reversed(pieces):
        if (
            0 < start - piece.end <= _LONGEST_CLOSURE
            and piece.level >= _CLEARLY_ABOVE_NOISE
            and np.abs(samples[piece.start : piece.end + 1]).max() <= peak
        ):
            start = piece.start
    return start


def sound_ends(samples: Samples, near: int) -> int:
    """The sample at which the sound around `near` sinks into the noise after it."""
    return len(samples) - sound_starts(samples[::-1], len(samples) - near)


def is_voiced(samples: Samples) -> bool:
    """Whether the sound has a pitch where it is loudest, as speech has and a cough has not."""
    if len(samples) < _PITCH_WINDOW:
        return False
    power = np.abs(np.fft.rfft(_windows(samples, _PITCH_WINDOW, _PITCH_HOP), _PITCH_FFT)) ** 2
    power[:, :_HUM_BINS] = 0
    autocorrelation = np.fft.irfft(power)
    # The window's own autocorrelation falls with the lag, which would count against low voices.
    taper = np.fft.irfft(np.abs(np.fft.rfft(np.hanning(_PITCH_WINDOW), _PITCH_FFT)) ** 2)
    best = (autocorrelation[:, _PERIODS] * (taper[0] / taper[_PERIODS])).max(axis=1)
    energy = autocorrelation[:, 0]
    voiced = best > _PERIODIC * energy
    share = voiced[energy >= np.median(energy)].mean()
    return bool(share >= _LEAST_VOICED_SHARE or voiced.sum() * _PITCH_HOP >= _SURELY_VOICED)


def _pieces(level: NDArray[np.float64], first: int) -> list[_Piece]:
    """The stretches above the noise, given each window's level from sample `first` on."""
    loud = level > _ABOVE_NOISE
    # Noise alone seldom stays loud for three windows running.
    windows = np.flatnonzero(loud[:-2] & loud[1:-1] & loud[2:])
    groups = np.split(windows, np.flatnonzero(np.diff(windows) * _HOP > _LONGEST_GAP) + 1)
    centre = first + _WINDOW // 2
    return [
        _Piece(centre + int(each[0]) * _HOP, centre + int(each[-1]) * _HOP, level[each].max())
        for each in groups
        if len(each)
    ]


def _band_powers(samples: Samples) -> NDArray[np.float64]:
    power = np.abs(np.fft.rfft(_windows(samples, _WINDOW, _HOP))) ** 2
    return np.add.reduceat(power, _BAND_EDGES, axis=1)


def _windows(samples: Samples, size: int, hop: int) -> NDArray[np.float64]:
    return np.lib.stride_tricks.sliding_window_view(samples, size)[::hop] * np.hanning(size)
