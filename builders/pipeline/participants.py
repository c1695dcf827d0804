"""Whose each recording is, and whether any was given twice."""

from collections import Counter
from itertools import combinations

import polars as pl

from builders.core.errors import InputError, listed, some, suggestion
from builders.pipeline.history import read_history
from builders.pipeline.labels import participant_label
from builders.pipeline.reading import Session, stacked
from builders.pipeline.settings import StudySettings
from builders.pipeline.study import Study


def participant_labels(study: Study[StudySettings], sessions: list[Session]) -> list[str]:
    """The lab's own name for the person in each session."""
    if study.settings.recordings.participant is None:
        _require_distinct_labels(study, sessions)
    labels, problems = [], []
    for session in sessions:
        try:
            labels.append(
                participant_label(study, session.source, session.label, session.variables)
            )
        except InputError as error:
            problems.append(str(error))
    known = {label.casefold() for label in labels}
    for label in study.settings.fixations.thresholds:
        if not problems and label.casefold() not in known and label not in study.withdrawals:
            problems.append(
                f"[fixations] thresholds: nobody is '{label}'.{suggestion(label, labels)}"
            )
    if problems:
        raise InputError(listed(f"{study.file} does not say whose each recording is:", problems))
    return labels


def without_withdrawn(study: Study[StudySettings], sessions: list[Session]) -> list[Session]:
    if not len(study.withdrawals):
        return sessions
    staying, gone = [], read_history(study.root)["withdrawn_recordings"]
    for session in sessions:
        label = participant_label(study, session.source, session.label, session.variables)
        if label in study.withdrawals:
            study.withdrawn_files.setdefault(study.withdrawals.key.pseudonym(label), set()).update(
                session.files
            )
            study.cache.forget(session.entry, session.files)
            study.withdrawn_recordings.add(session.fingerprint)
        elif session.fingerprint in gone:
            study.cache.forget(session.entry, session.files)
            raise InputError(
                f"{session.source} is the recording of someone who has withdrawn, but now has the label "
                f"'{label}'. Remove it, or withdraw '{label}' too."
            )
        else:
            staying.append(session)
    return staying


def _require_distinct_labels(study: Study[StudySettings], sessions: list[Session]) -> None:
    """Files called gaze.asc in two folders may be one person's or two. A stated label is a person."""
    named = [
        s for s in sessions if s.source.name.startswith(f"{s.label}.") or s.source.name == s.label
    ]
    counts = Counter(label for label, _ in {(s.label.casefold(), s.source) for s in named})
    if clashing := [str(s.source) for s in named if counts[s.label.casefold()] > 1]:
        raise InputError(
            f"{some(clashing)} have the same label, and may or may not be one person. "
            f"Say whose they are with [recordings] participant in {study.file}."
        )


def duplicate_recordings(sessions: list[Session]) -> list[str]:
    """Pairs that share most of their trials' gaze, under whatever name or format."""
    gaze = (
        stacked(sessions, "fixations")
        .sort("trial", "start_ms")
        # Coarse, because formats round positions differently.
        .group_by("recording", "trial")
        .agg(
            gaze=pl.concat_str(
                pl.col("duration_ms").round(), pl.col("x") // 8, separator=" "
            ).str.join(",")
        )
    )
    holders = (
        gaze.join(stacked(sessions, "trials").select("trial", "clock_ms"), on="trial")
        .unique(["recording", "gaze"], keep="none")
        .filter(pl.col("gaze").is_duplicated())
        .sort("recording")
        .group_by("gaze")
        .agg(pl.struct("recording", "clock_ms"))
    )
    shared: Counter[tuple[int, int]] = Counter()
    for _, holding in holders.iter_rows():
        for a, b in combinations(holding, 2):
            if None in (a["clock_ms"], b["clock_ms"]) or abs(a["clock_ms"] - b["clock_ms"]) < 20:
                shared[a["recording"], b["recording"]] += 1
    sizes = Counter(gaze["recording"].to_list())
    pairs = {
        pair for pair, count in shared.items() if count > min(map(sizes.__getitem__, pair)) / 2
    }
    return [
        f"{sessions[a].source} ({sessions[a].label}) and {sessions[b].source} ({sessions[b].label}) "
        "hold the same recording. Leave one out."
        for a, b in sorted(pairs)
    ]
