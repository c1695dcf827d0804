"""The event lines that an EyeLink would log for planted looks and blinks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from builders.simulate.asc_samples import LOST_POSITION
from builders.simulate.asc_tracker import Tracker
from builders.simulate.gaze import Look, Samples


class Kind(IntEnum):
    """The order of lines that fall between the same two samples."""

    EBLINK = 0
    ESACC = 1
    EFIX = 2
    SFIX = 3
    SSACC = 4
    SBLINK = 5
    LOGGED = 6


class Line(NamedTuple):
    """A line, and how many of its recording's samples come before it."""

    after_samples: int
    kind: Kind
    text: str


@dataclass(frozen=True)
class EyeEvents:
    """The events of one eye ("L" or "R") in a recording that starts at `clock_ms`."""

    tracker: Tracker
    clock_ms: int
    eye: str
    samples: Samples

    def lines(self, looks: Sequence[Look], spans: Sequence[range]) -> Iterator[Line]:
        lost = np.isnan(self.samples.x)
        for look, span in zip(looks, spans, strict=True):
            if lost[span.start : span.stop].any():
                raise ValueError(f"A blink overlaps {look}: an EyeLink's lie between fixations.")
            pupil = self.samples.pupil[(span.start + span.stop) // 2]
            fields = f"\t{look.x:7.1f}\t{look.y:7.1f}\t{pupil:7.0f}"
            yield from self._event(Kind.SFIX, Kind.EFIX, span, fields)
        starts, stops = [0, *(s.stop for s in spans)], [*(s.start for s in spans), lost.size]
        for gap in map(range, starts, stops):
            between_looks = gap.start > 0 and gap.stop < lost.size
            # The tracker takes the lid's movement for a saccade, so one surrounds every blink.
            if gap and (between_looks or lost[gap.start : gap.stop].any()):
                yield from self._event(Kind.SSACC, Kind.ESACC, gap, self._saccade_fields(gap))
        changes = np.flatnonzero(np.diff(lost, prepend=False, append=False)).tolist()
        for blink in map(range, changes[::2], changes[1::2]):
            yield from self._event(Kind.SBLINK, Kind.EBLINK, blink, "")

    def _event(self, opening: Kind, closing: Kind, span: range, fields: str) -> tuple[Line, Line]:
        stamp, period = self.tracker.stamp, self.tracker.period_ms
        start = stamp(self.clock_ms + span.start * period)
        end = stamp(self.clock_ms + span[-1] * period)
        times = f"{start}\t{end}\t{stamp(len(span) * period)}"
        return (
            Line(span.start, opening, f"{opening.name} {self.eye}".ljust(9) + start),
            Line(span.stop, closing, f"{closing.name} {self.eye}".ljust(9) + times + fields),
        )

    def _saccade_fields(self, gap: range) -> str:
        """Start and end position, amplitude in degrees and peak speed in degrees a second."""
        x, y = self.samples.x, self.samples.y
        ends = [float(axis[index]) for index in (gap[0], gap[-1]) for axis in (x, y)]
        places = "".join(f"\t{LOST_POSITION}" if math.isnan(v) else f"\t{v:7.1f}" for v in ends)
        pixels = math.hypot(ends[2] - ends[0], ends[3] - ends[1])
        degrees = 0.0 if math.isnan(pixels) else pixels / self.tracker.px_per_degree
        # A movement of least jerk peaks at 15/8 of its mean speed.
        peak = 15 / 8 * degrees * self.tracker.rate_hz / len(gap)
        return f"{places}\t{degrees:7.2f}\t{peak:7.0f}"
