"""Numbers as an American speaker says them. Each function takes the digits as they were typed."""

_LONGEST_PLAIN_NUMBER = 4
_CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
_FRACTIONS = {
    "1/2": "one half",
    "1/3": "one third",
    "2/3": "two thirds",
    "1/4": "one quarter",
    "3/4": "three quarters",
}


def cardinal(digits: str) -> str:
    """Codes, such as 007 or a long number with no commas, are read digit by digit."""
    is_code = digits[0] == "0" or (digits.isdecimal() and len(digits) > _LONGEST_PLAIN_NUMBER)
    return _digit_by_digit(digits) if is_code else _in_words(digits)


def ordinal(digits: str) -> str:
    too_long = len(digits) > len("999,999,999,999")
    return _digit_by_digit(digits) if too_long else _in_words(digits, "ordinal")


def decimal(whole: str, places: str) -> str:
    return f"{cardinal(whole)} point {_digit_by_digit(places)}"


def fraction(whole: str | None, part: str) -> str:
    return f"{cardinal(whole)} and {_FRACTIONS[part]}" if whole else _FRACTIONS[part]


def with_s(digits: str, ending: str) -> str:
    """A plural ("50s") or a possessive ("23's")."""
    number = cardinal(digits)
    if ending == "s" and number.endswith("y"):
        return f"{number[:-1]}ies"
    return f"{number}es" if ending == "s" and number.endswith("x") else number + ending


def clock_time(hour: str, minutes: str) -> str:
    if int(minutes) == 0:
        return f"{_in_words(hour)} o'clock"
    return f"{_in_words(hour)} {'oh ' if int(minutes) < 10 else ''}{_in_words(minutes)}"


def money(sign: str, whole: str, cents: str | None) -> str:
    amount = cardinal(whole)
    unit = _CURRENCIES[sign] + ("" if amount == "one" else "s")
    return f"{amount} {unit} {_in_words(cents) if cents and int(cents) else ''}"


def _digit_by_digit(digits: str) -> str:
    return " ".join(_in_words(digit) for digit in digits.replace(",", ""))


def _in_words(digits: str, form: str = "cardinal") -> str:
    from num2words import num2words

    british: str = num2words(int(digits.replace(",", "")), to=form)
    return british.replace(" and ", " ").replace("-", " ").replace(",", "")
