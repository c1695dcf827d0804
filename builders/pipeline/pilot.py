"""`check`: what is missing or suspect in the recordings so far. It writes nothing."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from builders.curation.rules import KEPT
from builders.pipeline.cache import open_cache
from builders.pipeline.dataset import Dataset, Stimuli
from builders.pipeline.gather import CannotBuild, gather
from builders.pipeline.study import Study


@dataclass(frozen=True)
class Checkup:
    problems: list[str]
    """Each would stop a build."""
    notes: list[str]
    """Suspect, or excluded, without stopping one."""
    outcomes: dict[str, int]
    """How many trials are kept, and how many are excluded for each reason."""
    quota: pl.DataFrame
    """For each stimulus: `planned` people, `kept` trials, and how many it is `short`."""

    @property
    def ok(self) -> bool:
        return not self.problems


def check_study(dataset: Dataset[Any], study: Study[Any], stimuli: Stimuli) -> Checkup:
    study.files(study.settings.recordings.files, "[recordings] files")
    notes: list[str] = []
    trials = pl.DataFrame(schema={"stimulus_id": pl.String, "reason": pl.String})
    with open_cache(study.root, "read") as cache:
        study = replace(study, cache=cache)
        try:
            gathered = gather(study, stimuli.table)
            notes += gathered.notes
            verdict = dataset.judge(study, stimuli, gathered)
        except CannotBuild as error:
            problems = error.problems
        else:
            problems = [*gathered.problems, *verdict.problems, *gathered.doubts(verdict)]
            trials, notes = verdict.trials, [*notes, *verdict.notes]
    kept = trials.filter(KEPT).group_by("stimulus_id").len("kept")
    quota = (
        dataset.plan(study, stimuli)
        .quota.join(kept, on="stimulus_id", how="left")
        .with_columns(pl.col("planned", "kept").fill_null(0).cast(pl.Int64))
        .with_columns(short=(pl.col("planned") - pl.col("kept")).clip(0))
        .sort(-pl.col("short"), "stimulus_id")
    )
    outcomes = (
        trials["reason"]
        .fill_null("kept")
        .value_counts()
        .sort("count", "reason", descending=[True, False])
    )
    return Checkup(problems, notes, dict(outcomes.rows()), quota)
