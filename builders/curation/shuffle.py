"""A seeded order that no library upgrade, and no other row, can change."""

import hashlib

import polars as pl


def lottery(ids: pl.Series, seed: int, purpose: str) -> pl.Series:
    """A ticket for each id. Sorting by ticket shuffles; each purpose shuffles differently."""
    tickets = [hashlib.sha256(f"{seed}/{purpose}/{id_}".encode()).hexdigest()[:16] for id_ in ids]
    return pl.Series("ticket", tickets, pl.String)
