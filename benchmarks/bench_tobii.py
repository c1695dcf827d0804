"""Reading a synthetic Pro Lab export of 500,000 samples, beside Polars on the same columns."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.timing import Comparison, best_seconds
from builders.core.screen import Screen
from builders.recordings.sample_tables.formats import format_of
from builders.recordings.sample_tables.layout import Header
from builders.recordings.sample_tables.read import read
from builders.recordings.source import Source
from builders.simulate.gaze import Look
from builders.simulate.prolab import ProLabTrial, write_prolab


def run(scratch: Path) -> Iterator[Comparison]:
    source = Source(scratch / "export.tsv", screen := Screen(1920, 1080, 528, 297, 650))
    looks = [Look(300 * n, 250, 300 + 90 * n, 300 + 400 * (n % 2)) for n in range(13)]
    trial = ProLabTrial(4000, looks, [(0, "ImageStimulusStart", "7")], blinks=[(3870, 120)])
    write_prolab(source.path, [trial] * 500, screen, participant="synthetic-01")
    header = Header(pl.scan_csv(source.path, separator="\t").collect_schema().names())
    if not (known := format_of(header)):
        raise RuntimeError("The synthetic export was not recognised.")
    columns = known.layout(header, source).columns
    ours = best_seconds(lambda: read(source), 5)
    bare = best_seconds(lambda: pl.read_csv(source.path, separator="\t", columns=columns), 5)
    yield Comparison("Pro Lab TSV", ours, "pl.read_csv of the same columns", bare)
