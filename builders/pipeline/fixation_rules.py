"""The rules for fixations that every dataset has. Rows need their trial's `response_ms`."""

import polars as pl

from builders.curation.rules import Rule

_START = pl.col("start_ms")

UNPLACED = Rule(
    "unplaced",
    "It has no position, or its trial no picture onset",
    pl.any_horizontal(pl.col("start_ms", "x", "y").is_null()),
)
BEFORE_ONSET = Rule("before_onset", "It began before the picture appeared", _START < 0, _START)
AFTER_RESPONSE = Rule(
    "after_response", "It began after the response", _START > pl.col("response_ms"), _START
)
TRIAL_EXCLUDED = Rule(
    "trial_excluded",
    "Its trial is excluded",
    pl.col("trial_reason").is_not_null(),
    pl.col("trial_reason"),
)


def with_trial(fixations: pl.DataFrame, trials: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Add these columns of each fixation's trial. Its `reason` comes as `trial_reason`."""
    facts = trials.select("trial_id", *columns).rename({"reason": "trial_reason"}, strict=False)
    return fixations.join(facts, on="trial_id", how="left", maintain_order="left")
