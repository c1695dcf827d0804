"""Commands that are run again and again, beside a cold build with samples at the paper's size."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.studies import paper_sized_study, release_samples
from benchmarks.timing import Comparison, python_cost


def run(scratch: Path) -> Iterator[Comparison]:
    study, release = paper_sized_study(scratch), scratch / "release"
    release_samples(study)
    dataset = ("-m", "builders.refcoco_gaze")
    cold = python_cost(*dataset, "build", study, "--out", release).seconds
    if not (release / "data/samples").is_dir():
        raise RuntimeError("The release has no samples.")

    def timed(what: str, *arguments: object) -> Comparison:
        return Comparison(what, python_cost(*arguments).seconds, "a cold build with samples", cold)

    export = ("-m", "builders", "export", release, "--format", "art", "--out", scratch / "art")
    yield timed("export --format art", *export)
    shutil.rmtree(study / ".cache")
    prepare = (*dataset, "prepare", study)
    yield timed("prepare with an empty cache", *prepare)
    yield timed("prepare with nothing changed", *prepare)
    kept = pl.read_parquet(study / "frozen/stimuli.parquet").filter(status="kept")
    with (study / "review.csv").open("a") as sheet:
        sheet.write(f"{kept['stimulus_id'][-1]},drop,blurred\n")
    yield timed("prepare after a review decision", *prepare)
    min(study.glob("frozen/images/*")).unlink()
    yield timed("prepare after a frozen picture is deleted", *prepare)
