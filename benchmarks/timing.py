"""What a benchmark reports, and how it takes a time."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    """Our cost and a peer's or baseline's, for the same work in the same run."""

    what: str
    ours: float
    peer: str
    theirs: float
    unit: str = "s"


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, which is the one least disturbed by other programs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
