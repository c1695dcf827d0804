"""Whose each recording is, and whether any was given twice."""

import re
from collections import Counter
from itertools import combinations

import polars as pl

from builders.core.errors import InputError, listed, some
from builders.pipeline.sessions import Session, stacked
from builders.pipeline.settings import StudySettings
from builders.pipeline.study import Study
from builders.pipeline.variables import Variables

_SETTING = "[recordings] participant"


def participant_labels(
    study: Study[StudySettings], sessions: list[Session], variables: Variables, trials: pl.DataFrame
) -> list[str]:
    """The lab's own name for the person in each session."""
    source = study.settings.recordings.participant
    if source is None:
        _require_distinct_labels(study, sessions)
        return [session.label for session in sessions]
    if source.pattern:
        found = [_by_pattern(study, session, source.pattern) for session in sessions]
    elif source.variable:
        values = trials.select("recording", value=variables.text(source.variable)).drop_nulls()
        found = [set() for _ in sessions]
        for recording, value in values.unique().iter_rows():
            found[recording].add(value)
    else:
        found = _by_table(study, sessions, source.table or "")
    problems = [
        f"{session.name} gets {'several: ' + some(sorted(labels)) if labels else 'none'}."
        for session, labels in zip(sessions, found, strict=True)
        if len(labels) != 1
    ]
    if problems:
        heading = (
            f"{study.file}: {_SETTING} = {source.describe()} must give each recording one person."
        )
        raise InputError(listed(heading, problems))
    return [labels.pop() for labels in found]


def _require_distinct_labels(study: Study[StudySettings], sessions: list[Session]) -> None:
    counts = Counter(session.label.casefold() for session in sessions)
    if clashing := [str(s.source) for s in sessions if counts[s.label.casefold()] > 1]:
        raise InputError(
            f"{some(clashing)} have the same label, and may or may not be one person. "
            f"Say whose they are with {_SETTING} in {study.file}."
        )


def _by_pattern(study: Study[StudySettings], session: Session, pattern: str) -> set[str]:
    path = session.source
    folders = path.relative_to(study.root) if path.is_relative_to(study.root) else path
    for text in (session.label, path.name, folders.as_posix()):
        if match := re.search(pattern, text, re.IGNORECASE):
            label = match.groupdict().get("participant") or match[min(match.re.groups, 1)]
            return {label} if label else set()
    return set()


def _by_table(study: Study[StudySettings], sessions: list[Session], name: str) -> list[set[str]]:
    columns = {"recording": pl.String, "participant": pl.String}
    people: dict[str, set[str]] = {}
    for recording, participant in study.table(name, columns).select(columns).iter_rows():
        people.setdefault(recording.casefold(), set()).add(participant)
    return [
        set(people.get(s.label.casefold()) or people.get(s.source.name.casefold()) or ())
        for s in sessions
    ]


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
        f"{sessions[a].source} and {sessions[b].source} hold the same recording "
        f"({sessions[a].label}). Leave one out of [recordings] files."
        for a, b in sorted(pairs)
    ]
