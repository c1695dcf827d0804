"""Bytes to text."""

import math
from pathlib import Path

from charset_normalizer import from_bytes

from builders.core.errors import InputError

# In order of trust. Left to choose among all code pages by how natural the text looks, the
# detector turns a lone accent into another letter and short UTF-8 into Chinese.
LIKELY_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode(data: bytes, source: Path, encoding: str | None = None) -> str:
    """Decode a user's file: Unicode or Western Windows text, unless they name the encoding."""
    try:
        return data.decode(encoding or _likeliest(data)).removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(
            f"{source}: '{encoding}' is not an encoding. Use a name such as utf-8 or cp1251."
        ) from error
    except UnicodeError as error:
        raise InputError(
            f"{source} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Check that it is the right file, and save it as UTF-8 or name its encoding."
        ) from error


def _likeliest(data: bytes) -> str:
    matches = from_bytes(
        data, steps=1, cp_isolation=LIKELY_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    return min((match.encoding for match in matches), key=LIKELY_ENCODINGS.index, default="utf_8")
