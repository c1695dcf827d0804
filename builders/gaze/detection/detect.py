"""The detector's entry points: check the samples, then run a preset's steps on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from builders.core.errors import InputError, listed
from builders.core.screen import Floats, Screen
from builders.gaze.detection.events import Events, find_events, no_events
from builders.gaze.detection.presets import Steps, steps_of
from builders.gaze.detection.sampling import period_ms, steady_stretches
from builders.gaze.detection.settings import Preset, Tuning
from builders.gaze.detection.trace import prepare
from builders.recordings.recording import VIEWPOINT

__all__ = ["Events", "detect_events", "detect_fixations", "run_steps"]

Column = np.ndarray[Any, Any] | pl.Series | Sequence[float | None]
PERIODS_MS = (0.1, 110)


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
    """
    try:
        tuning = Tuning.model_validate(overrides)
    except ValidationError as error:
        problems = [": ".join(map(str, [*each["loc"], each["msg"]])) for each in error.errors()]
        raise InputError(listed("The detector cannot use these settings:", problems)) from None
    return detect_events(time_ms, x, y, screen, preset, tuning=tuning).fixations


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
    )


def _at_one_rate(time: Floats, columns: dict[str, Floats], screen: Screen, steps: Steps) -> Events:
    period = period_ms(time)
    if period is None or time.size < 3 or np.isnan(columns["x"]).all():
        return no_events(steps)
    if not PERIODS_MS[0] <= period <= PERIODS_MS[1]:
        raise InputError(
            f"Samples lie {period:.4g} ms apart, which is {1000 / period:.4g} Hz. Fixations are "
            "detected at 10 to 10,000 Hz: check that the times are in ms."
        )
    return find_events(prepare(time, columns, period, screen, steps), steps)


def _numbers(name: str, values: Column) -> Floats:
    try:
        numbers = np.asarray(values, np.float64)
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
