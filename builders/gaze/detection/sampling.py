"""Samples in time: runs of neighbours, the tracker's period, missing rows, and an even grid."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from builders.core.screen import Floats
from builders.gaze.detection.settings import LONG_GAP_MS

Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]

SLACK_MS = 1e-6
"""Times that differ by less than this differ by floating-point error alone."""
_SCATTERED = np.arange(2000) * (math.sqrt(5) - 1) / 2 % 1
"""Places to sample from. An even stride could lock on to whole-ms intervals of 2, 1, 2."""
_ENOUGH_FOR_A_RATE = 50


@dataclass(frozen=True)
class Runs:
    """The first and last sample of each run. Runs are in order and do not overlap."""

    first: Indices
    last: Indices

    @classmethod
    def of(cls, flags: Flags) -> Self:
        edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
        return cls(edges[::2], edges[1::2] - 1)

    def where(self, keep: Flags) -> "Runs":
        return Runs(self.first[keep], self.last[keep])

    def inside(self, size: int) -> "Runs":
        """Those with a sample on either side."""
        return self.where((self.first > 0) & (self.last < size - 1))

    def joined(self, to_next: Flags) -> "Runs":
        """`to_next` has a flag for each pair of neighbours."""
        joins = np.flatnonzero(to_next)
        return Runs(np.delete(self.first, joins + 1), np.delete(self.last, joins))

    def extended(self, samples: int, size: int) -> "Runs":
        """Each ends that much later, but before the next begins."""
        return Runs(
            self.first, np.minimum(self.last + samples, np.append(self.first, size)[1:] - 1)
        )

    def flags(self, size: int) -> Flags:
        lengths = np.diff(self._edges(), prepend=0, append=size)
        return np.repeat(np.arange(lengths.size) % 2 == 1, lengths)

    def reduce(self, how: np.ufunc, values: Floats | Flags) -> Floats:
        edges = self._edges()
        return how.reduceat(values, edges[edges < values.size], dtype=np.float64)[::2]

    def means(self, values: Floats) -> Floats:
        """Lost samples are left out."""
        is_known = ~np.isnan(values)
        totals = self.reduce(np.add, np.where(is_known, values, 0))
        return totals / self.reduce(np.add, is_known)

    def _edges(self) -> Indices:
        return np.column_stack([self.first, self.last + 1]).ravel()


def period_ms(time_ms: ArrayLike) -> float | None:
    """The mean of the ordinary intervals, or None with fewer than two distinct times.

    The median alone would read 120 Hz in whole ms as 125 Hz; the mean alone would count pauses.
    """
    intervals = np.diff(np.asarray(time_ms, np.float64))
    intervals = intervals[intervals > 0]
    if not intervals.size:
        return None
    picked = (_SCATTERED * intervals.size).astype(np.intp)
    few = np.sort(intervals[picked] if intervals.size > picked.size else intervals)
    typical = few[(few.size - 1) // 2]
    return float(intervals[intervals <= _longest_ordinary(typical)].mean())


def steady_stretches(time_ms: Floats) -> list[slice]:
    """The recording, cut at those pauses after which the tracker runs at another rate."""
    resumes = np.flatnonzero(np.diff(time_ms) >= LONG_GAP_MS) + 1
    blocks = [
        (start, period)
        for start, stop in pairwise([0, *resumes, time_ms.size])
        if stop - start >= _ENOUGH_FOR_A_RATE and (period := period_ms(time_ms[start:stop]))
    ]
    cuts = [start for (_, old), (start, new) in pairwise(blocks) if abs(math.log(new / old)) > 0.15]
    return [slice(*ends) for ends in pairwise([0, *cuts, time_ms.size])]


def even_grids(
    time: Floats, columns: Mapping[str, Floats], period: float, trials: Runs
) -> tuple[Indices, Floats, dict[str, Floats]]:
    """Columns at every `period` from each trial's first time to its last. Gaps and pauses are NaN.

    Before them come each step's trial and time.
    """
    counts = np.rint((time[trials.last] - time[trials.first]) / period).astype(np.intp) + 1
    trial, steps = spread(counts)
    grid = time[trials.first][trial] + period * steps
    each = zip(trials.first, trials.last, np.split(grid, counts.cumsum()[:-1]), strict=True)
    after = np.concatenate(
        [first + time[first:last].searchsorted(own) for first, last, own in each]
    )
    before = np.maximum(after - 1, trials.first[trial])
    return trial, grid, _between(before, after, time, columns, period, grid)


def grid_without_pauses(time: Floats, period: float) -> Floats:
    """The even grid's times, less those in long gaps, which may last for hours."""
    ticks = np.rint((time - time[0]) / period).astype(np.intp)
    steps = np.diff(ticks, append=ticks[-1] + 1)
    rows, offsets = spread(np.where(steps * period > LONG_GAP_MS + period, 1, steps))
    grid: Floats = time[0] + period * (ticks[rows] + offsets)
    return grid


def resampled(
    time: Floats, columns: Mapping[str, Floats], period: float, grid: Floats
) -> dict[str, Floats]:
    after = np.minimum(np.searchsorted(time, grid), time.size - 1)
    return _between(np.maximum(after - 1, 0), after, time, columns, period, grid)


def _between(
    before: Indices,
    after: Indices,
    time: Floats,
    columns: Mapping[str, Floats],
    period: float,
    grid: Floats,
) -> dict[str, Floats]:
    """Linear between neighbours; beside a gap, the sample within half a period, if there is one."""
    interval = time[after] - time[before]
    share = np.minimum((grid - time[before]) / np.maximum(interval, SLACK_MS), 1)
    nearest = np.where(share < 0.5, before, after)
    is_far = np.abs(time[nearest] - grid) > period / 2 + SLACK_MS
    share[interval > _longest_ordinary(period)] = np.nan

    def on_grid(values: Floats) -> Floats:
        earlier = values[before]
        between: Floats = earlier + share * (values[after] - earlier)
        lost = np.flatnonzero(np.isnan(between))
        between[lost] = np.where(is_far[lost], np.nan, values[nearest[lost]])
        return between

    return {name: on_grid(np.asarray(values, np.float64)) for name, values in columns.items()}


def with_missing_rows(
    time: Floats, columns: Mapping[str, Floats], period: float
) -> tuple[Floats, dict[str, Floats]]:
    """Missing rows put back as lost samples. A pause gets only as many as a long gap."""
    intervals = np.diff(time)
    gaps = np.flatnonzero(intervals > _longest_ordinary(period))
    if not gaps.size:
        return time, dict(columns)
    steps = np.ceil(np.minimum(intervals[gaps], LONG_GAP_MS + 2 * period) / period - 0.5)
    gap, offsets = spread(steps.astype(np.intp) - 1)
    rows = gaps[gap]
    added = time[rows] + intervals[rows] * (offsets + 1) / steps[gap]
    padded = {name: np.insert(values, rows + 1, np.nan) for name, values in columns.items()}
    return np.insert(time, rows + 1, added), padded


def _longest_ordinary(period: float) -> float:
    """Halfway to a dropped row. At 600 Hz, whole-ms stamps make 2 ms ordinary too."""
    return max(1.5 * period, 2 if period > 1.1 else 0) + SLACK_MS


def spread(counts: Indices) -> tuple[Indices, Indices]:
    """For counts 2, 1: owners 0, 0, 1 and offsets 0, 1, 0."""
    owners = np.repeat(np.arange(counts.size), counts)
    return owners, np.arange(owners.size) - (np.cumsum(counts) - counts)[owners]
