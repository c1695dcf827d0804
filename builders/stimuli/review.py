"""People's decisions about stimuli, kept in a sheet in the study."""

import polars as pl

from builders.core.errors import suggestion
from builders.core.sheets import unguarded
from builders.core.user_table import UserTable

REVIEW_FILE = "review.csv"
REVIEW_COLUMNS = ("stimulus_id", "decision", "reason")
REVIEW = pl.Schema(dict.fromkeys(["stimulus_id", "decision", "review_reason"], pl.String))


def read_review(table: UserTable, stimulus_ids: pl.Series) -> pl.DataFrame:
    """`stimulus_id`, `decision` (keep, drop or null) and `review_reason`."""
    table.require("decision")
    rows = table.select(
        {"stimulus_id": pl.String}, {"decision": pl.String, "reason": pl.String}
    ).select(unguarded(pl.all()))
    known = {id_.lower(): id_ for id_ in stimulus_ids}
    seen = set()
    for at, (id_, decision, _) in enumerate(rows.iter_rows()):
        if id_.lower() not in known:
            raise table.error(at, f"there is no stimulus '{id_}'.{suggestion(id_, known.values())}")
        if id_.lower() in seen:
            raise table.error(at, f"'{id_}' is there twice. Keep one row.")
        if decision and decision.lower() not in ("keep", "drop"):
            raise table.error(at, f"decision is '{decision}'. Write keep or drop, or nothing.")
        seen.add(id_.lower())
    return rows.select(
        pl.col("stimulus_id").str.to_lowercase().replace_strict(known, return_dtype=pl.String),
        pl.col("decision").str.to_lowercase(),
        review_reason="reason",
    )
