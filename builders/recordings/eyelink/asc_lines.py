"""The lines of an ASC file: samples told from the rest in bulk, and the rest by keyword."""

import codecs
import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from builders.core.table_rows import MAX_LINE_BYTES
from builders.core.text import decode
from builders.core.workers import ahead
from builders.recordings.source import Source

Mask = NDArray[np.bool_]

# Further lines of a message, which may begin with a digit as a sample does.
_MESSAGE_GOES_ON = re.compile(rb"(?:(?![\d.]+(?: +[-\d.]+){3})\d[^\t\n]*\n)+")
# Lines that show by their end that nothing we read from them was cut off.
_WHOLE = re.compile(
    rb"\d.*\t[.A-Z]{3}|END\s+[\d.]+\s|MSG.*TRIAL_RESULT\s+\S|INPUT|S(FIX|SACC|BLINK)|\s*$|.*\r$"
)

CHUNK_BYTES = 1 << 22
MISSING = [".", "NaN", "nan"]
MEND = "Convert the EDF again, or mend that line."

_KEYWORDS = pl.Enum(
    [
        *("MSG", "BUTTON", "INPUT", "SFIX", "EFIX", "SSACC", "ESACC", "SBLINK", "EBLINK"),
        *("**", "START", "END", "SAMPLES", "EVENTS", "PRESCALER", "VPRESCALER", "PUPIL"),
    ]
)
_TIME_BYTES = 12  # A sample's first tab comes within these.
_SAMPLES_TO_KEEP = 200


@dataclass(frozen=True)
class Chunk:
    """Whole lines. Line i is `data[edges[i] : edges[i + 1]]`, and `first_line + i` in the file."""

    data: bytes
    edges: NDArray[np.int32]
    is_sample: Mask
    first_line: int

    def by_line(self, indices: NDArray[np.intp]) -> dict[int, bytes]:
        """A few lines, under their numbers in the file."""
        data, edges = self.data, self.edges
        return {self.first_line + i: data[edges[i] : edges[i + 1]] for i in indices.tolist()}

    def beginning_with(self, prefix: bytes, among: NDArray[np.intp]) -> NDArray[np.intp]:
        octets = np.frombuffer(self.data, np.uint8)
        for place, letter in enumerate(prefix):
            among = among[octets[self.edges[among] + place] == letter]
        return among

    def take(self, chosen: Mask) -> bytes:
        """The chosen lines, copied a run at a time."""
        changes = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
        view, cuts = memoryview(self.data), self.edges[changes].tolist()
        return b"".join([view[a:b] for a, b in zip(cuts[::2], cuts[1::2], strict=True)])


def _pieces(source: Source) -> Iterator[bytes]:
    return (data.removeprefix(codecs.BOM_UTF8) for data in source.chunks(CHUNK_BYTES))


def _read_chunks(source: Source, warnings: list[str]) -> Iterator[Chunk]:
    first_line = 1
    for data in _pieces(source):
        if not data.endswith(b"\n"):
            data = _settle_last_line(data, first_line, source, warnings)
        edges = np.append(0, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1)
        if np.diff(edges).max(initial=0) > MAX_LINE_BYTES:
            raise source.line_too_long()
        yield Chunk(data, edges.astype(np.int32), _find_samples(data, edges), first_line)
        first_line += len(edges) - 1


def _find_samples(data: bytes, edges: NDArray[np.intp]) -> Mask:
    octets = np.frombuffer(data, np.uint8)
    initials = octets[edges[:-1]]
    is_sample = (initials >= ord("0")) & (initials <= ord("9"))
    may_be_message = ~is_sample & (initials != ord("S")) & (initials != ord("E"))
    following = np.flatnonzero(is_sample & np.append(True, may_be_message)[:-1])
    starts, ends = edges[following, None], edges[following + 1, None]
    openings = octets[np.minimum(starts + np.arange(_TIME_BYTES), ends - 1)]
    for index in following[(openings != ord("\t")).all(axis=1)].tolist():
        if text := _MESSAGE_GOES_ON.match(data, edges[index]):
            is_sample[index : index + text[0].count(b"\n")] = False
    return is_sample


def _settle_last_line(data: bytes, first_line: int, source: Source, warnings: list[str]) -> bytes:
    """Drop a line with no line end unless it is plainly whole: 1234 cut to 12 is a number too."""
    start = data.rfind(b"\n") + 1
    line = first_line + data.count(b"\n")
    if len(data) - start > MAX_LINE_BYTES:
        raise source.line_too_long()
    if b"\r" in data[start:].rstrip():
        raise source.error(line, "lines end in a bare carriage return. Save it with LF or CRLF.")
    if _WHOLE.match(data, start):
        return data + b"\n"
    warnings.append(f"The last line ({line}) may be cut short, and was left unread.")
    return data[:start]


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
    emptied: list[Chunk]
    """If samples are wanted, the chunks without their data, so that lines are found only once."""

    def chunks(self) -> Iterator[Chunk]:
        """The file once more, as far as it went when it was outlined."""
        pieces = _pieces(self.source)
        for chunk in self.emptied:
            data = next(pieces, b"")
            if len(data) + 1 < chunk.edges[-1]:  # The last line may have had no end.
                raise self.source.error(
                    chunk.first_line, "it changed while it was read. Try again."
                )
            yield replace(chunk, data=data)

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
    emptied = []
    for chunk in ahead(_read_chunks(source, warnings)):
        if source.samples:
            emptied.append(replace(chunk, data=b""))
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
    frame = frame.with_columns(keyword=lines.str.extract(r"^\S+", 0).cast(_KEYWORDS, strict=False))
    return Outline(source, frame, first_samples, last_samples, emptied)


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
