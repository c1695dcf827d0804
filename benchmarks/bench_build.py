"""A whole build from frozen stimuli, as a command, beside the time that MNE takes only to read.

PARTICIPANTS in the environment sets the size; the paper had 220.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Comparison, best_seconds
from builders.refcoco_gaze import example

_FILES_TIMED = 3


def run(scratch: Path) -> Iterator[Comparison]:
    from mne.io import read_raw_eyelink

    participants = int(os.environ.get("PARTICIPANTS", 30))
    study = example(scratch / "study", participants, trials=100, seed=1)
    files = sorted(study.glob("recordings/*.asc"))
    timed = files[:_FILES_TIMED]
    sample = best_seconds(lambda: [read_raw_eyelink(path, verbose="error") for path in timed], 1)
    peer = sample * sum(f.stat().st_size for f in files) / sum(f.stat().st_size for f in timed)
    command = [
        sys.executable,
        "-m",
        "builders.refcoco_gaze",
        "build",
        study,
        "--out",
        scratch / "out",
    ]
    ours = best_seconds(lambda: subprocess.run(command, check=True, capture_output=True), 1)
    yield Comparison(f"Build of {participants} x 100 trials", ours, "MNE, reading only", peer)
