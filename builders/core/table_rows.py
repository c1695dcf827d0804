"""A text file or a workbook as rows of cells, from its header row on.

Rows are frames of `line` (the place in the file, from 1) and `cells` (a list of text).
"""

import csv
import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from builders.core.errors import InputError, some, suggestion
from builders.core.text import decode

HEADER_WITHIN_ROWS = 100
MAX_HEADER_CHARS = 1 << 20
MAX_UNPACKED_BYTES = 1 << 30
_SEPARATORS = "\t;,"  # The rarer a mark is inside a column's name, the earlier it comes.
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


class NoHeaderRow(InputError):
    """The file names none of the known columns, so it may be another kind of file."""


def fold(name: str) -> str:
    """A column's name without what people type differently: case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", name).casefold()


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_EXCEL))


def text_rows(data: bytes, path: Path, known: Sequence[str], encoding: str | None) -> pl.DataFrame:
    text = decode(data, path, encoding)
    if "\0" in text:
        raise InputError(
            f"{path} is binary, or UTF-16 with no byte order mark. "
            "Check that it is the right file, and save it as UTF-8 or name its encoding."
        )
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    top = text[:MAX_HEADER_CHARS].split("\n")[:HEADER_WITHIN_ROWS]
    loose = [[cell.strip(' "') for cell in re.split(f"[{_SEPARATORS}]", line)] for line in top]
    if (header := _header_row(loose, known)) is None:
        raise _no_header(path, loose, known)
    body = text[sum(len(line) + 1 for line in top[:header]) :]
    split = _split_quoted if '"' in body else _split_plain
    return split(body, _separator(top[header])).with_columns(pl.col("line") + header)


def workbook_rows(data: bytes, path: Path, known: Sequence[str]) -> pl.DataFrame:
    """The rows of the one sheet that has the most known columns."""
    sheets = _sheets(data, path)
    tops = {
        name: [[cell or "" for cell in row] for row in sheet.head(HEADER_WITHIN_ROWS).rows()]
        for name, sheet in sheets.items()
    }
    best = {name: max((_score(r, known) for r in top), default=0) for name, top in tops.items()}
    names = [name for name, score in best.items() if score == max(best.values())]
    if not names or (header := _header_row(tops[names[0]], known)) is None:
        raise _no_header(path, [row for top in tops.values() for row in top], known)
    if len(names) > 1:
        raise InputError(f"{path} has such a table on several sheets ({some(names)}). Keep one.")
    rows = sheets[names[0]].select(cells=pl.concat_list(pl.all()))
    return rows.with_row_index("line", offset=1).slice(header)


def _score(cells: Sequence[str], known: Sequence[str]) -> float:
    """How many known names a row holds. A lone cell loses a tie, as it may be a title."""
    names = {fold(cell) for cell in cells} - {""}
    found = len(names & set(map(fold, known))) if known else min(len(names), 1)
    return found + 0.5 * (len(names) > 1) if found else 0


def _header_row(rows: Sequence[Sequence[str]], known: Sequence[str]) -> int | None:
    scores = [_score(row, known) for row in rows]
    return scores.index(max(scores)) if any(scores) else None


def _no_header(path: Path, rows: Sequence[Sequence[str]], known: Sequence[str]) -> InputError:
    cells = [cell[:100] for row in rows for cell in row[:100] if cell.strip()]
    if not cells:
        return InputError(f"{path} is empty. It needs a header row that names its columns.")
    close = next((name for name in known if suggestion(name, cells)), None)
    hint = f" For '{close}':{suggestion(close, cells)}" if close else ""
    return NoHeaderRow(
        f"{path} has no header row: none of its first {HEADER_WITHIN_ROWS} rows names any of "
        f"{some(known, 8)}. Name the columns, with commas, semicolons or tabs between them.{hint}"
    )


def _separator(header: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(header[:4096], _SEPARATORS).delimiter
    except csv.Error:  # One column
        return "\t"


def _split_plain(text: str, separator: str) -> pl.DataFrame:
    lines = pl.Series("cells", [text]).str.split("\n").explode()
    return lines.str.split(separator).to_frame().with_row_index("line", offset=1)


def _split_quoted(text: str, separator: str) -> pl.DataFrame:
    """Quotes count only around a whole cell, so that the inch mark in `5" nail` is text."""
    quoted = ' *"(?:[^"]|"")*" *'
    cell_and_end = f"(?:{quoted}|[^{separator}\n]*)[{separator}\n]"
    cells = pl.Series("cells", [text + "\n"]).str.extract_all(cell_and_end).explode().to_frame()
    raw = pl.col("cells").str
    lines_above = raw.count_matches("\n", literal=True).cum_sum()
    line = pl.when(raw.ends_with("\n")).then(lines_above).shift(fill_value=0).forward_fill() + 1
    inside = raw.strip_chars(" ").str.slice(1).str.head(-1).str.replace_all('""', '"', literal=True)
    return (
        cells.select(raw.head(-1), line=line)
        .with_columns(cells=pl.when(raw.contains(f"^{quoted}$")).then(inside).otherwise("cells"))
        .group_by("line", maintain_order=True)
        .agg("cells")
    )


def _sheets(data: bytes, path: Path) -> dict[str, pl.DataFrame]:
    import fastexcel

    try:
        if data.startswith(_ZIP):
            parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
            if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to over 1 GB. Save it as text instead.")
        book = fastexcel.read_excel(data)
        return {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(
            f"{path} is not a workbook that can be read. Save it again as .xlsx or as text."
        ) from error
