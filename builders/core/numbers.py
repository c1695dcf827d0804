"""Text to numbers, whichever decimal mark the user's spreadsheet wrote, and columns to arrays."""

from typing import NamedTuple

import numpy as np
import polars as pl

from builders.core.screen import Floats

# The last is how older Windows programs, such as E-Prime, print a failed measurement.
_MISSING = r"(?i)^(|\.|na|n/a|nan|-?1[.,]#(inf|ind|qnan)0*)$"
_COMMA_DECIMAL = r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"
_MAY_BE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


class Numbers(NamedTuple):
    """`values` is Float64, null where missing or bad. `is_bad` tells those two apart."""

    values: pl.Series
    is_bad: pl.Series


def to_numbers(text: pl.Series, *, beside: pl.DataFrame | None = None) -> Numbers:
    """Read a column of text. A value such as 1,234 is bad unless the table settles the mark.

    1.234 is a decimal, unless its column or the text columns `beside` it write decimal commas.
    """
    if text.dtype == pl.Float64:
        if text.is_finite().all():
            return Numbers(text, pl.repeat(False, len(text), eager=True))
        is_infinite = text.is_infinite().fill_null(False)
        return Numbers(text.fill_nan(None).set(is_infinite, None), is_infinite)
    text = text.cast(pl.String).str.strip_chars()
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        values = text.str.replace_many([",", "\u2212"], [".", "-"]).cast(pl.Float64, strict=False)
    is_good = (values.is_finite() & ~_is_ambiguous(text, beside)).fill_null(False)
    is_bad = ~is_good & text.is_not_null()
    if is_bad.any():
        is_bad &= ~text.str.contains(_MISSING).fill_null(True)
    return Numbers(values.set(~is_good, None), is_bad)


def why_not_a_number(text: str) -> str:
    """The end of a sentence about a value that `to_numbers` found bad."""
    if pl.Series([text.strip()]).str.contains(_MAY_BE_THOUSANDS).item():
        whole, decimal = text.replace(",", "").replace(".", ""), f"{text.strip()}0"
        return f"'{text}', which may be thousands or a decimal. Write {whole} or {decimal}."
    return f"'{text}', which is not a number. Write digits only, with no unit or thousands mark."


def _is_ambiguous(text: pl.Series, beside: pl.DataFrame | None) -> pl.Series:
    doubtful = text.str.contains(_MAY_BE_THOUSANDS)
    if not doubtful.any():
        return doubtful
    has_comma = text.str.contains(",", literal=True)
    shows_point = (text.str.contains(r"\d\.\d") & ~doubtful).any()
    if shows_decimal_comma(text):
        return doubtful if shows_point else doubtful & ~has_comma
    # As in 940, 1.658, 712: whole numbers that stop short of a thousand, and no other decimals.
    if (
        not shows_point
        and text.str.contains(r"^[1-9]\d{1,2}$").any()
        and not text.str.contains(r"^\d{4,}$").any()
    ):
        return doubtful
    others = () if beside is None else beside.select(pl.col(pl.String))
    if not shows_point and any(map(shows_decimal_comma, others)):
        return doubtful & ~has_comma
    return doubtful & has_comma


def shows_decimal_comma(text: pl.Series) -> bool:
    """Whether some value has a comma that cannot be a thousands mark."""
    return bool((text.str.contains(_COMMA_DECIMAL) & ~text.str.contains(_MAY_BE_THOUSANDS)).any())


def floats(values: object) -> Floats:
    """With NaN for null. Polars' own conversion of a column with nulls takes eight times as long."""
    if isinstance(values, pl.Series) and values.dtype == pl.Float64:
        values = values.fill_null(np.nan).rechunk().to_numpy()
    return np.asarray(values, np.float64)
