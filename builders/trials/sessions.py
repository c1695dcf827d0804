"""A study's sessions: from the cache where nothing has changed, and otherwise from workers.

A worker reads one file, cuts it into trials, measures it, and keeps the little that a build needs.
No threshold of a rule is used here, so that a changed rule reads nothing again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from builders.core.errors import InputError
from builders.core.files import require_file, sha256
from builders.core.matching import Ids
from builders.core.progress import track
from builders.gaze.detection.detect import with_detected_fixations
from builders.gaze.eyes import (
    choose_eyes,
    gaze_of,
    of_chosen_eye,
    wanted_eye,
    with_accuracy,
    with_gaze,
    with_voided_validations,
)
from builders.gaze.looks import condensed, sample_spans
from builders.gaze.quality import Signal, is_too_slow_for_fixations
from builders.gaze.shapes import Shape
from builders.recordings.gaze_print import GazePrint, gaze_print
from builders.recordings.marks import find_marks, find_variables
from builders.recordings.read import read_recordings, reading_units
from builders.recordings.recording import SAMPLES, Recording, file_name_alone
from builders.recordings.settings import Flag, Moment, TrialSettings
from builders.recordings.side_table import with_side_messages
from builders.recordings.trials import cut_into_trials
from builders.study.cache import CacheEntry, pack
from builders.study.folder import Study
from builders.study.settings import StudySettings
from builders.trials.frames import SESSION, as_declared
from builders.trials.labels import participant_label

# Below this, starting workers takes longer than the reading.
_SMALL_BYTES = 100_000_000
_SMALL_COUNT = 16
_VOCABULARY_SIZE = 200
_OF_AN_EYE = [name for name in SAMPLES if name != "time_ms"]
_INTEREST_AREA = r"(?i)!V\s+IAREA\s+(.+)"

Unit = tuple[Path, ...]


class Needs(NamedTuple):
    """What a study's own files, and not its settings, ask of the reading."""

    variables: Sequence[str] = ()
    """Columns to keep."""
    rectangles: Sequence[Shape] = ()
    """Every area, if all are known beforehand. Gaze is then kept only as finely as they need."""


NO_NEEDS = Needs()


@dataclass(frozen=True)
class Session:
    """One person's recording at one sitting. `frames.SESSION` declares its tables."""

    source: Path
    place: str
    """That path within the study, if it lies there."""
    files: dict[Path, str]
    """Every file that it was read from, with its hash."""
    entry: CacheEntry
    number: int
    """Its place among the sessions of that entry."""
    label: str
    began: datetime | None
    screen_px: list[int] | None
    tracker: str | None
    vocabulary: list[str]
    """Its commonest messages, to suggest when a marker is not found."""
    warnings: list[str]
    gaze: GazePrint
    trials: pl.DataFrame
    variables: pl.DataFrame
    marks: pl.DataFrame
    fixations: pl.DataFrame
    stretches: pl.DataFrame
    areas: pl.DataFrame

    @property
    def name(self) -> str:
        """For messages to the user, never for a release."""
        file = self.source.name
        return file if file.startswith(self.label) else f"{file} ({self.label})"

    @property
    def fingerprint(self) -> str:
        """The same under any file name or label."""
        return f"{self.files[self.source]}/{self.number}"

    @property
    def origin(self) -> list[object]:
        """All that its tables depend on. The entry's name leaves out any side table."""
        return [self.entry.path.name, self.number, *self.files.values()]

    def samples(self) -> pl.DataFrame:
        return samples_in(self.entry, self.number)

    def gaze_samples(self) -> pl.DataFrame:
        return self.entry.tables([f"{self.number}/gaze"])[0]


def samples_in(entry: CacheEntry, number: int) -> pl.DataFrame:
    (samples,) = entry.tables([f"{number}/samples"])
    samples = samples.match_to_schema(pl.Schema(SESSION["samples"]), missing_columns="insert")
    return samples.with_columns(gaze_of(pl.col("eye")))


