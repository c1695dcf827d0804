"""Tables written for people to open in a spreadsheet."""

from pathlib import Path

import polars as pl

from builders.core.files import write_atomically

# A spreadsheet runs a cell that starts with one of these; an apostrophe keeps it text.
_NEEDS_GUARD = r"^('*[=+\-@\t\r])"


def write_sheet(path: Path, table: pl.DataFrame) -> None:
    write_atomically(path, sheet_bytes(table))


def sheet_bytes(table: pl.DataFrame) -> bytes:
    guarded = table.with_columns(pl.col(pl.String).str.replace(_NEEDS_GUARD, "'$1"))
    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    return guarded.write_csv(include_bom=True).encode()


def unguarded(cells: pl.Expr) -> pl.Expr:
    """Text as it was before `write_sheet` guarded it."""
    return cells.str.replace(r"^'('*[=+\-@\t\r])", "$1")
