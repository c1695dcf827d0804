"""Word times from pocketsphinx, with the American English model that it ships."""

import math
import sys
from collections.abc import Iterator, Sequence
from itertools import chain, count

from pocketsphinx import Decoder, Segment

from builders.core.workers import Workers
from builders.speech.alignment import Alignment, Clip, WordTime
from builders.speech.pronunciation import pronounce
from builders.speech.sound import Sound, read_sound
from builders.speech.word_edges import FRAME_MS, Stretch, word_times

_RATE = 16_000
_BATCH = 50
_FILLER_MARKS = ("<", "[", "(")
# The defaults suit recognition: they drop the right path, and give a pause to the next word.
_SEARCH = {"beam": 1e-70, "pbeam": 1e-70, "wbeam": 1e-60, "silprob": 1.0, "wip": 1.0}

# Misfits are per frame, in the decoder's unit of score.
_LOG_OF_UNIT = math.log(1.0001)
_MISFIT_OF_A_PAUSE = 15
_DOUBTFUL_MISFIT = 26


def align(clips: Sequence[Clip]) -> Iterator[Alignment | None]:
    """One result for each clip, in order."""
    batches = [clips[at : at + _BATCH] for at in range(0, len(clips), _BATCH)]
    return chain.from_iterable(Workers().map(_align_batch, batches, is_small=len(batches) < 3))


def _align_batch(clips: Sequence[Clip]) -> list[Alignment | None]:
    """With one decoder, which takes far longer to load than to run."""
    decoder = Decoder(samprate=_RATE, lm=None, bestpath=False, loglevel="FATAL", **_SEARCH)
    for word in sorted({word for clip in clips for word in clip.words}):
        _learn(decoder, word)
    return [_align_clip(decoder, clip) for clip in clips]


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
    part = whole.between(start_ms, end_ms)
    if not part.samples.any() or not all(map(decoder.lookup_word, clip.words)):
        return None
    sound = part.at_rate(_RATE)
    stretches = _decode(decoder, sound, clip.words)
    if not clip.words or [each.word for each in stretches if each.word] != list(clip.words):
        return None
    times = [
        WordTime(word, start_ms + start, start_ms + min(end, part.duration_ms))
        for word, start, end in word_times(stretches, sound)
    ]
    return Alignment(times, _confidence(stretches))


def _decode(decoder: Decoder, sound: Sound, words: Sequence[str]) -> list[Stretch]:
    # The front end would carry its estimate of the noise over from the last clip.
    decoder.reinit_feat()
    # Without the pauses, the first word often swallows the silence before it.
    decoder.set_align_text(" ".join(["<sil>", *words, "<sil>"]))
    decoder.start_utt()
    decoder.process_raw(sound.samples.tobytes(), full_utt=True)
    decoder.end_utt()
    stretches: list[Stretch] = []
    for segment in decoder.seg() or []:
        stretch = _stretch(decoder, segment)
        if stretches and not stretch.word and not stretches[-1].word:
            pause = stretches.pop()
            stretch = pause._replace(end_ms=stretch.end_ms, misfit=pause.misfit + stretch.misfit)
        stretches.append(stretch)
    return stretches


def _stretch(decoder: Decoder, segment: Segment) -> Stretch:
    is_word = not segment.word.startswith(_FILLER_MARKS)
    return Stretch(
        segment.word.partition("(")[0] if is_word else None,
        decoder.lookup_word(segment.word).split()[0] if is_word else "SIL",
        segment.start_frame * FRAME_MS,
        (segment.end_frame + 1) * FRAME_MS,
        -math.log(max(segment.ascore, sys.float_info.min)) / _LOG_OF_UNIT,
    )


def _confidence(stretches: Sequence[Stretch]) -> float:
    """From the misfit per frame of the words. A pause counts only if it hides speech."""
    misfit = word_frames = 0.0
    for each in stretches:
        frames = (each.end_ms - each.start_ms) / FRAME_MS
        if each.word:
            misfit += each.misfit
            word_frames += frames
        else:
            misfit += max(each.misfit - _MISFIT_OF_A_PAUSE * frames, 0)
    return round(1 / (1 + (misfit / word_frames / _DOUBTFUL_MISFIT) ** 4), 3)
