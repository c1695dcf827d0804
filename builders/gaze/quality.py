"""Data quality: loss and precision, in a form that any window can be scored from, and drift."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from builders.core.numbers import floats
from builders.core.screen import Floats, Screen
from builders.gaze.detection.sampling import period_ms

STRETCHES = pl.Schema({"trial": pl.UInt32, "start_ms": pl.Float64, "end_ms": pl.Float64})

# One missing row doubles an interval; jitter does not come near that.
_LONGEST_ORDINARY = 1.75
# A trial has a rate of its own if this many intervals show one this far from the recording's.
_FEWEST_INTERVALS, _OTHER_RATE = 4, 0.2
# Scattered places in a trial at which to look. An even stride could lock on to a pattern.
_PLACES = np.arange(101) * (5**0.5 - 1) / 2 % 1
# The detectors refuse longer intervals, as a sign of a wrong unit.
_LONGEST_FOR_FIXATIONS_MS = 110
# Trials are laid end to end this far apart, so that one search or filter serves them all.
TRIAL_SPACING_MS = 1e8

# The eye cannot have left the cross for the picture sooner than this.
_REACTION_MS = 80
_STALE_MS = 500


def end_to_end(rows: pl.DataFrame, column: str) -> Floats:
    times: Floats = rows[column].to_numpy() + rows["trial"].to_numpy() * TRIAL_SPACING_MS
    return times


def is_too_slow_for_fixations(samples: pl.DataFrame) -> bool:
    return (period_ms(samples["time_ms"]) or 0) > _LONGEST_FOR_FIXATIONS_MS


class Signal:
    """The gaze samples of one recording that has been cut into trials."""

    def __init__(self, samples: pl.DataFrame) -> None:
        self.trial = samples["trial"].to_numpy()
        self.time = end_to_end(samples, "time_ms")
        self.x, self.y = floats(samples["x"]), floats(samples["y"])
        self.intervals = np.diff(self.time)
        self.is_valid = np.isfinite(self.x + self.y)
        has_gaze = self.is_valid[:-1] & self.is_valid[1:]
        period = period_ms(self.time) or 0.0
        self.period = period if period < TRIAL_SPACING_MS / 2 else 0.0
        self.periods = self._periods(has_gaze)
        """The usual interval of each trial."""
        own = self.periods[self.trial[:-1]] if (self.periods != self.period).any() else self.period
        self.is_ordinary = self.intervals <= _LONGEST_ORDINARY * own
        self.is_linked = self.is_ordinary & has_gaze
        """Whether each sample and the next are valid neighbours."""
        pupils, positions = (
            samples[f"left_{part}"].count() + samples[f"right_{part}"].count()
            for part in ("pupil", "x")
        )
        self.is_measured = bool(positions or not pupils)
        """False if the eye was seen but no position is in pixels, as in HREF. That is no loss."""

    def _periods(self, has_gaze: NDArray[np.bool_]) -> Floats:
        """The recording's period, but in a trial that clearly runs at another rate, its own.

        A webcam's rate follows the computer's load, and SMI's falls while it looks for the eyes.
        """
        periods = np.full(self.trial.max(initial=0) + 1, self.period)
        usable = np.flatnonzero(has_gaze & (self.intervals > 0) & (np.diff(self.trial) == 0))
        bounds = np.searchsorted(usable, np.searchsorted(self.trial, np.arange(periods.size + 1)))
        counts = np.diff(bounds)
        judged = np.flatnonzero(counts >= _FEWEST_INTERVALS)
        picked = bounds[judged, None] + (counts[judged, None] * _PLACES).astype(np.intp)
        own = np.median(self.intervals[usable[picked]], axis=1)
        # Stamps in whole ms are up to 1 ms off.
        differs = np.abs(own - self.period) > max(_OTHER_RATE * self.period, 1)
        periods[judged[differs]] = own[differs]
        return periods

    def rates(self, trial_count: int) -> pl.Series:
        """Samples a second in each trial, leaving out missing rows, which count as loss.

        Null where data loss cannot be measured.
        """
        bounds = np.searchsorted(self.trial[:-1], np.arange(trial_count + 1))
        counts, spans = (
            _sums(values, bounds[:-1], bounds[1:])
            for values in (self.is_ordinary, self.intervals * self.is_ordinary)
        )
        # A trial with only scattered samples has lost the others, at the recording's rate.
        is_scattered = (counts == 0) & (np.diff(bounds) > 1)
        counts, spans = counts + is_scattered, spans + is_scattered * self.period
        rates = _ratio(1000 * counts, spans * self.is_measured)
        return pl.Series("rate_hz", rates.round(2), nan_to_null=True)

    def valid_stretches(self) -> pl.DataFrame:
        """Unbroken runs of gaze. Each lasts until the sample that follows it was due."""
        if not self.time.size:
            return STRETCHES.to_frame()
        first = np.flatnonzero(self.is_valid & ~np.append(False, self.is_linked))
        last = np.flatnonzero(self.is_valid & ~np.append(self.is_linked, False))
        shift = self.trial[first] * TRIAL_SPACING_MS
        columns = [
            self.trial[first],
            self.time[first] - shift,
            self.time[last] - shift + self.periods[self.trial[last]],
        ]
        return pl.DataFrame(columns, STRETCHES, orient="col")

    def precision(self, fixations: pl.DataFrame, screen: Screen) -> list[pl.Series]:
        """RMS sample-to-sample distance and standard deviation within each fixation, in degrees."""
        rms = deviation = np.full(fixations.height, np.nan)
        if screen.has_degrees and self.time.size > 1:
            first = np.searchsorted(self.time, end_to_end(fixations, "start_ms") - 1e-3)
            stop = np.searchsorted(self.time, end_to_end(fixations, "end_ms") + 1e-3)
            x, y = fixations["x"].to_numpy(), fixations["y"].to_numpy()
            # A fixation is small enough for one scale to hold across it.
            scales = screen.degrees_between(x, y, x + 1, y), screen.degrees_between(x, y, x, y + 1)
            steps = _sums(self.is_linked, first, stop - 1)
            counts = np.where(steps > 0, _sums(self.is_valid, first, stop), 0)
            rms = deviation = np.zeros(fixations.height)
            for position, scale in zip((self.x, self.y), scales, strict=True):
                known = np.where(self.is_valid, position, 0)
                squares = _sums(np.diff(known) ** 2 * self.is_linked, first, stop - 1)
                mean, mean_square = (
                    _ratio(_sums(v, first, stop), counts) for v in (known, known**2)
                )
                rms = rms + _ratio(squares, steps) * scale**2
                deviation = deviation + (mean_square - mean**2).clip(0) * scale**2
        return [
            pl.Series(name, np.sqrt(squared), nan_to_null=True)
            for name, squared in (("precision_rms_deg", rms), ("precision_sd_deg", deviation))
        ]


def _sums(values: NDArray[np.generic], first: NDArray[np.intp], stop: NDArray[np.intp]) -> Floats:
    """The sum over each range of indices, which may be empty."""
    if not first.size:
        return np.zeros(0)
    padded = np.append(values, 0.0)
    edges = np.column_stack([first, stop]).ravel().clip(0, values.size)
    return np.where(stop > first, np.add.reduceat(padded, edges)[::2], 0.0)


def _ratio(above: Floats, below: Floats) -> Floats:
    ratio: Floats = np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0)
    return ratio


def window_quality(
    windows: pl.DataFrame, stretches: pl.DataFrame, fixations: pl.DataFrame
) -> pl.DataFrame:
    """Add data loss and precision between each row's `from_ms` and `to_ms`.

    `windows` has a row a trial, with `trial`, `recording` and `rate_hz`. The `recording_` columns
    pool the windows of a recording.
    """
    start, end, opens, closes = map(pl.col, ("start_ms", "end_ms", "from_ms", "to_ms"))
    bounds = windows.select("trial", "recording", "from_ms", "to_ms").drop_nulls()
    overlap = (pl.min_horizontal(end, closes) - pl.max_horizontal(start, opens)).clip(0)
    # Whole microseconds, since sums of floats change with the number of threads.
    covered = (
        stretches.join(bounds, on="trial")
        .group_by("trial")
        .agg(valid_us=_microseconds(overlap).sum())
    )
    inside = fixations.join(bounds, on="trial").filter(end >= opens, start <= closes)
    precision = pl.col("precision_rms_deg", "precision_sd_deg").median().round(4)
    length = pl.when(pl.col("rate_hz").is_not_null() & (closes > opens)).then(
        _microseconds(closes - opens)
    )
    valid = pl.col("valid_us").fill_null(0).clip(upper_bound=length)
    pooled_valid, pooled_length = (
        pl.when(length > 0).then(v).sum().over("recording") for v in (valid, length)
    )
    by_recording = inside.group_by("recording").agg(precision.name.prefix("recording_"))
    return (
        windows.join(covered, on="trial", how="left", maintain_order="left")
        .join(
            inside.group_by("trial").agg(precision), on="trial", how="left", maintain_order="left"
        )
        .join(by_recording, on="recording", how="left", maintain_order="left")
        .with_columns(
            data_loss=(1 - valid / length).round(4),
            recording_data_loss=(1 - pooled_valid / pooled_length).round(4).fill_nan(None),
            recording_rate_hz=pl.col("rate_hz").median().over("recording").round(2),
        )
        .drop("valid_us", "from_ms", "to_ms")
    )


def _microseconds(ms: pl.Expr) -> pl.Expr:
    return (ms * 1000).round().cast(pl.Int64)


def measure_drift(
    fixations: pl.DataFrame, cross: tuple[float, float], screen: Screen
) -> pl.DataFrame:
    """`trial`, `drift_x`, `drift_y` and `drift_deg`, from the last fixation on the cross.

    Drift is how far from the cross gaze was put at picture onset, from which times must count.
    """
    last = (
        fixations.filter(pl.col("start_ms") <= _REACTION_MS, pl.col("end_ms") >= -_STALE_MS)
        .drop_nulls(["x", "y"])
        .sort("trial", "start_ms")
        .unique("trial", keep="last")
    )
    angles = screen.degrees_between(last["x"].to_numpy(), last["y"].to_numpy(), *cross)
    return last.select(
        "trial",
        drift_x=(pl.col("x") - cross[0]).round(3),
        drift_y=(pl.col("y") - cross[1]).round(3),
        drift_deg=pl.Series(angles).round(4),
    )


def corrected() -> list[pl.Expr]:
    """`x` and `y` less the drift where `drift_corrected`, with the originals beside them."""
    moved = pl.when("drift_corrected")
    return [
        expression
        for axis in ("x", "y")
        for expression in (
            pl.col(axis).alias(f"original_{axis}"),
            moved.then((pl.col(axis) - pl.col(f"drift_{axis}")).round(3))
            .otherwise(axis)
            .alias(axis),
        )
    ]
