"""Splits that keep each picture whole and each category in proportion."""

from collections import Counter
from collections.abc import Mapping

import polars as pl

from builders.curation.shuffle import lottery


def balanced_split(
    groups: pl.Series, categories: pl.Series, shares: Mapping[str, float], seed: int
) -> pl.Series:
    """A split for each row. Rows of one group stay together.

    Groups are dealt largest first, each to the split that is furthest short of its share of the
    group's categories, and on a tie, of all rows.
    """
    rows = pl.DataFrame({"group": groups, "category": categories})
    members = rows.group_by("group").agg("category")
    members = members.with_columns(lottery(members["group"], seed, "split")).sort(
        pl.col("category").list.len(), "ticket", descending=[True, False]
    )
    weight = {split: share / sum(shares.values()) for split, share in shares.items()}
    owed: dict[str, Counter[str]] = {split: Counter() for split in shares}
    chosen = {}
    for group, held, _ in members.iter_rows():
        for split in shares:
            owed[split].update(
                {name: count * weight[split] for name, count in Counter(held).items()}
            )
        chosen[group] = max(
            shares,
            key=lambda split: (round(sum(owed[split][c] for c in held), 6), owed[split].total()),
        )
        owed[chosen[group]].subtract(held)
    return pl.Series("split", [chosen[group] for group in groups], pl.String)


def in_several_splits(rows: pl.DataFrame, identity: str) -> list[str]:
    """The values of a column that occur in more than one split."""
    known = rows.select(identity, "split").drop_nulls().unique()
    return sorted(known.filter(pl.col(identity).is_duplicated())[identity].unique())