def read_all(study: Study, needs: Needs = NO_NEEDS) -> tuple[list[Session], list[str]]:
    """The sessions, and a message for each file that could not be read."""
    options, cache = study.settings.recordings, study.cache
    paths = study.files(options.files, "[recordings] files")
    digests = dict(zip(paths, cache.digests(paths), strict=True))
    units, settings = (
        reading_units(paths, options.encoding),
        [*_reading_settings(study), repr(needs)],
    )
    # A recording's label, and a participant pattern, can depend on where its file lies.
    keys = {
        u: cache.key("sessions", settings, [(study.place(p), digests[p]) for p in u]) for u in units
    }
    found = ((unit, cache.find(keys[unit])) for unit in units)
    entries = {u: entry for u, entry in found if entry and _has_same_side_tables(entry, u, study)}
    problems = []
    for unit, packed in _read(study, [unit for unit in units if unit not in entries], needs):
        if isinstance(packed, InputError):
            problems.append(str(packed))
        elif cache.digests(unit) != [digests[path] for path in unit]:
            problems.append(f"{unit[0]} changed while it was being read. Build again.")
        else:
            entries[unit] = cache.store(keys[unit], packed)
    sessions = [
        _session(entries[unit], number, {path: digests[path] for path in unit}, study)
        for unit in units
        if unit in entries
        for number in range(len(entries[unit].facts))
    ]
    return sessions, problems


def _read(
    study: Study, units: list[Unit], needs: Needs
) -> Iterator[tuple[Unit, bytes | InputError]]:
    size = sum(path.stat().st_size for unit in units for path in unit)
    # A cluster's workers have a working folder of their own.
    reachable = Path.absolute if study.workers.scheduler else Path
    results = study.workers.map(
        partial(_pack_sessions, study=Study(reachable(study.file), study.settings), needs=needs),
        [tuple(map(reachable, unit)) for unit in units],
        is_small=size < _SMALL_BYTES and len(units) < _SMALL_COUNT,
    )
    return zip(units, track(results, "Reading recordings", len(units)), strict=True)


def _side_table(facts: dict[str, Any], unit: Unit, study: Study) -> dict[Path, str]:
    path = _side_table_path(study, unit[facts["source"]], facts["label"])
    return {path: facts["side_table"]} if path else {}


def _has_same_side_tables(entry: CacheEntry, unit: Unit, study: Study) -> bool:
    return all(
        path.is_file() and study.cache.digests([path]) == [digest]
        for facts in entry.facts
        for path, digest in _side_table(facts, unit, study).items()
    )


def _session(entry: CacheEntry, number: int, files: dict[Path, str], study: Study) -> Session:
    facts, unit = entry.facts[number], tuple(files)
    names = [name for name in SESSION if name not in ("samples", "gaze")]
    tables = dict(zip(names, entry.tables(f"{number}/{name}" for name in names), strict=True))
    began = facts["began"] and datetime.fromisoformat(facts["began"])
    source, files = unit[facts["source"]], files | _side_table(facts, unit, study)
    stated = facts["stated"] | tables
    return Session(
        source, study.place(source), files, entry, number, facts["label"], began, **stated
    )


def stacked(sessions: list[Session], table: str) -> pl.DataFrame:
    """One table of all sessions, in which `trial` counts through the whole study."""
    parts: list[pl.DataFrame] = [getattr(session, table) for session in sessions]
    recording = pl.Series(np.repeat(np.arange(len(parts)), [part.height for part in parts]))
    firsts = pl.Series([0, *(s.trials.height for s in sessions)], dtype=pl.UInt32).cum_sum()
    return pl.concat(parts, rechunk=True).with_columns(
        pl.col("trial") + firsts[recording], recording=recording
    )


def is_marked(source: Moment | Flag) -> bool:
    """Whether it is found among a session's marks, and not given by a variable or a delay."""
    return not source.variable and getattr(source, "ms", None) is None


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
        "clock": options.clock or (options.messages.clock if options.messages else "device"),
        "columns": options.columns,
        "psychopy_units": options.psychopy_units,
    }


def _reading_settings(study: Study) -> list[object]:
    """All that this stage depends on besides its files: what its results are cached under."""
    settings = study.settings
    trial, options, person = settings.trial, settings.recordings, settings.recordings.participant
    markers = {name: source for name, source in trial.sources.items() if is_marked(source)}
    used: list[object] = [reading_options(settings), options.eye, options.messages]
    used += [settings.keeps_samples, settings.looks_at_samples, settings.fixations]
    used += [trial.start, trial.end, trial.variables, markers]
    if settings.fixations.thresholds and person:
        used += [person, person.table and study.digests([require_file(study.path(person.table))])]
    return [repr(setting) for setting in used]


def _side_table_path(study: Study, source: Path, label: str) -> Path | None:
    if not (side := study.settings.recordings.messages):
        return None
    name = side.file.replace("{file}", file_name_alone(source)).replace("{label}", label)
    return study.path(name)


