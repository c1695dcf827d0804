"""Pieces of an ASC file, with the sample lines told from the rest in bulk."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from builders.recordings.source import MAX_LINE_BYTES, Source

Mask = NDArray[np.bool_]

# Further lines of a message, which may begin with a digit as a sample does.
_MESSAGE_GOES_ON = re.compile(rb"(?:(?![\d.]+(?: +[-\d.]+){3})\d[^\t\n]*\n)+")
# Lines that show by their end that nothing we read from them was cut off.
_WHOLE = re.compile(
    rb"\d.*\t[.A-Z]{3}|END\s+[\d.]+\s|MSG.*TRIAL_RESULT\s+\S|INPUT|S(FIX|SACC|BLINK)|\s*$|.*\r$"
)


@dataclass(frozen=True)
class Chunk:
    """Whole lines. Line i is `data[edges[i] : edges[i + 1]]`, and `first_line + i` in the file."""

    data: bytes
    edges: NDArray[np.intp]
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


def read_chunks(source: Source, size: int, warnings: list[str]) -> Iterator[Chunk]:
    first_line = 1
    for data in source.chunks(size):
        data = data.removeprefix(codecs.BOM_UTF8)
        if not data.endswith(b"\n"):
            data = _settle_last_line(data, first_line, source, warnings)
        octets = np.frombuffer(data, np.uint8)
        edges = np.concatenate([[0], np.flatnonzero(octets == ord("\n")) + 1])
        if np.diff(edges).max(initial=0) > MAX_LINE_BYTES:
            raise source.line_too_long()
        yield Chunk(data, edges, _find_samples(data, edges, octets[edges[:-1]]), first_line)
        first_line += len(edges) - 1


def _find_samples(data: bytes, edges: NDArray[np.intp], initials: NDArray[np.uint8]) -> Mask:
    is_sample = (initials >= ord("0")) & (initials <= ord("9"))
    may_be_message = ~is_sample & (initials != ord("S")) & (initials != ord("E"))
    for index in np.flatnonzero(is_sample & np.append(True, may_be_message)[:-1]).tolist():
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
