"""Word times for audio whose text is known."""

from pathlib import Path

import polars as pl

from builders.core.errors import InputError
from builders.speech import sphinx_aligner
from builders.speech.alignment import Aligner, Clip
from builders.speech.settings import AlignerName
from builders.speech.text import in_english_letters, spoken_words

ALIGNERS: dict[AlignerName, Aligner] = {"pocketsphinx": sphinx_aligner.align}
WORD_TIMES = pl.Schema({"word": pl.String, "start_ms": pl.Float64, "end_ms": pl.Float64})


def align_words(audio_path: str | Path, text: str) -> pl.DataFrame:
    """A row for each of the text's spoken words: word, start_ms, end_ms from the audio's start."""
    words = spoken_words(text)
    if not words or not in_english_letters(words):
        raise InputError(f"The text for {audio_path} must be English words, not {text!r}.")
    [alignment] = sphinx_aligner.align([Clip(Path(audio_path), words)])
    if alignment is None:
        raise InputError(
            f"{audio_path} could not be aligned with '{' '.join(words)}'. "
            "Check that the audio says these words, all of them and in this order."
        )
    return pl.DataFrame(alignment.times, WORD_TIMES, orient="row")
