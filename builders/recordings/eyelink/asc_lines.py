"""The lines of an ASC file that are not samples, by keyword, and the numbers in them."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from builders.core.text import decode
from builders.recordings.eyelink.asc_chunks import read_chunks
from builders.recordings.source import Source

CHUNK_BYTES = 1 << 19  # Small enough to stay in the processor's cache.
MISSING = [".", "NaN", "nan"]
MEND = "Convert the EDF again, or mend that line."

_KEYWORDS = (
    r"^(MSG|[SE]FIX|[SE]SACC|[SE]BLINK|BUTTON|INPUT|START|END|SAMPLES|EVENTS|V?PRESCALER|PUPIL|\*\*)"
    r"(?:\s|$)"
)
_SAMPLES_TO_KEEP = 200


@dataclass(frozen=True)
class Outline:
    """All of a file but its samples, of which just enough is kept to place the blocks."""

    source: Source
    lines: pl.DataFrame
    """`line` (from 1), `text`, and `keyword`, which is null for free text."""
    first_samples: dict[int, bytes]
    """By line, the first few samples of the file."""
    last_samples: dict[int, bytes]
    """By line, the last sample before each START and in each chunk."""

    def having(self, *keywords: str) -> pl.DataFrame:
        column = self.lines["keyword"]
        return self.lines.filter(column.is_in(keywords) if keywords[1:] else column == keywords[0])

    def number(self, line: int, name: str, text: str | bytes) -> float:
        """One field's value. `parse_numbers` does the same for many lines."""
        try:
            if math.isfinite(value := float(text)):
                return value
        except ValueError:
            pass
        shown = text.decode(errors="replace") if isinstance(text, bytes) else text
        raise self.source.error(line, _not_a_number(name, shown))


def read_outline(source: Source, warnings: list[str]) -> Outline:
    texts, numbers = [b""], [np.empty(0, np.int64)]
    first_samples: dict[int, bytes] = {}
    last_samples: dict[int, bytes] = {}
    for chunk in read_chunks(source, CHUNK_BYTES, warnings):
        others, samples = np.flatnonzero(~chunk.is_sample), np.flatnonzero(chunk.is_sample)
        texts.append(chunk.take(~chunk.is_sample))
        numbers.append(others + chunk.first_line)
        if not len(samples):
            continue
        first_samples = first_samples or chunk.by_line(samples[:_SAMPLES_TO_KEEP])
        before_starts = np.searchsorted(samples, chunk.beginning_with(b"ST", others)) - 1
        last_samples |= chunk.by_line(samples[np.append(before_starts, -1)])
    text = decode(b"".join(texts), source.path, source.encoding)
    line_numbers = np.concatenate(numbers)
    lines = pl.Series([text]).str.split("\n").explode().head(-1).str.strip_chars_end()
    if len(lines) != len(line_numbers):
        raise source.error(1, f"ASC files are not written in {source.encoding}. Name another.")
    frame = pl.DataFrame({"line": line_numbers, "text": lines})
    frame = frame.with_columns(keyword=lines.str.extract(_KEYWORDS))
    return Outline(source, frame, first_samples, last_samples)


def parse_numbers(
    lines: pl.DataFrame, fields: Mapping[str, pl.Expr], source: Source, may_lack: Collection[str]
) -> pl.DataFrame:
    """`lines` with each text field added as Float64. Only those in `may_lack` can be a dot."""
    texts = lines.select(**fields)
    columns = []
    for text in texts:
        values = text.cast(pl.Float64, strict=False)
        if values.has_nulls() or not math.isfinite(values.sum()):
            is_absent = ~values.is_finite().fill_null(False)
            is_excused = text.is_in(MISSING).fill_null(False) & (text.name in may_lack)
            for row in (is_absent & ~is_excused).arg_true().head(1):
                raise source.error(lines["line"][row], _not_a_number(text.name, text[row]))
            values = values.fill_nan(None)
        columns.append(values)
    return lines.hstack(columns)


def _not_a_number(name: str, text: str | None) -> str:
    problem = f"is '{text[:40]}', which is not a number" if text else "is missing"
    return f"{name} {problem}. {MEND}"
