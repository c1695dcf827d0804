"""Packs: the fixations that start while one word is the latest to have begun."""

import polars as pl


def assign_packs(fixations: pl.DataFrame, edges: pl.DataFrame) -> pl.DataFrame:
    """Add `pack`: how many of its trial's edges a fixation starts at or after.

    `edges` has a row a trial, with `edges_ms`: each word's onset, then the end of speech. So pack
    0 precedes speech, a pause goes with the word before it, and pack L + 1 follows speech.
    """
    passed = (
        edges.select("trial_id", edge_ms="edges_ms", pack=pl.int_ranges(1, _EDGES + 1))
        .explode("edge_ms", "pack")
        .drop_nulls()
    )
    opening = passed.select("trial_id", edge_ms=float("-inf"), pack=pl.lit(0, pl.Int64)).unique()
    packs = (
        fixations.select("trial_id", "start_ms")
        .with_row_index()
        .sort("start_ms")
        .join_asof(
            pl.concat([opening, passed]).sort("edge_ms", "pack"),
            left_on="start_ms",
            right_on="edge_ms",
            by="trial_id",
            check_sortedness=False,
        )
        .select(pl.col("pack").sort_by("index"))
    )
    return fixations.hstack(packs)


_EDGES = pl.col("edges_ms").list.len()


def pack_table(fixations: pl.DataFrame, edges: pl.DataFrame, lists: list[str]) -> pl.DataFrame:
    """All L + 2 packs of each trial, with their `kind` and their fixations' columns as lists."""
    every_pack = edges.select("trial_id", pack=pl.int_ranges(0, _EDGES + 1)).explode("pack")
    filled = fixations.group_by("trial_id", "pack").agg(lists)
    fixated = pl.col(lists[0]).is_not_null()
    last_fixated = pl.col("pack").filter(fixated).max().over("trial_id")
    return every_pack.join(
        filled, on=["trial_id", "pack"], how="left", maintain_order="left"
    ).with_columns(
        pl.col(lists).fill_null([]),
        kind=pl.when(fixated)
        .then(pl.lit("fixated"))
        .when(pl.col("pack") < last_fixated)
        .then(pl.lit("empty"))
        .otherwise(pl.lit("terminal")),
    )
