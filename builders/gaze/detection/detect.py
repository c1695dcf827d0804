"""The detector: check the samples, run a preset's steps on them, and tabulate the events."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from builders.core.errors import InputError, listed
from builders.core.numbers import floats
from builders.core.screen import Floats, Screen, angle_between
from builders.gaze.detection.motion import Motion, classify
from builders.gaze.detection.sampling import SLACK_MS, Indices, Runs, period_ms, steady_stretches
from builders.gaze.detection.settings import Preset, Steps, Tuning, steps_of
from builders.gaze.detection.trace import Trace, prepare
from builders.gaze.eyes import eye_at
from builders.gaze.quality import TRIAL_SPACING_MS, end_to_end
from builders.recordings.recording import BLINKS, FIXATIONS, SACCADES, VIEWPOINT, Eye, Recording

BLINK_MS = (50, 500)

__all__ = ["Events", "detect_events", "detect_fixations", "run_steps"]

Column = np.ndarray[Any, Any] | pl.Series | Sequence[float | None]
PERIODS_MS = (0.1, 110)
_FASTEST_WEBCAM_MS = 15
_SLOWEST_WEBCAM_MS = 400
"""Samples that lie further apart than this more likely have their times in another unit."""


@dataclass(frozen=True)
class Events:
    """An event runs from its first sample to its last, and lasts one period more."""

    fixations: pl.DataFrame
    saccades: pl.DataFrame
    blinks: pl.DataFrame
    threshold_deg_s: float | None
    """None where it is to come from noise, and there was too much noise or too little gaze."""
    warning: str | None = None
    """Says so if gaze was too noisy or too slowly sampled for events to be found in it."""


def no_events(steps: Steps) -> Events:
    fixations, saccades, blinks = (
        schema.to_frame().drop("eye", "pupil", strict=False)
        for schema in (FIXATIONS, SACCADES, BLINKS)
    )
    return Events(fixations, saccades, blinks, steps.threshold_deg_s)


def _refused(steps: Steps, cause: str) -> Events:
    warning = (
        f"Gaze is {cause} for fixations to be found in it. Take looks from the samples instead, "
        'as a visual-world study does with [looks] source = "samples".'
    )
    return replace(no_events(steps), warning=warning)


def find_events(trace: Trace, steps: Steps) -> Events:
    motion = classify(trace, steps)
    if np.isnan(motion.speed).all():
        return no_events(steps)
    if motion.refusal:
        return _refused(steps, motion.refusal)
    fixations = _merged(trace, Runs.of(motion.is_still), steps)
    fixations = fixations.where(trace.durations(fixations) > steps.min_duration_ms - SLACK_MS)
    blinks = _blinks(trace)
    return Events(
        _table(trace, fixations, x=fixations.means(trace.x), y=fixations.means(trace.y)),
        _saccades(trace, motion, fixations, blinks),
        _table(trace, blinks),
        motion.threshold_deg_s,
    )


def _merged(trace: Trace, still: Runs, steps: Steps) -> Runs:
    x, y = still.means(trace.x), still.means(trace.y)
    before, after = still.last[:-1], still.first[1:]
    between_ms = trace.time_ms[after] - trace.time_ms[before] - trace.period
    apart = _degrees(trace, (x[:-1], y[:-1]), (x[1:], y[1:]), (before + after) // 2)
    return still.joined((between_ms < steps.merge_gap_ms - SLACK_MS) & (apart <= steps.merge_deg))


def _blinks(trace: Trace) -> Runs:
    """Lost samples, for as long as a blink takes, with gaze on both sides."""
    lost = Runs.of(np.isnan(trace.x)).inside(trace.x.size)
    duration = trace.durations(lost)
    recorded_ms = lost.reduce(np.add, trace.is_recorded) * trace.period
    shortest, longest = BLINK_MS
    return lost.where((duration >= shortest) & (duration <= longest) & (recorded_ms > duration / 2))


def _saccades(trace: Trace, motion: Motion, fixations: Runs, blinks: Runs) -> pl.DataFrame:
    """Fast movements outside fixations. As on an EyeLink, one may enclose a blink."""
    size = trace.x.size
    is_blind, in_blink = np.isnan(motion.speed), blinks.flags(size)
    blind = Runs.of(is_blind)
    blind = blind.where(trace.durations(blind) <= BLINK_MS[1])
    around_blink = blind.where(blind.reduce(np.add, in_blink) > 0).flags(size)
    may_move = ~is_blind | around_blink
    if motion.threshold_deg_s is None:
        # One noisy sample says little of where a saccade began, so its fixations say it.
        runs = Runs(fixations.last[:-1] + 1, fixations.first[1:] - 1)
        is_seen = runs.reduce(np.add, ~may_move) == 0
        runs, x, y = runs.where(is_seen), fixations.means(trace.x), fixations.means(trace.y)
        start, end = (x[:-1][is_seen], y[:-1][is_seen]), (x[1:][is_seen], y[1:][is_seen])
    else:
        runs = Runs.of(may_move & ~motion.is_still & ~fixations.flags(size))
        runs = runs.where(runs.reduce(np.fmax, motion.speed) >= motion.threshold_deg_s)
        start, end = ((trace.x[rows], trace.y[rows]) for rows in (runs.first, runs.last))
    return _table(
        trace,
        runs,
        start_x=start[0],
        start_y=start[1],
        end_x=end[0],
        end_y=end[1],
        amplitude_deg=_degrees(trace, start, end, runs.first),
        peak_deg_s=runs.reduce(np.fmax, motion.speed),
    ).with_columns(holds_blink=pl.Series(runs.reduce(np.add, in_blink) > 0))


def _degrees(
    trace: Trace, a: tuple[Floats, Floats], b: tuple[Floats, Floats], seen_at: Indices
) -> Floats:
    return angle_between(trace.sight_lines(*a, seen_at), trace.sight_lines(*b, seen_at))


def _table(trace: Trace, runs: Runs, **columns: Floats) -> pl.DataFrame:
    times = {
        "start_ms": trace.time_ms[runs.first],
        "end_ms": trace.time_ms[runs.last],
        "duration_ms": trace.durations(runs),
    }
    return pl.DataFrame(times | columns, nan_to_null=True)


def detect_fixations(
    time_ms: Column,
    x: Column,
    y: Column,
    screen: Screen,
    preset: Preset = "adaptive",
    **overrides: float | None,
) -> pl.DataFrame:
    """Fixations (start_ms, end_ms, duration_ms, x, y) in samples given in ms and pixels.

    Lost gaze is NaN or null. `overrides` are the fields of `Tuning`, such as `threshold_deg_s`.
    Gaze that is too noisy for `adaptive` gives a warning and no fixations.
    """
    try:
        tuning = Tuning.model_validate(overrides)
    except ValidationError as error:
        problems = [": ".join(map(str, [*each["loc"], each["msg"]])) for each in error.errors()]
        raise InputError(listed("The detector cannot use these settings:", problems)) from None
    events = detect_events(time_ms, x, y, screen, preset, tuning=tuning)
    if events.warning:
        warnings.warn(events.warning, stacklevel=2)
    return events.fixations


def detect_events(
    time_ms: Column,
    x: Column,
    y: Column,
    screen: Screen,
    preset: Preset = "adaptive",
    *,
    viewpoint: Sequence[Column] | None = None,
    tuning: Tuning | None = None,
) -> Events:
    """Fixations, saccades and blinks.

    `viewpoint` is the three `VIEWPOINT` columns. Without it, the screen's distance is used.
    """
    given = {"x": x, "y": y}
    if viewpoint is not None:
        given |= dict(zip(VIEWPOINT, viewpoint, strict=True))
    time = _numbers("time_ms", time_ms)
    columns = {name: _numbers(name, values) for name, values in given.items()}
    _check(time, columns)
    _check_geometry(screen, has_viewpoint=viewpoint is not None)
    is_lost = ~(np.isfinite(columns["x"]) & np.isfinite(columns["y"]))
    columns |= {axis: np.where(is_lost, np.nan, columns[axis]) for axis in "xy"}
    return run_steps(time, columns, screen, steps_of(preset, tuning))


def run_steps(time: Floats, columns: dict[str, Floats], screen: Screen, steps: Steps) -> Events:
    """Detect in checked samples. Where the rate changes, the threshold given is the first."""
    parts = [
        _at_one_rate(time[rows], {name: v[rows] for name, v in columns.items()}, screen, steps)
        for rows in steady_stretches(time)
    ]
    return Events(
        pl.concat(part.fixations for part in parts),
        pl.concat(part.saccades for part in parts),
        pl.concat(part.blinks for part in parts),
        next((part.threshold_deg_s for part in parts if part.threshold_deg_s), None),
        next((part.warning for part in parts if part.warning), None),
    )


def _at_one_rate(time: Floats, columns: dict[str, Floats], screen: Screen, steps: Steps) -> Events:
    period = period_ms(time)
    if period is None or time.size < 3 or np.isnan(columns["x"]).all():
        return no_events(steps)
    if steps.staircase and PERIODS_MS[1] < period <= _SLOWEST_WEBCAM_MS:
        return _refused(steps, f"sampled too slowly ({1000 / period:.2g} Hz)")
    if not PERIODS_MS[0] <= period <= PERIODS_MS[1]:
        raise InputError(
            f"Samples lie {period:.4g} ms apart, which is {1000 / period:.4g} Hz. Fixations are "
            "detected at 10 to 10,000 Hz: check that the times are in ms."
        )
    return find_events(prepare(time, columns, period, screen, steps), steps)


def _numbers(name: str, values: Column) -> Floats:
    try:
        numbers = floats(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
    if numbers.ndim != 1:
        raise InputError(f"{name} must be one column of numbers, not of shape {numbers.shape}.")
    return numbers


def _check_geometry(screen: Screen, *, has_viewpoint: bool) -> None:
    has_size = screen.width_mm or screen.height_mm
    if not (screen.has_degrees or (has_viewpoint and has_size)):
        raise InputError(
            "Fixations are detected in degrees, which need the screen's geometry: "
            "set width_mm, height_mm and distance_mm."
        )


def _check(time: Floats, columns: dict[str, Floats]) -> None:
    for name, values in columns.items():
        if values.size != time.size:
            raise InputError(
                f"{name} has {values.size:,} values and time_ms has {time.size:,}. "
                "Give one of each for every sample."
            )
    if (unknown := np.flatnonzero(~np.isfinite(time))).size:
        raise InputError(f"Sample {unknown[0] + 1:,} has no time. Leave such samples out.")
    if (stuck := np.flatnonzero(time[1:] <= time[:-1])).size:
        row = stuck[0] + 1
        raise InputError(
            f"Times must rise, but sample {row + 1:,} is at {time[row]} ms, after one at "
            f"{time[row - 1]} ms. Sort the samples, and give each time once."
        )


def with_detected_fixations(
    recording: Recording,
    eye: str,
    screen: Screen,
    preset: Preset,
    tuning: Tuning,
    *,
    are_needed: bool,
) -> tuple[Recording, float | None]:
    """Also the velocity threshold that was used. The samples must have `x` and `y`.

    Gaze that is too poor for fixations is an error if they `are_needed`, and otherwise a warning.
    """
    samples, by_trial = recording.samples, recording.trials is not None
    time = end_to_end(samples, "time_ms") if by_trial else samples["time_ms"].to_numpy()
    is_new = np.diff(time, prepend=-np.inf) != 0
    if preset == "adaptive" and not is_new.all() and (period_ms(time) or 0) > _FASTEST_WEBCAM_MS:
        # A browser may log one frame twice. From a faster tracker, a repeated time is a fault.
        samples, time = samples.filter(is_new), time[is_new]
    events = detect_events(
        time,
        samples["x"],
        samples["y"],
        screen,
        preset,
        viewpoint=[samples[name] for name in VIEWPOINT]
        if VIEWPOINT[0] in samples.columns
        else None,
        tuning=tuning,
    )
    if events.warning and are_needed:
        raise InputError(f"{events.warning} Or leave {recording.label} out of the recordings.")
    found = events.fixations.with_columns(pl.col("duration_ms", "x", "y").round(3))
    if by_trial:
        trial = (pl.col("start_ms") / TRIAL_SPACING_MS).round()
        found = found.with_columns(
            pl.col("start_ms", "end_ms") - trial * TRIAL_SPACING_MS,
            trial=trial.cast(pl.UInt32),
            eye=pl.lit(None, Eye),
        )
    else:
        found = found.with_columns(eye=eye_at(found["start_ms"], recording.blocks, eye))
    said = (*recording.warnings, events.warning) if events.warning else recording.warnings
    return replace(recording, fixations=found, warnings=said), events.threshold_deg_s
