"""The sample lines of an ASC file, put together from tables of ready-made text."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from builders.core.screen import Floats
from builders.simulate.gaze import Samples

Text = NDArray[np.bytes_]

LOST_POSITION = "   ."
_LIMIT_TENTHS = 99_999


class SampleLines:
    """One recording's sample lines, to be written in stretches between its other lines."""

    def __init__(self, clock_ms: int, eyes: Sequence[Samples], fractional: bool) -> None:
        columns = _time_columns(clock_ms + eyes[0].time_ms, fractional)
        for eye in eyes:
            pupil = np.rint(np.nan_to_num(eye.pupil))
            columns += [_number_column(values) for values in (eye.x, eye.y, pupil)]
        flags = b"\t...\n" if len(eyes) == 1 else b"\t.....\n"
        self._rows = np.rec.fromarrays([*columns, np.full(len(columns[0]), flags)]).view(np.ndarray)

    def between(self, start: int, stop: int | None) -> bytes:
        # NumPy pads short text with zero bytes.
        return self._rows[start:stop].tobytes().replace(b"\0", b"")


def _time_columns(time_ms: Floats, fractional: bool) -> list[Text]:
    """Times of 10,000 ms or more, as their leading digits, their last four and any fraction."""
    whole = time_ms.astype(np.int64)
    leading = whole // 10_000
    prefixes = np.array([b"%d" % number for number in range(leading[0], leading[-1] + 1)])
    columns = [prefixes.take(leading - leading[0]), _four_digits().take(whole - leading * 10_000)]
    return [*columns, np.where(time_ms > whole, b".5", b".0")] if fractional else columns


def _number_column(values: Floats) -> Text:
    tenths = np.rint(values * 10)
    if (np.abs(tenths) > _LIMIT_TENTHS).any():
        raise ValueError(f"An ASC sample cannot lie beyond {_LIMIT_TENTHS / 10} pixels.")
    return _numbers().take(np.where(np.isnan(tenths), -1, tenths + _LIMIT_TENTHS).astype(np.intp))


@cache
def _four_digits() -> Text:
    return np.array([b"%04d" % number for number in range(10_000)])


@cache
def _numbers() -> Text:
    """Every number's field in rising order, and last the field of a lost position."""
    fields = [b"\t%7.1f" % (tenths / 10) for tenths in range(-_LIMIT_TENTHS, _LIMIT_TENTHS + 1)]
    return np.array([*fields, f"\t{LOST_POSITION}".encode()])
