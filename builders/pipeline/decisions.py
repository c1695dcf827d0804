"""People's decisions about stimuli, applied each time that stimuli are loaded."""

import polars as pl

from builders.curation.rules import Rule
from builders.pipeline.settings import StudySettings
from builders.pipeline.study import Study
from builders.stimuli.review import REVIEW, REVIEW_COLUMNS, REVIEW_FILE, read_review

DROPPED_IN_REVIEW = Rule(
    "review", "A reviewer dropped it", pl.col("decision") == "drop", pl.col("review_reason")
)


def with_review(stimuli: pl.DataFrame, study: Study[StudySettings]) -> pl.DataFrame:
    review = REVIEW.to_frame()
    if study.path(REVIEW_FILE).exists():
        review = read_review(study.table(REVIEW_FILE, REVIEW_COLUMNS), stimuli["stimulus_id"])
    return stimuli.join(review, on="stimulus_id", how="left", maintain_order="left")
