"""One file's work: read it, cut it into trials, measure it, and keep what the build needs.

No threshold of a rule is used here, and what comes out is small.
"""

import uuid
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from builders.core.errors import InputError
from builders.core.files import sha256
from builders.core.user_table import read_table
from builders.gaze.eyes import (
    choose_eyes,
    of_chosen_eye,
    wanted_eye,
    with_accuracy,
    with_gaze,
    with_voided_validations,
)
from builders.gaze.quality import Signal
from builders.gaze.redetect import with_detected_fixations
from builders.pipeline.labels import participant_label
from builders.pipeline.settings import StudySettings
from builders.pipeline.study import Study
from builders.recordings.marks import find_marks, find_variables
from builders.recordings.read import read_recordings
from builders.recordings.recording import SAMPLES, Recording, file_name_alone
from builders.recordings.settings import TrialSettings
from builders.recordings.side_table import with_side_messages
from builders.recordings.trials import cut_into_trials

_VOCABULARY_SIZE = 200


@dataclass(frozen=True)
class Session:
    """Tables have `trial`, and times from that trial's first sample."""

    source: Path
    files: dict[Path, str]
    """Every file that it was read from, with its hash."""
    label: str
    screen_px: tuple[int, int] | None
    tracker: str | None
    began: datetime | None
    vocabulary: list[str]
    """Its commonest messages, to suggest when a marker is not found."""
    warnings: tuple[str, ...]
    trials: pl.DataFrame
    variables: pl.DataFrame
    marks: pl.DataFrame
    fixations: pl.DataFrame
    stretches: pl.DataFrame
    """Where there was gaze."""
    samples_file: Path | None

    @property
    def name(self) -> str:
        """For messages to the user, never for a release."""
        file = self.source.name
        return file if file.startswith(self.label) else f"{file} ({self.label})"


def reading_options(settings: StudySettings) -> dict[str, Any]:
    """The study's settings, as `read_recordings` takes them."""
    options = settings.recordings
    return {
        "screen": settings.screen.geometry,
        "encoding": options.encoding,
        "message_offsets": options.message_offsets,
        "trial_key": options.trial_key,
        "watch": settings.columns_used,
        "time_unit": options.time_unit,
        "clock": options.messages.clock if options.messages else "device",
        "columns": options.columns,
    }


def read_sessions(
    paths: tuple[Path, ...], study: Study[StudySettings], scratch: Path
) -> list[Session] | InputError:
    """An error is returned, not raised, so that one build can list every unreadable file."""
    try:
        recordings = read_recordings(paths, **reading_options(study.settings))
        files = {path: sha256(path) for path in paths}
        return [_session(recording, files, study, scratch) for recording in recordings]
    except InputError as error:
        return error


def _session(
    whole: Recording, files: dict[Path, str], study: Study[StudySettings], scratch: Path
) -> Session:
    settings = study.settings
    if side := settings.recordings.messages:
        name = side.file.replace("{file}", file_name_alone(whole.source))
        path = study.path(name.replace("{label}", whole.label))
        table = read_table(path, [side.time, side.text], encoding=settings.recordings.encoding)
        whole, files = with_side_messages(whole, table, side), files | {path: sha256(path)}
    _require_cuttable(whole, settings)
    whole = with_voided_validations(whole)
    eye = wanted_eye(whole, settings.recordings.eye)
    whole, threshold = _with_fixations(replace(whole, samples=with_gaze(whole, eye)), eye, study)
    cut = cut_into_trials(whole, settings.trial)
    recording, signal = cut.recording, Signal(cut.recording.samples)
    eyes = choose_eyes(recording, eye)
    fixations = of_chosen_eye(recording.fixations, eyes).select(
        "trial", "start_ms", "end_ms", "duration_ms", "x", "y"
    )
    trials = cut.timing.join(with_accuracy(eyes, recording), on="trial", maintain_order="left")
    samples_file = None
    if settings.keeps_samples:
        samples_file = scratch / f"{uuid.uuid4().hex}.arrow"
        recording.samples.select("trial", *SAMPLES, "x", "y").write_ipc(
            samples_file, compression="lz4"
        )
    return Session(
        recording.source,
        files,
        recording.label,
        recording.screen_px,
        recording.tracker,
        recording.began,
        _vocabulary(whole),
        recording.warnings,
        trials.with_columns(
            signal.rates(trials.height), threshold_deg_s=pl.lit(threshold, pl.Float64).round(2)
        ),
        find_variables(recording, settings.trial),
        find_marks(recording, settings.trial),
        fixations.with_columns(signal.precision(fixations, study.screen)),
        signal.valid_stretches(),
        samples_file,
    )


def _require_cuttable(recording: Recording, settings: StudySettings) -> None:
    if recording.trials is None:
        if not recording.samples["time_ms"].is_sorted():
            raise InputError(
                f"{recording.source}: its sample times run backwards. {' '.join(recording.warnings)} "
                "Give each session its own file."
            )
    elif settings.trial.end or settings.trial.start != TrialSettings().start:
        raise InputError(
            f"{recording.source} is a report, which has its own trials. Remove [trial] start and "
            "end; [recordings] trial_key names the columns that tell its trials apart."
        )


def _with_fixations(
    recording: Recording, eye: str, study: Study[StudySettings]
) -> tuple[Recording, float | None]:
    settings = study.settings.fixations
    if settings.method == "tracker":
        if recording.fixations.is_empty() and recording.samples["x"].is_not_null().any():
            cause = "has samples but no fixations of the tracker's"
        elif eye == "both" and {"left", "right"} <= set(recording.fixations["eye"].unique()):
            cause = "has the tracker's fixations for each eye, not for their average"
        else:
            return recording, None
        raise InputError(f'{recording.source} {cause}. Set [fixations] method = "adaptive".')
    if recording.samples.is_empty():
        raise InputError(
            f"{recording.source} has no samples to find fixations in. Export them, or set "
            '[fixations] method = "tracker".'
        )
    if settings.thresholds:
        variables = find_variables(
            cut_into_trials(recording, study.settings.trial).recording, study.settings.trial
        )
        person = participant_label(study, recording.source, recording.label, variables).casefold()
        own = {label.casefold(): value for label, value in settings.thresholds.items()}
        settings = settings.model_copy(
            update={"threshold_deg_s": own.get(person, settings.threshold_deg_s)}
        )
    assert settings.method != "tracker"
    try:
        return with_detected_fixations(
            recording, eye, study.screen, settings.method, settings.tuning
        )
    except InputError as error:
        raise InputError(f"{recording.source}: {error}") from error


def _vocabulary(recording: Recording) -> list[str]:
    openings = recording.messages["text"].str.extract(r"^(\S+)").drop_nulls().alias("opening")
    commonest = openings.value_counts().sort("count", "opening", descending=[True, False])
    return commonest["opening"].head(_VOCABULARY_SIZE).to_list()


def stacked(sessions: list[Session], table: str) -> pl.DataFrame:
    """One table of all sessions, in which `trial` counts through the whole study."""
    parts: list[pl.DataFrame] = [getattr(session, table) for session in sessions]
    recording = pl.Series(np.repeat(np.arange(len(parts)), [part.height for part in parts]))
    firsts = pl.Series(
        [0, *(session.trials.height for session in sessions)], dtype=pl.UInt32
    ).cum_sum()
    return pl.concat(parts, rechunk=True).with_columns(
        pl.col("trial") + firsts[recording], recording=recording
    )
