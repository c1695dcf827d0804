"""Word times from pocketsphinx, with the American English model that it ships."""

from collections.abc import Iterator, Sequence
from itertools import count

from pocketsphinx import Decoder

from builders.speech.alignment import Alignment, Clip, WordTime
from builders.speech.pronunciation import pronounce
from builders.speech.sound import read_sound

_RATE = 16_000
_FRAME_MS = 10.0
_FILLER_MARKS = ("<", "[", "(")


def align(clips: Sequence[Clip]) -> Iterator[Alignment | None]:
    """One result for each clip, from one decoder, which takes far longer to load than to run."""
    decoder = Decoder(samprate=_RATE, lm=None, bestpath=False, loglevel="FATAL")
    for word in sorted({word for clip in clips for word in clip.words}):
        _learn(decoder, word)
    for clip in clips:
        yield _align_clip(decoder, clip)


def _learn(decoder: Decoder, word: str) -> None:
    """Add espeak's reading, to known words too: it says "ft" as letters, not as "feet"."""
    phones = pronounce(word)
    for variant in count(1):
        entry = word if variant == 1 else f"{word}({variant})"
        known = decoder.lookup_word(entry)
        if known == phones or not phones:
            return
        if known is None:
            decoder.add_word(entry, phones, update=False)
            return


def _align_clip(decoder: Decoder, clip: Clip) -> Alignment | None:
    whole = read_sound(clip.audio)
    start_ms, end_ms = clip.span_ms or (0, whole.duration_ms)
    sound = whole.between(start_ms, end_ms)
    if not sound.samples.any() or not all(map(decoder.lookup_word, clip.words)):
        return None
    # The front end would carry its estimate of the noise over from the last clip.
    decoder.reinit_feat()
    # Without the pauses, the first word often swallows the silence before it.
    decoder.set_align_text(" ".join(["<sil>", *clip.words, "<sil>"]))
    decoder.start_utt()
    decoder.process_raw(sound.at_rate(_RATE).samples.tobytes(), full_utt=True)
    decoder.end_utt()
    times = [
        WordTime(
            segment.word.partition("(")[0],
            start_ms + segment.start_frame * _FRAME_MS,
            start_ms + min((segment.end_frame + 1) * _FRAME_MS, sound.duration_ms),
        )
        for segment in decoder.seg() or []
        if not segment.word.startswith(_FILLER_MARKS)
    ]
    return Alignment(times) if [time.word for time in times] == list(clip.words) else None
