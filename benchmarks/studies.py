"""Synthetic studies of the papers' sizes, which take minutes to make and so are kept."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from builders.refcoco_gaze import example

KEPT = Path(os.environ.get("GAZEPACK_BENCH_DIR", Path(tempfile.gettempdir()) / "gazepack-bench"))


def paper_sized_study(scratch: Path) -> Path:
    """220 people, 100 trials each, 1000 Hz."""
    return kept_study(
        "paper", lambda to: example(to, participants=220, trials=100, seed=1), scratch
    )


def kept_study(name: str, make: Callable[[Path], object], scratch: Path) -> Path:
    """A copy with no cache. Large files are linked to, and small ones copied."""
    if not (KEPT / name).exists():
        make(KEPT / name)

    def place(source: str, target: str) -> None:
        (os.link if Path(source).suffix in (".asc", ".tsv", ".jpg", ".wav") else shutil.copyfile)(
            source, target
        )

    ignore = shutil.ignore_patterns(".cache", "builds.json")
    return shutil.copytree(KEPT / name, scratch / name, copy_function=place, ignore=ignore)


def release_samples(study: Path) -> None:
    settings = study / "study.toml"
    settings.write_text(settings.read_text().replace("samples = false", "samples = true"))


def change_a_rule(study: Path) -> None:
    """Each call raises the shortest fixation by 10 ms."""
    settings = study / "study.toml"
    shortest = re.compile(r"(?<=^min_fixation_ms = )\d+", re.MULTILINE)
    settings.write_text(shortest.sub(lambda ms: str(int(ms[0]) + 10), settings.read_text()))