def _pack_sessions(paths: Unit, study: Study, needs: Needs) -> bytes | InputError:
    """A cache entry. An error is returned, not raised, so that a build can list every bad file."""
    facts, tables, options = [], {}, reading_options(study.settings)
    options["watch"] = [*options["watch"], *needs.variables]
    try:
        for number, whole in enumerate(read_recordings(paths, **options)):
            side, digest = study.settings.recordings.messages, None
            if side and (path := _side_table_path(study, whole.source, whole.label)):
                digest = sha256(require_file(path))
                whole = with_side_messages(whole, study.table(path, [side.time, side.text]), side)
            whole, own = _tables(whole, study, needs)
            for name, table in own.items():
                table = as_declared(table, SESSION[name])
                if name == "samples":  # An eye that was not tracked is not worth packing.
                    table = table.drop(n for n in _OF_AN_EYE if not table[n].count())
                tables[f"{number}/{name}"] = table
            origin = {"source": paths.index(whole.source), "side_table": digest}
            facts.append(origin | _facts(whole, own["fixations"]))
    except InputError as error:
        return error
    return pack(facts, tables)


def _facts(recording: Recording, fixations: pl.DataFrame) -> dict[str, Any]:
    stated = {name: getattr(recording, name) for name in ("screen_px", "tracker", "warnings")}
    stated |= {"vocabulary": _vocabulary(recording), "gaze": gaze_print(recording, fixations)}
    began = recording.began and recording.began.isoformat()
    return {"label": recording.label, "began": began, "stated": stated}


def _tables(
    whole: Recording, study: Study, needs: Needs
) -> tuple[Recording, dict[str, pl.DataFrame]]:
    """Also the recording as it came, with any warning that detecting its fixations gave."""
    settings, as_read = study.settings, whole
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
    found_at = pl.lit(threshold, pl.Float64).round(2)
    tables = {
        "trials": trials.with_columns(signal.rates(trials.height), threshold_deg_s=found_at),
        "variables": find_variables(recording, settings.trial),
        "marks": find_marks(recording, settings.trial),
        "fixations": fixations.with_columns(signal.precision(fixations, study.screen)),
        "stretches": signal.valid_stretches(),
        "areas": recording.messages.select(
            "trial", pl.col("text").str.extract(_INTEREST_AREA)
        ).drop_nulls(),
    }
    if settings.looks_at_samples:
        gaze = sample_spans(recording.samples.select("trial", "time_ms", "x", "y"))
        tables["gaze"] = condensed(gaze, needs.rectangles) if needs.rectangles else gaze
    if settings.keeps_samples:
        tables["samples"] = recording.samples.select(*SESSION["samples"])
    return replace(as_read, warnings=whole.warnings), tables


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


def _with_fixations(recording: Recording, eye: str, study: Study) -> tuple[Recording, float | None]:
    settings = study.settings.fixations
    if settings.method == "tracker":
        if recording.fixations.is_empty() and recording.samples["x"].is_not_null().any():
            cause = "has samples but no fixations of the tracker's"
        elif eye == "both" and {"left", "right"} <= set(recording.fixations["eye"].unique()):
            cause = "has the tracker's fixations for each eye, not for their average"
        else:
            return recording, None
        if study.settings.looks_at_samples and recording.samples.height:
            return replace(recording, fixations=recording.fixations.clear()), None
        raise InputError(f'{recording.source} {cause}. Set [fixations] method = "adaptive".')
    if recording.samples.is_empty():
        raise InputError(
            f"{recording.source} has no samples to find fixations in. Export them, or set "
            '[fixations] method = "tracker".'
        )
    if is_too_slow_for_fixations(recording.samples):
        return replace(recording, fixations=recording.fixations.clear()), None
    if settings.thresholds:
        trial = study.settings.trial
        variables = find_variables(cut_into_trials(recording, trial).recording, trial)
        person = participant_label(study, recording.source, recording.label, variables)
        own = settings.thresholds.get(Ids(settings.thresholds).find(person) or "")
        settings = settings.model_copy(update={"threshold_deg_s": own or settings.threshold_deg_s})
    assert settings.method != "tracker"
    if recording.detected_by == settings.detector:
        return recording, None
    try:
        return with_detected_fixations(
            recording,
            eye,
            study.screen,
            settings.method,
            settings.tuning,
            are_needed=not study.settings.looks_at_samples,
        )
    except InputError as error:
        raise InputError(f"{recording.source}: {error}") from error


def _vocabulary(recording: Recording) -> list[str]:
    openings = recording.messages["text"].str.extract(r"^(\S+)").drop_nulls().alias("opening")
    commonest = openings.value_counts().sort("count", "opening", descending=[True, False])
    return commonest["opening"].head(_VOCABULARY_SIZE).to_list()
