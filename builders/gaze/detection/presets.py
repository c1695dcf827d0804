"""The values that each preset gives to the detector's steps."""

from dataclasses import dataclass, replace
from typing import Literal

from builders.core.errors import InputError
from builders.gaze.detection.settings import Preset, Tuning


@dataclass(frozen=True)
class Adaptation:
    """How thresholds follow noise, which is the median speed."""

    noise_multiple: float = 3
    floor_deg_s: float = 10
    """What a threshold comes to with no noise at all."""
    local_ms: float = 300
    """The stretch around a sample whose noise can raise its threshold."""
    sharp_noise_deg_s: float = 10
    """A movement is timed with the shortest window whose noise is no more than this."""
    lull_ms: float = 10
    """A shorter lull is part of a movement: the eye turning round as it wobbles to rest."""
    tail_ms: float = 3
    """The wobble dies away under the threshold for about this long."""


@dataclass(frozen=True)
class Steps:
    """`Tuning` describes the fields that it shares."""

    derivative: Literal["ends", "slope"]
    window_ms: float
    threshold_deg_s: float | None = None
    adaptation: Adaptation | None = None
    on_even_grid: bool = False
    fill_gap_ms: float = 0
    median_samples: int = 1
    merge_gap_ms: float = 75
    merge_deg: float = 0.5
    min_duration_ms: float = 60


PRESETS: dict[Preset, Steps] = {
    "adaptive": Steps("slope", 40, adaptation=Adaptation(), fill_gap_ms=40, min_duration_ms=40),
    "tobii": Steps("ends", window_ms=20, threshold_deg_s=30, fill_gap_ms=75, median_samples=3),
    "foil": Steps("slope", window_ms=40, threshold_deg_s=20, on_even_grid=True),
}


def steps_of(preset: Preset, tuning: Tuning | None) -> Steps:
    if preset not in PRESETS:
        raise InputError(f"There is no preset '{preset}'. Choose from {', '.join(PRESETS)}.")
    changes = (tuning or Tuning()).model_dump(include=set(Tuning.model_fields), exclude_none=True)
    return replace(PRESETS[preset], **changes)
