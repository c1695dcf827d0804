"""The files that an experiment loads."""

import polars as pl

from builders.core.sheets import write_sheet
from builders.pipeline.settings import StudySettings
from builders.pipeline.study import Study

FOLDER = "experiment"


def write_experiment(study: Study[StudySettings], lists: pl.DataFrame) -> None:
    """`lists` has `list` (from 1), `trial_index`, `block`, `stimulus_id`, and any other columns."""
    write_sheet(study.root / FOLDER / "lists.csv", lists)
