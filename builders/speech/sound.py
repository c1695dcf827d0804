"""Mono 16-bit sound, and its files."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import soundfile
from numpy.typing import NDArray

from builders.core.errors import InputError
from builders.core.files import require_file

_FULL_SCALE = 32768


@dataclass(frozen=True, eq=False)
class Sound:
    samples: NDArray[np.int16]
    rate: int

    @classmethod
    def from_floats(cls, samples: NDArray[np.floating], rate: int) -> Self:
        """From samples between -1 and 1."""
        scaled = np.rint(samples * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1)
        return cls(scaled.astype(np.int16), rate)

    @property
    def duration_ms(self) -> float:
        return 1000 * len(self.samples) / self.rate

    @property
    def floats(self) -> NDArray[np.float32]:
        """The samples, between -1 and 1."""
        return self.samples.astype(np.float32) / np.float32(_FULL_SCALE)

    def between(self, start_ms: float, end_ms: float) -> Self:
        first, last = (round(ms * self.rate / 1000) for ms in (start_ms, end_ms))
        return type(self)(self.samples[first:last], self.rate)

    def at_rate(self, rate: int) -> Self:
        """Resampled, with no shift in time."""
        if rate == self.rate:
            return self
        import soxr

        return self.from_floats(soxr.resample(self.samples / _FULL_SCALE, self.rate, rate), rate)

    def wav_bytes(self) -> bytes:
        buffer = io.BytesIO()
        soundfile.write(buffer, self.samples, self.rate, format="WAV", subtype="PCM_16")
        return buffer.getvalue()


def read_sound(path: Path) -> Sound:
    """Decode a file, mixing its channels down to one."""
    try:
        channels, rate = soundfile.read(require_file(path), dtype="float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{path} cannot be read as audio ({error.error_string.rstrip('.')}). "
            "Save it as WAV, FLAC or MP3."
        ) from error
    return Sound.from_floats(channels.mean(axis=1), rate)
