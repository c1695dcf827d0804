"""The one normalisation of an expression, which feeds both the voice and the aligner."""

import re
import unicodedata
from collections.abc import Callable

from builders.speech import numerals

MAX_CHARACTERS = 1000

_APOSTROPHES = dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'")
# Decomposed, a fraction would run into the digit before it.
_FRACTIONS = {sign: f" {sign} " for sign in "¼½¾⅓⅔"}
_BEFORE_DECOMPOSING = str.maketrans(_APOSTROPHES | _FRACTIONS)
_UNDECOMPOSABLE = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "\u2044": "/"}
)
_SIGNS = {"&": "and", "%": "percent", "@": "at", "+": "plus", "=": "equals", "°": "degrees"}

_LETTER = r"[^\W\d_]"
_WORD = re.compile(rf"{_LETTER}+(?:'{_LETTER}+)*")
_NUMBER = r"(?:\d{1,3}(?:,\d{3}){1,3}(?!\d)|\d+)"
_WORD_END = rf"(?!{_LETTER})"

# In order: each rule sees what the earlier ones left.
_SPELLINGS: list[tuple[str, Callable[..., str]]] = [
    (r"(?<![\w/'])w/o(?:ut)?\b", lambda: "without"),
    (r"(?<![\w/'])w/", lambda: "with"),
    (r"(?:(?:\bnumber\s*)?#|\bno\.)\s*(?=\d)", lambda: "number"),
    (r"(?<!\d)([01]?\d|2[0-4]):([0-5]\d)(?!\d)(?:\s*o\W*clock\b)?", numerals.clock_time),
    (rf"([$£€])\s*({_NUMBER})(?:\.(\d\d))?(?!\.?\d)", numerals.money),
    (r"(?<![\d/])(?:(\d+) +)?(1/[234]|2/3|3/4)(?![\d/])", numerals.fraction),
    (rf"({_NUMBER})\.(\d+)", numerals.decimal),
    (rf"({_NUMBER})(?:st|nd|rd|th){_WORD_END}", numerals.ordinal),
    (rf"({_NUMBER})('?s){_WORD_END}", numerals.with_s),
    (f"({_NUMBER})", numerals.cardinal),
    (f"([{''.join(_SIGNS)}])", _SIGNS.__getitem__),
]
# RefCOCO's cleaned sentences have lost the apostrophe, and a voice then says "ock lock".
_OCLOCK = re.compile(r"(?<!\S)o ?clock(?!\S)")


def spoken_words(expression: str) -> list[str]:
    """The words to say: lower case, with numbers and signs spelled out. Typos stay as typed."""
    text = _plain_letters(expression)
    for pattern, say in _SPELLINGS:
        text = _spell_out(pattern, say, text)
    return _OCLOCK.sub("o'clock", " ".join(_WORD.findall(text))).split()


def in_english_letters(words: list[str]) -> bool:
    """Whether an English voice can read the words. It would name other letters, not read them."""
    return all(word.isascii() for word in words)


def why_unspeakable(text: str) -> str | None:
    """The flag for spoken words that neither the voice nor the aligner can take."""
    if not text:
        return "no_words"
    if len(text) > MAX_CHARACTERS:
        return "too_long"
    return None if in_english_letters(text.split()) else "not_english_letters"


def _plain_letters(text: str) -> str:
    text = unicodedata.normalize("NFKD", text.translate(_BEFORE_DECOMPOSING)).casefold()
    accents_and_invisibles = ("Mn", "Cf")
    kept = (c for c in text if unicodedata.category(c) not in accents_and_invisibles)
    return "".join(kept).translate(_UNDECOMPOSABLE | _BEFORE_DECOMPOSING)


def _spell_out(pattern: str, say: Callable[..., str], text: str) -> str:
    return re.sub(pattern, lambda match: f" {say(*match.groups())} ", text)
