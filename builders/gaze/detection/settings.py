"""The detector's presets, and what a study may change in them."""

from typing import Literal

from pydantic import Field, field_validator

from builders.core.settings import Section

Preset = Literal["adaptive", "tobii", "foil"]

LONG_GAP_MS = 150
"""No setting lets an event reach across this much time without samples."""


class Tuning(Section):
    """Changes to a preset. A key left out keeps the preset's own value."""

    threshold_deg_s: float | None = Field(None, gt=0)
    """Gaze slower than this, in degrees a second, is still."""
    fill_gap_ms: float | None = Field(None, ge=0, le=LONG_GAP_MS)
    """Lost gaze is interpolated between good samples less than this far apart; 0 for never."""
    median_samples: int | None = Field(None, ge=1, le=51)
    """Positions pass through a running median of this odd number of samples; 1 for none."""
    window_ms: float | None = Field(None, gt=0, le=LONG_GAP_MS)
    """The time over which speed is measured."""
    merge_gap_ms: float | None = Field(None, ge=0, le=LONG_GAP_MS)
    """Fixations may merge when less than this lies between them; 0 for never."""
    merge_deg: float | None = Field(None, ge=0)
    """Fixations may merge when they lie at most this many degrees apart."""
    min_duration_ms: float | None = Field(None, ge=0)
    """Shorter fixations are discarded, after merging."""

    @field_validator("median_samples")
    @classmethod
    def _must_be_odd(cls, samples: int | None) -> int | None:
        if samples is not None and samples % 2 == 0:
            raise ValueError(f"must be an odd number, such as {samples + 1}")
        return samples
