"""From speeds to tables of fixations, saccades and blinks."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from builders.core.screen import Floats, angle_between
from builders.gaze.detection.motion import Motion, classify
from builders.gaze.detection.presets import Steps
from builders.gaze.detection.runs import Indices, Runs
from builders.gaze.detection.sampling import SLACK_MS
from builders.gaze.detection.trace import Trace
from builders.recordings.recording import BLINKS, FIXATIONS, SACCADES

BLINK_MS = (50, 500)


@dataclass(frozen=True)
class Events:
    """An event runs from its first sample to its last, and lasts one period more."""

    fixations: pl.DataFrame
    saccades: pl.DataFrame
    blinks: pl.DataFrame
    threshold_deg_s: float | None
    """None where it is to come from noise and no speed could be measured."""


def no_events(steps: Steps) -> Events:
    fixations, saccades, blinks = (
        schema.to_frame().drop("eye", "pupil", strict=False)
        for schema in (FIXATIONS, SACCADES, BLINKS)
    )
    return Events(fixations, saccades, blinks, steps.threshold_deg_s)


def find_events(trace: Trace, steps: Steps) -> Events:
    motion = classify(trace, steps)
    if np.isnan(motion.speed).all():
        return no_events(steps)
    fixations = _merged(trace, Runs.of(motion.is_still), steps)
    fixations = fixations.where(trace.durations(fixations) > steps.min_duration_ms - SLACK_MS)
    blinks = _blinks(trace)
    return Events(
        _table(trace, fixations, x=fixations.means(trace.x), y=fixations.means(trace.y)),
        _saccades(trace, motion, fixations, blinks),
        _table(trace, blinks),
        float(motion.threshold_deg_s),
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
    runs = Runs.of((~is_blind | around_blink) & ~motion.is_still & ~fixations.flags(size))
    peaks = runs.reduce(np.fmax, motion.speed)
    is_fast = peaks >= motion.threshold_deg_s
    runs, peaks = runs.where(is_fast), peaks[is_fast]
    start, end = ((trace.x[rows], trace.y[rows]) for rows in (runs.first, runs.last))
    return _table(
        trace,
        runs,
        start_x=start[0],
        start_y=start[1],
        end_x=end[0],
        end_y=end[1],
        amplitude_deg=_degrees(trace, start, end, runs.first),
        peak_deg_s=peaks,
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
