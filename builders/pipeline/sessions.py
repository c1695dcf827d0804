"""One file's work: read it, cut it into trials, and keep what the build needs.

No threshold of a rule is used here, and what comes out is small.
"""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from builders.core.errors import InputError
from builders.core.files import sha256
from builders.gaze.eyes import choose_eyes, validations_in_force
from builders.pipeline.settings import StudySettings
from builders.recordings.marks import find_marks, find_variables
from builders.recordings.read import read_recordings
from builders.recordings.recording import Recording
from builders.recordings.trials import cut_into_trials

_VOCABULARY_SIZE = 200


@dataclass(frozen=True)
class Session:
    """Tables have `trial`, and times from that trial's first sample."""

    source: Path
    sha256: str
    label: str
    screen_px: tuple[int, int] | None
    tracker: str | None
    vocabulary: list[str]
    """Its commonest messages, to suggest when a marker is not found."""
    warnings: tuple[str, ...]
    trials: pl.DataFrame
    variables: pl.DataFrame
    marks: pl.DataFrame
    fixations: pl.DataFrame

    @property
    def name(self) -> str:
        """For messages to the user, never for a release."""
        file = self.source.name
        return file if file.startswith(self.label) else f"{file} ({self.label})"


def read_sessions(path: Path, settings: StudySettings) -> list[Session] | InputError:
    """An error is returned, not raised, so that one build can list every unreadable file."""
    options = settings.recordings
    try:
        recordings = read_recordings(
            path,
            settings.screen.geometry,
            samples=False,
            encoding=options.encoding,
            message_offsets=options.message_offsets,
            trial_key=options.trial_key,
        )
        digest = sha256(path)
        return [_session(recording, digest, settings) for recording in recordings]
    except InputError as error:
        return error


def _session(whole: Recording, digest: str, settings: StudySettings) -> Session:
    cut = cut_into_trials(whole, settings.trial)
    recording = cut.recording
    eyes = choose_eyes(recording, settings.recordings.eye)
    fixations = recording.fixations.join(eyes, on=["trial", "eye"], nulls_equal=True, how="semi")
    openings = whole.messages["text"].str.extract(r"^(\S+)").drop_nulls().alias("opening")
    commonest = openings.value_counts().sort("count", "opening", descending=[True, False])
    return Session(
        recording.source,
        digest,
        recording.label,
        recording.screen_px,
        recording.tracker,
        commonest["opening"].head(_VOCABULARY_SIZE).to_list(),
        recording.warnings,
        cut.timing.join(validations_in_force(recording, eyes), on="trial", maintain_order="left"),
        find_variables(recording, settings.trial),
        find_marks(recording, settings.trial),
        fixations.select("trial", "start_ms", "end_ms", "duration_ms", "x", "y"),
    )


def stacked(sessions: list[Session], table: str) -> pl.DataFrame:
    """One table of all sessions, in which `trial` counts through the whole study."""
    parts, first = [], 0
    for number, session in enumerate(sessions):
        part: pl.DataFrame = getattr(session, table)
        parts.append(part.lazy().with_columns(pl.col("trial") + first, recording=pl.lit(number)))
        first += session.trials.height
    return pl.concat(parts).collect()
