"""Two measures of the signal that Silero lacks: exact edges, and whether there is a voice."""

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
_NOISE_SAMPLES = RATE
# How far an edge may move into the speech (150 ms), and out of it (200 ms).
_INSIDE, _OUTSIDE = 2400, 3200

_PITCH_HOP = 160
_PITCH_WINDOW = 640
_PERIODS = slice(RATE // 500, RATE // 60)
_PITCH_FFT = 1024
_HUM_BINS = 75 * _PITCH_FFT // RATE + 1
_PERIODIC = 0.6
_LEAST_VOICED_SHARE = 0.4
_SURELY_VOICED = RATE * 3 // 10


def sound_starts(samples: Samples, near: int) -> int:
    """The sample at which the sound around `near` rises above the noise before it."""
    first = max(near - _OUTSIDE, 0)
    before = samples[max(first - _NOISE_SAMPLES, 0) : first]
    around = samples[first : near + _INSIDE]
    if min(len(before), len(around)) < _WINDOW:
        return near
    # A rounding step squared stands in for the noise of digital silence.
    noise = np.median(_band_powers(before), axis=0) + _WINDOW * 2.0**-30
    loud = (_band_powers(around) > _ABOVE_NOISE * noise).any(axis=1)
    # Noise alone seldom stays loud for three windows running.
    loud = loud[:-2] & loud[1:-1] & loud[2:]
    times = first + np.flatnonzero(loud) * _HOP + _WINDOW // 2
    starts = np.diff(times, prepend=-RATE) > _LONGEST_GAP
    ends = np.diff(times, append=len(samples) + RATE) > _LONGEST_GAP
    reaching = times[starts][times[ends] >= near]
    return int(reaching[0]) if len(reaching) else near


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


def _band_powers(samples: Samples) -> NDArray[np.float64]:
    power = np.abs(np.fft.rfft(_windows(samples, _WINDOW, _HOP))) ** 2
    return np.add.reduceat(power, _BAND_EDGES, axis=1)


def _windows(samples: Samples, size: int, hop: int) -> NDArray[np.float64]:
    return np.lib.stride_tricks.sliding_window_view(samples, size)[::hop] * np.hanning(size)
