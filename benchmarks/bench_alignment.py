"""Aligning synthetic clips, beside plain pocketsphinx with a new decoder for each clip."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from pocketsphinx import Decoder

from benchmarks.timing import Comparison, best_seconds
from builders.speech import sphinx_aligner
from builders.speech.alignment import Clip
from builders.speech.settings import SpeechSettings
from builders.speech.sound import read_sound
from builders.speech.stage import speak_and_align

# Dictionary words only, because plain pocketsphinx refuses any other.
PARTS = (
    ["the red", "small blue", "a striped", "second white", "big dark"],
    ["umbrella", "chair", "bus", "elephant"],
    ["on the left", "behind the woman", "in front"],
)


def run(scratch: Path) -> Iterator[Comparison]:
    texts = {str(number): " ".join(parts) for number, parts in enumerate(product(*PARTS))}
    speak_and_align(texts, scratch, SpeechSettings(), scratch)
    clips = [Clip(scratch / f"{name}.wav", text.split()) for name, text in texts.items()]
    yield Comparison(
        f"Align {len(clips)} synthetic clips, start-up included",
        best_seconds(lambda: _align_together(clips), repeats=2),
        "pocketsphinx, a new decoder for each clip",
        best_seconds(lambda: [_align_plainly(clip) for clip in clips], repeats=2),
    )


def _align_together(clips: list[Clip]) -> None:
    assert all(sphinx_aligner.align(clips))


def _align_plainly(clip: Clip) -> None:
    decoder = Decoder(samprate=16_000, lm=None, bestpath=False, loglevel="FATAL")
    decoder.set_align_text(" ".join(clip.words))
    decoder.start_utt()
    decoder.process_raw(read_sound(clip.audio).at_rate(16_000).samples.tobytes(), full_utt=True)
    decoder.end_utt()
    assert list(decoder.seg())
