"""Bytes to text."""

from pathlib import Path

from charset_normalizer import from_bytes

from builders.core.errors import InputError

# Left to choose among all code pages, the detector turns a lone accent into another letter.
LIKELY_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]


def decode(data: bytes, source: Path, encoding: str | None = None) -> str:
    """Decode a user's file: Unicode or Western Windows text, unless they name the encoding."""
    match = from_bytes(data, cp_isolation=[encoding] if encoding else LIKELY_ENCODINGS).best()
    if match is None:
        raise InputError(
            f"{source} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            "Check that it is the right file, and save it as UTF-8 or name its encoding."
        )
    return str(match)
