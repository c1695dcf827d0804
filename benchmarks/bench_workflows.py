"""Visual-world commands, and those that load, train, ask or compare models, small and large.

Each runs in a new process. The baseline is the least that any tool would do: start Python, and
read the release with Polars. IRIS's `evaluate` downloads its sentence encoder.
"""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.studies import kept_study, paper_sized_study
from benchmarks.timing import Comparison, python_cost, reading_cost
from builders import foil_disagreement, iris, refcoco_gaze, visual_world
from builders.iris.evaluation.inputs import INPUTS
from builders.release.folder import Release
from tests.iris.endpoint import serving

Steps = Iterator[tuple[str, tuple[object, ...]]]
"""Names and Python's arguments, in order, since later steps use what earlier ones make."""

_MODELS = ("a", "b", "c")
_PREDICTIONS_PER_STIMULUS = 10
# A screen is decoded only when it is asked for.
_PASS = (
    "import builders, sys\nfor row in builders.load(sys.argv[1], pictures={}): row.get('screen')"
)


def run(scratch: Path) -> Iterator[Comparison]:
    yield from small(scratch)
    yield from large(scratch)


def small(scratch: Path) -> Iterator[Comparison]:
    for dataset, steps in (
        (visual_world, _looks),
        (refcoco_gaze, _scanpaths),
        (refcoco_gaze, _training),
        (iris, _questions),
        (foil_disagreement, _disagreement),
    ):
        study = dataset.example(scratch / f"small{steps.__name__}", 4, 20, seed=2)
        yield from _timed(steps, study, "80 trials")


def large(scratch: Path) -> Iterator[Comparison]:
    def kept(name: str, example: Callable[..., Path], people: int, trials: int) -> Path:
        return kept_study(
            name, partial(example, participants=people, trials=trials, seed=1), scratch
        )

    yield from _timed(_looks, kept("looks-220", visual_world.example, 220, 100), "22,000 trials")
    yield from _timed(_scanpaths, paper_sized_study(scratch), "22,000 trials")
    yield from _timed(_questions, kept("iris", iris.example, 10, 50), "500 trials")
    yield from _timed(_training, kept("training", refcoco_gaze.example, 20, 100), "2,000 trials")
    yield from _timed(_disagreement, kept("vtnet", foil_disagreement.example, 10, 60), "600 trials")


def _timed(
    steps: Callable[[Path, Path, Path], Steps], study: Path, size: str
) -> Iterator[Comparison]:
    out = study.with_name(f"{study.name}-out")
    release = out / "release"
    costs = [(name, python_cost(*arguments)) for name, arguments in steps(study, release, out)]
    baseline = reading_cost(release)
    for name, cost in costs:
        what = f"{name}, {size} ({cost.peak_gb:.2f} GB)"
        yield Comparison(what, cost.seconds, "reading the release", baseline.seconds)


def _looks(study: Path, release: Path, out: Path) -> Steps:
    dataset, tools = ("-m", "builders.visual_world"), ("-m", "builders")
    yield "visual world build, cold", (*dataset, "build", study, "--out", release)
    yield "visual world check, after a build", (*dataset, "check", study)
    yield "visual world evaluate", (*dataset, "evaluate", release, "--out", out / "results")
    yield "visual world report", (*tools, "report", release)
    export = (*tools, "export", release, "--format", "csv", "--out", out / "csv")
    yield "visual world export csv", export


def _scanpaths(study: Path, release: Path, out: Path) -> Steps:
    python_cost("-m", "builders.refcoco_gaze", "build", study, "--out", release)
    yield "load and a pass, no screens", ("-c", _PASS.format(False), release)
    evaluate = ["-m", "builders.refcoco_gaze", "evaluate", release, "--out", out / "results"]
    for seed, model in enumerate(_MODELS):
        (path := out / f"{model}.json").write_text(json.dumps(_predictions(release, seed)))
        evaluate += ["--predictions", path]
    yield "RefCOCO-Gaze evaluate, three models", tuple(evaluate)


def _predictions(release: Path, seed: int) -> list[dict[str, object]]:
    """People's scanpaths of the test split, drawn at random and each moved a little."""
    rng = np.random.default_rng(seed)
    scanpaths = pl.read_parquet(release / "data/scanpaths/test-*")
    rows = []
    for stimulus in scanpaths.select("stimulus_id", "x", "y", "pack", "duration_ms").partition_by(
        "stimulus_id"
    ):
        drawn = stimulus.sample(_PREDICTIONS_PER_STIMULUS, with_replacement=True, seed=seed)
        for row in drawn.iter_rows(named=True):
            moved = {axis: (np.array(row[axis]) * rng.uniform(0.9, 1)).tolist() for axis in "xy"}
            rows.append(row | moved)
    return rows


def _training(study: Path, release: Path, out: Path) -> Steps:
    dataset, source = ("-m", "builders.refcoco_gaze"), study / "source"
    python_cost(*dataset, "build", study, "--out", release)
    yield "load and a pass, with screens", ("-c", _PASS.format("sys.argv[2]"), release, source)
    epoch, pictures = ("--size", "small", "--epochs", 1), ("--pictures", source)
    yield "pretrain, one epoch", (*dataset, "pretrain", source, *epoch, "--out", out / "grounded")
    yield "train, one epoch", (*dataset, "train", release, *pictures, *epoch, "--out", out / "art")
    predict = (*dataset, "predict", release, *pictures, "--model", out / "art")
    yield "predict", (*predict, "--out", out / "art.json")


def _questions(study: Path, release: Path, out: Path) -> Steps:
    dataset = ("-m", "builders.iris")
    python_cost(*dataset, "build", study, "--out", release)
    with serving() as endpoint:
        replay = (*dataset, "live", out / "replayed", "--replay", study, "--participant", "sim002")
        yield "IRIS live --replay", (*replay, "--endpoint", endpoint.url, "--model", "stand-in")
    evaluate = [*dataset, "evaluate", release, "--out", out / "results"]
    asked = Release(release)["questions"].select("trial_id")
    asked = asked.join(pl.DataFrame({"input": list(INPUTS)}), how="cross")
    for model in _MODELS:
        # No two answers are alike, as with real models, so that each has to be encoded.
        answer = pl.format(f"Model {model} thinks that it is thing {{}}.", pl.int_range(pl.len()))
        asked.with_columns(answer=answer).write_csv(path := out / f"{model}.csv")
        evaluate += ["--answers", path]
    yield "IRIS evaluate, three models", tuple(evaluate)


def _disagreement(study: Path, release: Path, out: Path) -> Steps:
    dataset = ("-m", "builders.foil_disagreement")
    python_cost(*dataset, "build", study, "--out", release)
    evaluate = (*dataset, "evaluate", release, "--out", out / "results")
    yield "FOIL evaluate --quick --models vtnet", (*evaluate, "--quick", "--models", "vtnet")
