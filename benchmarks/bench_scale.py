"""Ten times the paper's participants, and one recording of 1 GB."""

import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.studies import paper_sized_study
from benchmarks.timing import Comparison, python_cost
from builders.core.screen import Screen
from builders.simulate.asc import AscTrial, write_asc
from builders.simulate.gaze import Look

_SAMPLE_LINES = re.compile(rb"^\d.*\n", re.MULTILINE)
_TRACKER_TIME = re.compile(rb"(?<![\d.])\d{6,}(?![\d.])")


def run(scratch: Path) -> Iterator[Comparison]:
    study = paper_sized_study(scratch)
    events = {
        path: _SAMPLE_LINES.sub(b"", path.read_bytes()) for path in study.glob("recordings/*")
    }
    for path, text in events.items():
        path.unlink()
        path.write_bytes(text)
    build = ("-m", "builders.refcoco_gaze", "build", study, "--no-cache", "--out")
    once = python_cost(*build, scratch / "once")
    for copy in range(1, 10):  # The same gaze on another clock, under another name.
        for path, text in events.items():
            shifted = _TRACKER_TIME.sub(
                lambda time, by=copy * 10**8: b"%d" % (int(time[0]) + by), text
            )
            path.with_stem(f"{path.stem}x{copy}").write_bytes(shifted)
    tenfold = python_cost(*build, scratch / "tenfold")
    yield Comparison(
        "Build of 2,200 people, events only",
        tenfold.seconds,
        "220 people, times 12",
        12 * once.seconds,
    )
    yield Comparison("Its peak memory, all processes", tenfold.peak_gb, "the limit", 4, "GB")

    looks = [Look(300 * n, 250, 300 + 9 * n, 300 + 400 * (n % 2)) for n in range(100)]
    write_asc(
        long := scratch / "long.asc", [AscTrial(30_000, looks, [], {})] * 940, Screen(1680, 1050)
    )
    read = python_cost("-c", f"import builders; builders.read_recordings({str(long)!r})")
    yield Comparison(
        f"Memory to read one {long.stat().st_size / 1e9:.2f} GB ASC",
        read.peak_gb,
        "the limit",
        2,
        "GB",
    )
