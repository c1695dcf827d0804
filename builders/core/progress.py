"""Progress bars and notes, both on standard error so that results can be piped."""

import logging
import sys
from collections.abc import Iterable
from typing import TypeVar

log = logging.getLogger("gazepack")

T = TypeVar("T")


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Iterate with a progress bar, if a person is watching."""
    if not sys.stderr.isatty():
        return items
    from rich import console, progress

    return progress.track(
        items, description, total, console=console.Console(stderr=True), transient=True
    )
