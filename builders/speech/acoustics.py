"""Two measures of the signal that Silero lacks: exact edges, and whether there is a voice."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from builders.speech.silero import RATE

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
