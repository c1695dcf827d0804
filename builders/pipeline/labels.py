"""The lab's own name for the person in a recording."""

import re
from itertools import product
from pathlib import Path

import polars as pl

from builders.core.errors import InputError, some
from builders.core.matching import same_name
from builders.pipeline.settings import StudySettings
from builders.pipeline.study import Study

_PEOPLE = {"recording": pl.String, "participant": pl.String}


def participant_label(
    study: Study[StudySettings], path: Path, label: str, variables: pl.DataFrame
) -> str:
    """`label` is the recording's own, and `variables` are its trials'."""
    if (source := study.settings.recordings.participant) is None:
        return label
    if source.pattern:
        found = _by_pattern(study, path, label, source.pattern)
    elif source.variable:
        found = (
            variables.filter(same_name(variables["name"], source.variable))["value"]
            .drop_nulls()
            .to_list()
        )
    else:
        people = study.table(source.table or "", _PEOPLE).select(_PEOPLE)
        rows = [
            people.filter(pl.col("recording").str.to_lowercase() == n.lower())
            for n in (path.name, label)
        ]
        found = rows[0]["participant"].to_list() or rows[1]["participant"].to_list()
    if len({name.casefold() for name in found}) != 1:
        gives = f"several people: {some(sorted(set(found)))}" if found else "nobody"
        raise InputError(
            f"{path} ({label}): [recordings] participant = {source.describe()} gives {gives}."
        )
    return str(found[0])


def _by_pattern(study: Study[StudySettings], path: Path, label: str, pattern: str) -> list[str]:
    folders = path.relative_to(study.root) if path.is_relative_to(study.root) else path
    # The exact case first, or P\d+ would find p1 in exp1.asc before it came to the folder P01.
    for case, text in product((re.NOFLAG, re.IGNORECASE), (label, path.name, folders.as_posix())):
        if match := re.search(pattern, text, case):
            name = match.groupdict().get("participant") or match[min(match.re.groups, 1)]
            return [name] if name else []
    return []
