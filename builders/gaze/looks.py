"""Looks: unbroken stretches of gaze in one area, and how much of them lies in bins and windows.

Times are added up as whole microseconds, so that a sum is the same on any machine.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from builders.core.numbers import floats
from builders.core.screen import Floats
from builders.gaze.shapes import NOWHERE, Shape, shape_at

Integers = NDArray[np.int64]
Window = tuple[float, float]

SPANS = pl.Schema({"trial": pl.UInt32, "start_ms": pl.Float64, "end_ms": pl.Float64})

_MOST_INTERVALS = 3
# Series of spans are laid end to end this far apart, so that one search serves them all.
_SPACING_US = 2**40


def sample_spans(samples: pl.DataFrame) -> pl.DataFrame:
    """Give each sample `start_ms` and `end_ms`. They must be in order of `trial` and `time_ms`.

    A sample lasts until the next, and for at most three of its trial's usual intervals.
    """
    time = samples["time_ms"].to_numpy()
    ends = np.empty_like(time)
    for _, rows in _rows_by_trial(samples):
        own = time[rows]
        intervals = np.diff(own)
        apart = np.sort(intervals[intervals > 0])
        usual = (apart[apart.size // 2] + apart[(apart.size - 1) // 2]) / 2 if apart.size else 0.0
        np.minimum(own[1:], own[:-1] + _MOST_INTERVALS * usual, out=ends[rows][:-1])
        ends[rows][-1] = own[-1] + usual
    return samples.rename({"time_ms": "start_ms"}).with_columns(end_ms=ends)


def fixation_spans(fixations: pl.DataFrame) -> pl.DataFrame:
    """Let each fixation last its duration, but no longer than until the next begins."""
    start = pl.col("start_ms")
    return fixations.sort("trial", "start_ms").with_columns(
        end_ms=pl.min_horizontal(start + pl.col("duration_ms"), start.shift(-1).over("trial"))
    )


def condensed(gaze: pl.DataFrame, rectangles: Sequence[Shape]) -> pl.DataFrame:
    """Join each run of gaze that crosses no line on which an edge lies, at its first position.

    For any choice among these rectangles, `find_looks` finds in it just what it finds in `gaze`.
    """
    x, y = floats(gaze["x"]), floats(gaze["y"])
    left, right, top, bottom = np.array([each.edges for each in rectangles]).T
    across, down = (
        np.union1d(first, np.nextafter(last, np.inf))
        for first, last in ((left, right), (top, bottom))
    )
    cell = across.searchsorted(x, "right") * (down.size + 1) + down.searchsorted(y, "right")
    cell[~np.isfinite(x + y)] = NOWHERE
    return _joined(gaze.with_columns(place=cell)).drop("place")


def find_looks(
    gaze: pl.DataFrame, shapes: Mapping[int, Sequence[Shape]]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The looks, with the `place` of each one's shape among its trial's, and the runs of any gaze.

    `gaze` has `trial`, `start_ms`, `end_ms`, `x` and `y`, in order. `shapes` are by trial.
    """
    x, y = floats(gaze["x"]), floats(gaze["y"])
    place = np.full(gaze.height, NOWHERE, np.int16)
    for layout, alike in groupby(_rows_by_trial(gaze), lambda each: shapes.get(each[0], ())):
        slices = [rows for _, rows in alike]
        rows = slice(slices[0].start, slices[-1].stop)
        place[rows] = shape_at(layout, x[rows], y[rows])
    is_tracked = np.isfinite(x + y) & (gaze["end_ms"] > gaze["start_ms"]).to_numpy()
    pieces = _joined(gaze.select(SPANS.names()).with_columns(place=place).filter(is_tracked))
    anywhere = _joined(pieces.with_columns(place=0))
    return pieces.filter(pl.col("place") != NOWHERE), anywhere.drop("place")


def _rows_by_trial(rows: pl.DataFrame) -> list[tuple[int, slice]]:
    trial = rows["trial"].to_numpy()
    edges = [0, *np.flatnonzero(trial[1:] != trial[:-1]) + 1, trial.size] if trial.size else []
    return [(int(trial[first]), slice(first, stop)) for first, stop in pairwise(edges)]


def _joined(spans: pl.DataFrame) -> pl.DataFrame:
    """Make one span of those that follow one another in one place."""
    if spans.is_empty():
        return spans
    trial, start, end, place = (spans[name].to_numpy() for name in (*SPANS, "place"))
    breaks = (place[1:] != place[:-1]) | (start[1:] > end[:-1]) | (trial[1:] != trial[:-1])
    lasts = np.flatnonzero(breaks)
    return spans[np.append(0, lasts + 1)].with_columns(end_ms=end[np.append(lasts, -1)])


