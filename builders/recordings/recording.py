"""One session of one person, in the same shape whichever vendor wrote it."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

Eye = pl.Enum(["left", "right", "both"])

_F: pl.DataType = pl.Float64()
_EVENT: dict[str, pl.DataType] = {"eye": Eye, "start_ms": _F, "end_ms": _F, "duration_ms": _F}

SAMPLES = pl.Schema(
    {"time_ms": _F}
    | {f"{eye}_{part}": _F for eye in ("left", "right") for part in ("x", "y", "pupil")}
)
FIXATIONS = pl.Schema(_EVENT | {"x": _F, "y": _F, "pupil": _F})
SACCADES = pl.Schema(
    _EVENT
    | dict.fromkeys(["start_x", "start_y", "end_x", "end_y", "amplitude_deg", "peak_deg_s"], _F)
    | {"holds_blink": pl.Boolean()}
)
BLINKS = pl.Schema(_EVENT)
MESSAGES = pl.Schema({"time_ms": _F, "text": pl.String, "logged_ms": _F, "raw_text": pl.String})
BUTTONS = pl.Schema({"time_ms": _F, "button": pl.Int64, "pressed": pl.Boolean})
CALIBRATIONS = pl.Schema(
    {"time_ms": _F, "eye": Eye, "pattern": pl.String(), "grade": pl.String()}
    | {"mean_error_deg": _F, "max_error_deg": _F}
)
DRIFT_CHECKS = pl.Schema(
    {"time_ms": _F, "eye": Eye}
    | dict.fromkeys(["target_x", "target_y", "offset_deg", "offset_x", "offset_y"], _F)
)
BLOCKS = pl.Schema(
    {"start_ms": _F, "end_ms": _F, "eye": Eye, "rate_hz": _F, "is_closed": pl.Boolean}
)


@dataclass(frozen=True)
class Recording:
    """Times are in ms on the file's own clock, positions in screen pixels, and lost is null."""

    source: Path
    label: str
    """The session label that the file states, or else its name without extensions."""
    format: str
    samples: pl.DataFrame = field(default_factory=SAMPLES.to_frame)
    fixations: pl.DataFrame = field(default_factory=FIXATIONS.to_frame)
    """The tracker's own. The eye is null where a report does not name it."""
    saccades: pl.DataFrame = field(default_factory=SACCADES.to_frame)
    blinks: pl.DataFrame = field(default_factory=BLINKS.to_frame)
    messages: pl.DataFrame = field(default_factory=MESSAGES.to_frame)
    """In the order logged. A leading offset is taken out of `text` and applied to `time_ms`."""
    buttons: pl.DataFrame = field(default_factory=BUTTONS.to_frame)
    calibrations: pl.DataFrame = field(default_factory=CALIBRATIONS.to_frame)
    """A row for each validation of each eye."""
    drift_checks: pl.DataFrame = field(default_factory=DRIFT_CHECKS.to_frame)
    blocks: pl.DataFrame = field(default_factory=BLOCKS.to_frame)
    """Stretches of recording, from START to END. The clock runs on between them.

    One with no END ends with its last sample or event. Eye and rate are null if not known.
    """
    trials: pl.DataFrame | None = None
    """Set where the file itself is laid out by trial, as a report is.

    It has `trial` (UInt32, from 0) and a text column for each variable. Every table with rows
    then has that `trial` column too, and its times count from the trial's first sample.
    """
    screen_px: tuple[int, int] | None = None
    """Width and height, if the file logs them."""
    tracker: str | None = None
    warnings: tuple[str, ...] = ()
    """What was incomplete or left unread."""
