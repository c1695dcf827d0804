"""A recording with its fixations found afresh from its samples."""

from dataclasses import replace

import polars as pl

from builders.core.screen import Screen
from builders.gaze.detection.detect import detect_events
from builders.gaze.detection.settings import Preset, Tuning
from builders.gaze.eyes import eye_at
from builders.gaze.quality import TRIAL_SPACING_MS, end_to_end
from builders.recordings.recording import VIEWPOINT, Eye, Recording


def with_detected_fixations(
    recording: Recording, eye: str, screen: Screen, preset: Preset, tuning: Tuning
) -> tuple[Recording, float | None]:
    """Also the velocity threshold that was used. The samples must have `x` and `y`."""
    samples, by_trial = recording.samples, recording.trials is not None
    events = detect_events(
        end_to_end(samples, "time_ms") if by_trial else samples["time_ms"],
        samples["x"],
        samples["y"],
        screen,
        preset,
        viewpoint=[samples[name] for name in VIEWPOINT]
        if VIEWPOINT[0] in samples.columns
        else None,
        tuning=tuning,
    )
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
    return replace(recording, fixations=found), events.threshold_deg_s
