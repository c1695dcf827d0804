"""What every aligner takes and gives. No result depends on the other clips in a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

DOUBTFUL_BELOW = 0.5
"""Audio with a lower confidence probably does not say its words."""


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


@dataclass(frozen=True)
class Alignment:
    """A time for every word of a clip. Never for only some of them."""

    times: list[WordTime]
    confidence: float | None = None
    """How well the audio fits the words, from 0 to 1. None if the aligner does not say."""
