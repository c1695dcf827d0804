"""The values that each preset gives to the detector's steps."""

from dataclasses import dataclass, replace
from typing import Literal

from builders.core.errors import InputError
from builders.gaze.detection.settings import Preset, Tuning


@dataclass(frozen=True)
class Steps:
    """`Tuning` describes the fields that it shares. None means: set from the recording's noise."""

    derivative: Literal["ends", "slope"]
    threshold_deg_s: float | None
    window_ms: float | None
    on_even_grid: bool = False
    fill_gap_ms: float = 0
    median_samples: int = 1
    merge_gap_ms: float = 75
    merge_deg: float = 0.5
    min_duration_ms: float = 60
    settle_ms: float = 0
    """A shorter lull belongs to the movement around it, as the eye wobbles after a saccade."""
    noise_deg_s: float = 6
    """A window set from noise is the shortest that brings the median speed down to this."""
    noise_multiple: float = 3
    """A threshold set from noise is this many times the median speed."""


PRESETS: dict[Preset, Steps] = {
    "adaptive": Steps("slope", None, None, fill_gap_ms=25, min_duration_ms=40, settle_ms=20),
    "tobii": Steps("ends", 30, 20, fill_gap_ms=75, median_samples=3),
    "foil": Steps("slope", 20, 40, on_even_grid=True),
}


def steps_of(preset: Preset, tuning: Tuning | None) -> Steps:
    if preset not in PRESETS:
        raise InputError(f"There is no preset '{preset}'. Choose from {', '.join(PRESETS)}.")
    changes = (tuning or Tuning()).model_dump(include=set(Tuning.model_fields), exclude_none=True)
    return replace(PRESETS[preset], **changes)
