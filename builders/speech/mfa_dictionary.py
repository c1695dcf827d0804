"""A dictionary of only the words needed. MFA takes a minute to load a whole one."""

import re
from collections.abc import Set
from pathlib import Path

from builders.core.errors import InputError, some
from builders.core.progress import log
from builders.core.text import decode
from builders.speech.pronunciation import pronounce

_SPOKEN_NOISE = "spn"


def cut_dictionary(file: Path, words: Set[str]) -> str:
    """Every word gets an entry, so that MFA neither splits nor renames any."""
    rows = [line.split() for line in decode(file.read_bytes(), file).splitlines()]
    entries = [(re.sub(r"\(\d+\)$", "", row[0]).lower(), row[1:]) for row in rows if row[1:]]
    if not entries:
        raise InputError(f"{file} is not a dictionary. Each line needs a word and its phones.")
    phone_set = {phone for _, phones in entries for phone in phones}
    kept = [(word, phones) for word, phones in entries if word in words]
    unknown = sorted(words - {word for word, _ in kept})
    guesses = {word: _guess(word, phone_set) for word in unknown}
    if unread := [word for word, phones in guesses.items() if not phones]:
        log.warning("%s lacks %s. MFA times such words only roughly.", file.name, some(unread))
    kept += [(word, phones or [_SPOKEN_NOISE]) for word, phones in guesses.items()]
    return "".join(f"{word}\t{' '.join(phones)}\n" for word, phones in kept)


def _guess(word: str, phone_set: Set[str]) -> list[str]:
    """Nothing unless the set is ARPAbet. Where it marks stress, the first vowel gets it."""
    phones: list[str] = []
    for phone in pronounce(word).split():
        stresses = "012" if any(each.endswith("1") for each in phones) else "102"
        spellings = [phone, *(phone + stress for stress in stresses)]
        if not (known := [each for each in spellings if each in phone_set]):
            return []
        phones.append(known[0])
    return phones
