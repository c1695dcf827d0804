"""Likely typos: words that the default aligner's dictionary lacks."""

from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from string import ascii_lowercase

_LONGEST_WORD = 30


def likely_typos(words: Iterable[str]) -> dict[str, str | None]:
    """Each unknown word with the nearest common one: common in the study first, then in English."""
    from pocketsphinx import NGramModel, get_model_path

    lines = Path(get_model_path("en-us/cmudict-en-us.dict")).read_text("utf-8").splitlines()
    dictionary = {line.partition(" ")[0] for line in lines}
    counts = Counter(words)
    unknown = [word for word in counts if dictionary.isdisjoint({word, word.removesuffix("'s")})]
    if not unknown:
        return {}
    english = NGramModel.readfile(get_model_path("en-us/en-us.lm.bin"))
    in_study = sorted(counts.keys() & dictionary)

    def nearest(word: str) -> str | None:
        if len(word) > _LONGEST_WORD:
            return None
        near = sorted(_one_slip_from(word) & dictionary) or get_close_matches(
            word, in_study, 1, 0.7
        )
        return max(near, key=lambda each: (counts[each], english.prob([each])), default=None)

    return {word: nearest(word) for word in unknown}


def _one_slip_from(word: str) -> set[str]:
    slips = set()
    for cut in range(len(word) + 1):
        head, tail = word[:cut], word[cut:]
        slips |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        slips |= {head + letter + rest for letter in ascii_lowercase for rest in (tail, tail[1:])}
    return slips