@dataclass(frozen=True)
class Coverage:
    """Several series of spans, such as the looks at each area. A series' spans do not overlap.

    Its methods give a row for each series and a column for each window.
    """

    starts: Integers
    ends: Integers
    origins: Integers

    @classmethod
    def of(cls, starts: pl.Series, ends: pl.Series, zeros: pl.Series) -> "Coverage":
        """From lists of times, a row for each series. Its windows count from its `zeros`."""
        counts = starts.list.len().fill_null(0).to_numpy()
        shifts = np.arange(len(starts)) * _SPACING_US
        first, last = (
            _microseconds(times.explode().drop_nulls().to_numpy()) + np.repeat(shifts, counts)
            for times in (starts, ends)
        )
        # An empty span at each end gives every search something to find.
        ends_of_time = np.array([-1, len(starts) + 1]) * _SPACING_US
        first, last = (np.insert(ends_of_time, 1, times) for times in (first, last))
        return cls(first, last, shifts + _microseconds(zeros.to_numpy()))

    def within(self, windows: Sequence[Window]) -> Floats:
        """The ms that spans cover in each window."""
        opens, closes = self._edges(windows)
        lengths = self.ends - self.starts
        before = np.cumsum(lengths) - lengths

        def covered_by(time: Integers) -> Integers:
            span = np.searchsorted(self.starts, time, side="right") - 1
            covered: Integers = before[span] + np.minimum(time - self.starts[span], lengths[span])
            return covered

        return (covered_by(closes) - covered_by(opens)) / 1000

    def first_in(self, windows: Sequence[Window]) -> Floats:
        """The first moment of each window that a span covers, or NaN."""
        opens, closes = self._edges(windows)
        first = np.maximum(self.starts[np.searchsorted(self.ends, opens, side="right")], opens)
        return np.where(first < closes, (first - self.origins[:, None]) / 1000, np.nan)

    def _edges(self, windows: Sequence[Window]) -> tuple[Integers, Integers]:
        opens, closes = _microseconds(np.array(windows, float).reshape(-1, 2).T)
        return self.origins[:, None] + opens, self.origins[:, None] + closes


def _microseconds(ms: Floats) -> Integers:
    return np.rint(ms * 1000).astype(np.int64)


def looking(
    trials: pl.DataFrame, areas: pl.DataFrame, windows: Sequence[Window], names: pl.Series
) -> pl.DataFrame:
    """A row for each area in each window, with `looking_ms`, `tracked_ms` and `first_look_ms`.

    `trials` has `trial_id`, `zero_ms`, the lists `area`, `start_ms` and `end_ms` of its looks, and
    the lists `tracked_start_ms` and `tracked_end_ms`. `areas` has `trial_id` and `area`, and gives
    the rows their other columns. `names` is the column that tells the windows apart.
    """
    looks = (
        trials.select("trial_id", "area", "start_ms", "end_ms")
        .explode("area", "start_ms", "end_ms")
        .group_by("trial_id", "area")
        .agg("start_ms", "end_ms")
    )
    series = areas.join(
        trials.select("trial_id", "zero_ms").with_row_index("row"),
        on="trial_id",
        maintain_order="left",
    ).join(looks, on=["trial_id", "area"], how="left", maintain_order="left")
    looked = Coverage.of(series["start_ms"], series["end_ms"], series["zero_ms"])
    tracked = Coverage.of(trials["tracked_start_ms"], trials["tracked_end_ms"], trials["zero_ms"])
    own, window = np.indices((series.height, len(windows))).reshape(2, -1)
    return series.select(areas.columns)[own].with_columns(
        names[window],
        pl.Series("first_look_ms", looked.first_in(windows).ravel(), nan_to_null=True),
        looking_ms=looked.within(windows).ravel(),
        tracked_ms=tracked.within(windows)[series["row"].to_numpy()].ravel(),
    )


def track_loss(trials: pl.DataFrame, window: Window) -> pl.Series:
    """The share of a window with no gaze, for trials as `looking` takes them. Null with no zero."""
    zeros = trials["zero_ms"]
    tracked = Coverage.of(trials["tracked_start_ms"], trials["tracked_end_ms"], zeros.fill_null(0))
    lost = 1 - tracked.within([window]).ravel() / (window[1] - window[0])
    return pl.Series("track_loss", lost.round(4) + 0.0).set(zeros.is_null(), None)
