"""The synthetic study of the paper's size, which takes minutes to make and so is kept."""

import os
import shutil
import tempfile
from pathlib import Path

from builders.refcoco_gaze import example

KEPT = Path(os.environ.get("GAZEPACK_BENCH_DIR", Path(tempfile.gettempdir()) / "gazepack-bench"))


def paper_sized_study(scratch: Path) -> Path:
    """220 people, 100 trials each, 1000 Hz. Large files are linked to, and small ones copied."""
    if not (KEPT / "paper").exists():
        example(KEPT / "paper", participants=220, trials=100, seed=1)

    def place(source: str, target: str) -> None:
        (os.link if Path(source).suffix in (".asc", ".jpg", ".wav") else shutil.copyfile)(
            source, target
        )

    ignore = shutil.ignore_patterns(".cache", "builds.json")
    return shutil.copytree(KEPT / "paper", scratch / "paper", copy_function=place, ignore=ignore)


def change_a_rule(study: Path) -> None:
    settings = study / "study.toml"
    settings.write_text(
        settings.read_text().replace("min_fixation_ms = 60", "min_fixation_ms = 80")
    )
