"""What every aligner takes and gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


@dataclass(frozen=True)
class Clip:
    """An audio file and the words in it, as `spoken_words` gives them."""

    audio: Path
    words: Sequence[str]
    span_ms: tuple[float, float] | None = None
    """The part that holds the words, if not the whole. Times still count from the file's start."""


class WordTime(NamedTuple):
    word: str
    start_ms: float
    end_ms: float


Alignment = list[WordTime] | None
"""A time for every word of a clip, or None. Never for only some of them."""

Aligner = Callable[[Sequence[Clip]], Iterator[Alignment]]
"""One result for each clip, in order. No result depends on the other clips."""
