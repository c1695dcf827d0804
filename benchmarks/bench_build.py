"""A build of the paper's size, beside the time that the peers take only to read its recordings.

Every time, the peers' too, is the better of two, since a first run may wait for the disk.
"""

import shutil
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.studies import change_a_rule, paper_sized_study, release_samples
from benchmarks.timing import Comparison, Cost, best_seconds, python_cost

_FILES_TIMED, _REPEATS = 4, 2


def run(scratch: Path) -> Iterator[Comparison]:
    study, release = paper_sized_study(scratch), scratch / "release"
    recordings = sorted(study.glob("recordings/*.asc"))
    peer, peer_seconds = _faster_peer(recordings)
    build = ("-m", "builders.refcoco_gaze", "build", study, "--out", release)

    def built_after(change: Callable[[], object]) -> Cost:
        def once() -> Cost:
            change()
            return python_cost(*build)

        return min((once() for _ in range(_REPEATS)), key=lambda cost: cost.seconds)

    def empty_cache() -> None:
        for made in (study / ".cache", release):
            shutil.rmtree(made, ignore_errors=True)

    def bring_someone_new() -> None:
        aside = recordings[-1].rename(scratch / recordings[-1].name)
        python_cost(*build)
        aside.rename(recordings[-1])

    for kind in ("Without samples", "With samples"):
        cold = built_after(empty_cache)
        yield Comparison(f"{kind}, a cold build", cold.seconds, f"{peer}, reading", peer_seconds)
        yield Comparison("Its peak memory, all processes", cold.peak_gb, "the limit", 2, "GB")
        changes = {"nothing changed": lambda: None, "a changed rule": lambda: change_a_rule(study)}
        if kind == "With samples":
            changes["a new participant"] = bring_someone_new
        for what, change in changes.items():
            seconds = built_after(change).seconds
            yield Comparison(f"{kind}, {what}", seconds, "that cold build", cold.seconds)
        release_samples(study)

    withdraw = ("-m", "builders", "withdraw", study)
    seconds = min(
        python_cost(
            *withdraw, path.stem, "--version", f"2.{n}", "--out", scratch / f"2.{n}"
        ).seconds
        for n, path in enumerate(recordings[:_REPEATS])
    )
    yield Comparison("With samples, a withdrawal", seconds, "that cold build", cold.seconds)
    helped = min(python_cost("-m", "builders", "--help").seconds for _ in range(_REPEATS))
    yield Comparison("--help", helped, "the limit", 0.3)


def _faster_peer(files: list[Path]) -> tuple[str, float]:
    """Timed on a few files, and scaled up by size."""
    from mne.io import read_raw_eyelink
    from pymovements.gaze import from_asc

    warnings.simplefilter("ignore")
    timed = files[:_FILES_TIMED]
    scale = sum(f.stat().st_size for f in files) / sum(f.stat().st_size for f in timed)
    readers = {
        "MNE": lambda: [read_raw_eyelink(f, verbose="error") for f in timed],
        "pymovements": lambda: [from_asc(f, events=True) for f in timed],
    }
    seconds = {name: best_seconds(read, _REPEATS) for name, read in readers.items()}
    return min(((name, cost * scale) for name, cost in seconds.items()), key=lambda peer: peer[1])
