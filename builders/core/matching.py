"""Names and values as people type them."""

import polars as pl

from builders.core.numbers import to_numbers
from builders.core.table_rows import fold


def same_name(names: pl.Series, wanted: str) -> pl.Series:
    """In any letter case, spacing or underscores."""
    spellings = [name for name in names.unique().drop_nulls() if fold(name) == fold(wanted)]
    return names.is_in(spellings)


def same_value(values: pl.Series, wanted: str) -> pl.Series:
    """True, TRUE and true are the same, and so are 1, 1.0 and 1,00. Null stays null."""
    same_text = values.str.to_lowercase() == wanted.strip().lower()
    if (number := to_numbers(pl.Series([wanted])).values[0]) is None:
        return same_text
    return same_text | to_numbers(values).values.eq_missing(float(number))
