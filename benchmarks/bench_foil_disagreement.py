"""A whole FOIL-disagreement build, beside the time that pandas takes only to read its exports.

PARTICIPANTS in the environment sets the size; the paper's 30 make 4,620 trials.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Comparison, best_seconds
from builders.foil_disagreement import build, example


def run(scratch: Path) -> Iterator[Comparison]:
    import pandas as pd

    participants = int(os.environ.get("PARTICIPANTS", 30))
    study = example(scratch / "study", participants, trials=154, seed=1)
    files = sorted(study.glob("recordings/*.tsv"))
    peer = best_seconds(lambda: [len(pd.read_table(f, low_memory=False)) for f in files], 1)
    ours = best_seconds(lambda: build(study, scratch / "out"), 1)
    yield Comparison(
        f"FOIL build of {participants} x 154 trials", ours, "pandas, reading only", peer
    )
