"""Run every `bench_NAME.py`, or those named. Each gives `run(scratch)`, yielding comparisons."""

import importlib
import sys
import tempfile
from pathlib import Path


def main() -> None:
    known = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    names = sys.argv[1:] or known
    if unknown := set(names) - set(known):
        sys.exit(
            f"No benchmark named {', '.join(sorted(unknown))}. Choose from {', '.join(known)}."
        )
    print("| Work | gazepack | Beside | Theirs | Theirs / ours |\n|---|--:|---|--:|--:|")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            for row in importlib.import_module(f"benchmarks.bench_{name}").run(Path(scratch)):
                ours, theirs = (f"{cost:.3g} {row.unit}" for cost in (row.ours, row.theirs))
                ratio = row.theirs / row.ours
                print(f"| {row.what} | {ours} | {row.peer} | {theirs} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
