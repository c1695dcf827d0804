"""The tables that pass from reading to gathering, and from gathering to a dataset's rules.

A column is there even where nothing measures it, and is then null. Times are in milliseconds, and
positions in screen pixels from the top left.
"""

import polars as pl

from builders.core.user_table import Columns
from builders.gaze.looks import SPANS
from builders.gaze.quality import STRETCHES
from builders.recordings.marks import MARKS, VARIABLES
from builders.recordings.recording import SAMPLES, Eye
from builders.study.settings import StudySettings, variable_column

_OF_A_TRIAL: Columns = {
    "trial": pl.UInt32,  # Its row among the trials. Other tables name a trial by this.
    "clock_ms": pl.Float64,  # Its first sample, by the tracker's clock.
    "recorded_ms": pl.Float64,  # When its recording ends.
    "cut_short": pl.Boolean,  # Its recording never began, or was never closed.
    "eye": Eye,  # The eye whose gaze is used.
    "validation_mean_deg": pl.Float64,  # The mean error of the last validation before it.
    "validation_max_deg": pl.Float64,  # The largest error of that validation.
    "drift_check_deg": pl.Float64,  # The error at the tracker's own drift check.
    "rate_hz": pl.Float64,  # Samples a second, as measured.
    "threshold_deg_s": pl.Float64,  # The speed below which fixations were found in the samples.
}
_OF_A_FIXATION: Columns = {
    "trial": pl.UInt32,  # The trial that it belongs to.
    "start_ms": pl.Float64,  # When it began.
    "end_ms": pl.Float64,  # When it ended.
    "duration_ms": pl.Float64,  # How long it lasted.
    "x": pl.Float64,  # Its distance from the left edge.
    "y": pl.Float64,  # Its distance from the top edge.
    "precision_rms_deg": pl.Float64,  # The RMS distance from one of its samples to the next.
    "precision_sd_deg": pl.Float64,  # The standard deviation of its samples.
}

SESSION: dict[str, Columns] = {
    "trials": _OF_A_TRIAL,
    "variables": VARIABLES,  # Each `name` that a trial sets, with its `value`.
    "marks": MARKS,  # Each time that the message or button of a moment or flag occurs.
    "fixations": _OF_A_FIXATION,
    "stretches": STRETCHES,  # The unbroken runs of gaze.
    "samples": {"trial": pl.UInt32, **SAMPLES, "eye": Eye},  # `eye` is the one that is used.
    "gaze": {**SPANS, "x": pl.Float64, "y": pl.Float64},  # Samples, or runs of them, for looks.
    "areas": {"trial": pl.UInt32, "text": pl.String},  # What follows each `!V IAREA`.
}
"""A `Session`'s tables. Times count from the first sample of their trial."""

IDS: Columns = {
    "trial_id": pl.String,  # Participant, session and trial index.
    "participant_id": pl.String,  # The person's pseudonym.
    "stimulus_id": pl.String,  # Null if the study has no such stimulus.
    "split": pl.String,  # The stimulus's split.
}
DRIFT: Columns = {
    "drift_x": pl.Float64,  # How far right of the fixation cross gaze was at picture onset.
    "drift_y": pl.Float64,  # How far below it.
    "drift_corrected": pl.Boolean,  # That drift is subtracted from the trial's gaze.
}
WHOSE: Columns = {
    "recording_name": pl.String,  # The session's file, for messages. It is never released.
    "label": pl.String,  # The lab's own name for the person. It is never released.
    "participant_id": pl.String,  # The person's pseudonym.
    "session": pl.Int64,  # Its number among the person's, from 1, which never changes.
    "session_order": pl.Int64,  # Its place in time among the person's, from 1.
    "tracker": pl.String,  # The model, if the file states it.
}
TRIALS: Columns = {
    **_OF_A_TRIAL,
    **IDS,
    **WHOSE,
    **DRIFT,
    "recording": pl.Int64,  # Its session's place in `Gathered.sessions`.
    "trial_index": pl.Int64,  # Its place in that session, from 0.
    "origin_ms": pl.Float64,  # Picture onset, from its first sample. Other times count from here.
    "response_ms": pl.Float64,  # The response, if there was one.
    "named_stimulus": pl.String,  # What [trial] stimulus gives, whether or not it is known.
    "stimulus_reason": pl.String,  # Why the stimulus itself is excluded.
    "is_practice": pl.Boolean,  # The stimulus is for practice.
    "practice": pl.Boolean,  # That is so, or [trial] practice is true.
    "aborted": pl.Boolean,  # It was broken off, or cut short before its response.
    "unlogged": pl.Boolean,  # The study has a log, with no row for it.
    "missing_marker": pl.String,  # The first that it lacks of the log, a moment and a stimulus.
    "is_complete": pl.Boolean,  # It is not aborted, and lacks no marker.
    "excluded_by_hand": pl.Boolean,  # A row of exclusions.csv names it.
    "data_loss": pl.Float64,  # The share with no gaze, from picture onset to the response or end.
    "precision_rms_deg": pl.Float64,  # The median over its fixations in that time.
    "precision_sd_deg": pl.Float64,  # The median over its fixations in that time.
    "recording_data_loss": pl.Float64,  # The same share, over its whole session.
    "recording_precision_rms_deg": pl.Float64,  # The same median, over its whole session.
    "recording_precision_sd_deg": pl.Float64,  # The same median, over its whole session.
    "recording_rate_hz": pl.Float64,  # The median rate of its session's trials.
    "participant_data_loss": pl.Float64,  # The mean of the person's complete trials, less practice.
    "drift_deg": pl.Float64,  # The length of `drift_x` and `drift_y`, as an angle.
    "any_drift_deg": pl.Float64,  # That, or else `drift_check_deg`.
    "validation_flagged": pl.Boolean,  # The validation is worse than [rules] lets pass unflagged.
}
"""What `Gathered.trials` has in every study. `trial_columns` adds a study's own."""

FIXATIONS: Columns = {
    **_OF_A_FIXATION,
    **IDS,
    **DRIFT,
    "fixation_index": pl.Int64,  # Its place in its trial, from 0.
    "original_x": pl.Float64,  # `x` before any correction for drift.
    "original_y": pl.Float64,  # `y` before any correction for drift.
    "off_screen": pl.Boolean,  # It lies beyond the screen's edges.
}
"""`Gathered.fixations`. Times count from picture onset."""


def trial_columns(settings: StudySettings) -> Columns:
    """`TRIALS`, with a time for each moment, a boolean for each flag and text for each variable."""
    moments = {f"{name}_ms": pl.Float64 for name in settings.trial.moments}
    flags = dict.fromkeys(settings.trial.flags, pl.Boolean)
    variables = {variable_column(name): pl.String for name in settings.release.variables}
    return {**TRIALS, **moments, **flags, **variables}


def as_declared(table: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """The table in the declared order. A missing, extra or mistyped column is a `SchemaError`."""
    return table.match_to_schema(pl.Schema(columns), integer_cast="upcast", float_cast="upcast")
