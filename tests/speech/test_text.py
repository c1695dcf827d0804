import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builders.speech.text import spoken_words

CASES = {
    "  Guy on LEFT,\tsmiling!! ": "guy on left smiling",
    "2nd from the left": "second from the left",
    "21ST or 100th": "twenty first or one hundredth",
    "boat4th": "boat fourth",
    "5the": "five the",
    "guy w/ hat w/o glasses": "guy with hat without glasses",
    "W/orange w/out bow/arrow": "with orange without bow arrow",
    "the letter w": "the letter w",
    "black&white": "black and white",
    "#5, number #6, No. 7": "number five number six number seven",
    "3:00 or 3:00 o'clock": "three o'clock or three o'clock",
    "9:05 to 12:45pm": "nine oh five to twelve forty five pm",
    "9 o\u2019clock 9oclock 9 o clock": "nine o'clock nine o'clock nine o'clock",
    "50% off": "fifty percent off",
    "$1 or $2.50": "one dollar or two dollars fifty",
    "1/2 eaten, 1½ left": "one half eaten one and one half left",
    "2.75": "two point seven five",
    "945": "nine hundred forty five",
    "12,000": "twelve thousand",
    "1,2,3": "one two three",
    "007": "zero zero seven",
    "200999": "two zero zero nine nine nine",
    "50s car, 6s, 23's arm": "fifties car sixes twenty three's arm",
    "t-shirt": "t shirt",
    "'man's' girls' hats": "man's girls hats",
    "Café PIÑATA smørrebrød": "cafe pinata smorrebrod",
    "um\u00adbrella": "umbrella",
    "blk girafe": "blk girafe",
    "[[h@loU]] <sil>": "h at lou sil",
    "red 猫": "red 猫",
    "?! ...": "",
}


@pytest.mark.parametrize(("typed", "said"), CASES.items())
def test_spelling(typed, said):
    assert spoken_words(typed) == said.split()


PIECES = [*"0123456789 wo/#:.,'-$%&s½é", "nd", "th", "clock", "no", "number"]


@settings(max_examples=300)
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_spoken_words_are_final(typed):
    words = spoken_words(typed)
    assert spoken_words(" ".join(words)) == words
    assert not any(letter.isdecimal() for word in words for letter in word)


def test_a_number_too_long_to_name_is_read_as_digits():
    assert spoken_words("1" * 5000 + "th") == ["one"] * 5000


def test_text_and_settings_load_no_heavy_library():
    script = "import sys, builders.speech.text, builders.speech.settings; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "polars", "piper", "num2words", "pocketsphinx"} & set(loaded)
