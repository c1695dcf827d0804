"""The two experiments, from a release to saved results."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib import metadata
from itertools import product
from operator import methodcaller
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import polars as pl

from builders.core.errors import InputError, some
from builders.core.files import read_json
from builders.core.progress import log, track
from builders.core.workers import Workers
from builders.foil_disagreement.evaluation import scores
from builders.foil_disagreement.evaluation.holdouts import Holdout, across_users, within_users
from builders.foil_disagreement.evaluation.inputs import (
    Inputs,
    Labels,
    disagreements,
    read_inputs,
    shuffled,
)
from builders.foil_disagreement.evaluation.lineup import (
    CLASSIFIERS,
    NETWORKS,
    Lineup,
    chosen_models,
    epochs,
    search,
)
from builders.foil_disagreement.evaluation.predictions import read_predictions
from builders.foil_disagreement.evaluation.scores import MAJORITY
from builders.foil_disagreement.evaluation.significance import tests_of
from builders.foil_disagreement.models.inputs import read_gaze
from builders.foil_disagreement.published.card import true_means
from builders.release.audit.integrity import open_intact
from builders.release.evaluation import Evaluation, claim_results, results_folder, save_evaluation
from builders.release.folder import Release
from builders.release.predictions import named_predictions
from builders.study.cache import Cache, pack

Answers = dict[str, list[Labels]]
"""What each model says of the test trials of each of an experiment's holdouts."""

_FITS = ".fits"
_LIBRARIES = ("scikit-learn", "torch", "xgboost", "xgboost-cpu")
_SEEDS = 2**32
_FEW_PEOPLE = 10
_NEEDS = {
    "across": "two other people with both ratings, outside the fold, to tune on",
    "within": "a trial in the test split, and two of each rating in the train split",
}


def run(
    root: Path,
    out: Path | None,
    *,
    quick: bool,
    shuffle: bool,
    seed: int,
    jobs: int | None,
    window: str | None,
    models: str | Iterable[str] | None,
    predictions: Any,
) -> Evaluation:
    if not 0 <= seed < _SEEDS:
        raise InputError(f"The seed must be from 0 to {_SEEDS - 1}, not {seed}.")
    classifiers, networks = chosen_models(models)
    fitted, has_networks = classifiers + networks, bool(networks)
    release, workers = open_intact(root), Workers(jobs)
    inputs = read_inputs(release, window)
    trials = inputs.trials
    labels = disagreements(trials, release)
    if shuffle:
        labels = shuffled(trials, labels, seed)
    experiments = _experiments(release, trials, labels, search(quick).inner_folds, seed)
    given = {
        name: read_predictions(name, source, trials, experiments)
        for name, source in named_predictions(predictions, [MAJORITY, *fitted]).items()
    }
    lineup = Lineup(inputs, read_gaze(release, trials) if has_networks else [], labels, quick, seed)

    source, kind = [f"published-{inputs.window}"] * bool(window), ["quick"] * quick
    kind += ["shuffled"] * shuffle
    options = {"quick": quick, "shuffle": shuffle, "seed": seed, "models": fitted}
    options |= {"search": vars(search(quick))} | ({"epochs": epochs(quick)} if has_networks else {})
    options |= {"published_features": inputs.window} if inputs.window else {}
    # A trial run or a control must not replace results that took hours.
    folder = results_folder(release, out, "-".join([*source, *_unusual(fitted, given), *kind]))
    claim_results(folder, ["accuracy"], ["predictions.csv"])
    _require_no_longer_run(folder / "results.json", options)
    folder.mkdir(parents=True, exist_ok=True)
    if not quick:
        log.info(
            "At the paper's size this takes about two hours of one core, and longer with the "
            "networks. If it is stopped, run it again to carry on. --quick takes far less."
        )
    # Above the variants' folders, so that adding a model does not fit the others again.
    fits = results_folder(release, out) / _FITS
    kept = Cache(fits, fits)

    said = {}
    for name, holdouts in experiments.items():
        if holdouts:
            answers = _fit(name, [MAJORITY, *classifiers], holdouts, lineup, workers, kept)
            # With workers of their own, since one that grows by PyTorch is taken to be leaking.
            answers |= _fit(name, networks, holdouts, lineup, workers, kept)
            answers |= {model: own[name] for model, own in given.items() if name in own}
            said[name] = _as_rows(answers, holdouts, trials, labels)
    scored = {name: scores.score_people(rows) for name, rows in said.items()}
    summaries = [scores.summary(name, people, seed) for name, people in scored.items()]
    marks = ["synthetic"] * release.manifest["synthetic"] + source + kind
    return save_evaluation(
        release,
        folder,
        [
            *summaries,
            scores.by_person(scored),
            scores.against_robustness(scored),
            *(table for name, rows in said.items() for table in tests_of(name, rows)),
            *(scores.differences(name, people, seed) for name, people in scored.items()),
        ],
        {"accuracy": scores.draw(summaries, scored, ", ".join(["Disagreement from gaze", *marks]))},
        [
            *_notes_on_method(release, inputs, quick, shuffle),
            *_notes_on_models(has_networks, quick, given),
            *_notes_on_gaps(trials, scored),
        ],
        options,
        {"predictions": _sheet(said)},
    )


def _unusual(fitted: Sequence[str], given: Mapping[str, Any]) -> list[str]:
    """Words for a folder's name that set these models apart from the three classifiers."""
    has_all = set(CLASSIFIERS) <= set(fitted)
    named = [model.lower() for model in fitted if model in NETWORKS or not has_all]
    return named + ["predictions"] * bool(given)


def _require_no_longer_run(results: Path, options: Mapping[str, Any]) -> None:
    saved = read_json(results)["options"] if results.exists() else {}
    if saved.get("quick") is not False or saved.get("shuffle") is not False:
        return
    if options["quick"] or options["shuffle"]:
        raise InputError(
            f"{results.parent} holds the results of the full search, which a quick or shuffled "
            "run does not replace. Choose another place with --out."
        )
    if lost := [name for name in saved.get("models", CLASSIFIERS) if name not in options["models"]]:
        raise InputError(
            f"{results.parent} holds full results for {some(lost)}, which this run would lose. "
            "Choose another place with --out."
        )


def _experiments(
    release: Release, trials: pl.DataFrame, labels: Labels, inner_folds: int, seed: int
) -> dict[str, list[Holdout]]:
    experiments = {
        "across": across_users(trials, labels, inner_folds),
        "within": within_users(trials, labels, inner_folds, seed),
    }
    if not any(experiments.values()):
        raise InputError(
            f"{release.root} has too few trials to evaluate. Across users, a person needs "
            f"{_NEEDS['across']}. Within each user, they need {_NEEDS['within']}."
        )
    return experiments


def _fit(
    experiment: str,
    models: list[str],
    holdouts: list[Holdout],
    lineup: Lineup,
    workers: Workers,
    kept: Cache,
) -> Answers:
    """Each answer is kept as it comes, so a second run fits only what the first did not."""
    # A model's holdouts take about equally long, so in this order no worker waits for another.
    pairs, title = list(product(models, holdouts)), scores.TITLES[experiment]
    work = [lineup.work(model, holdout) for model, holdout in pairs]
    keys = [kept.key(_fitting_libraries(), joblib.hash(each)) for each in work]
    earlier = list(map(kept.find, keys))
    missing = [each for each, entry in zip(work, earlier, strict=True) if not entry]
    results = workers.map(methodcaller("predict"), missing, is_small=False)
    answers: Answers = {model: [] for model in models}
    for (model, _), key, entry in zip(track(pairs, title), keys, earlier, strict=True):
        said = entry or kept.store(key, pack(next(results).tolist(), {}))
        answers[model].append(np.array(said.facts, np.bool_))
        # A log file gets no progress bar, and a long run must not be silent there.
        is_slow = (model in NETWORKS or not lineup.quick) and model != MAJORITY and not entry
        if is_slow and not sys.stderr.isatty():
            log.info("%s: %s, %d of %d.", title, model, len(answers[model]), len(holdouts))
    list(results)  # This ends the workers.
    return answers


@cache
def _fitting_libraries() -> list[str]:
    found = (metadata.distributions(name=name) for name in _LIBRARIES)
    return [f"{each.name} {each.version}" for installed in found for each in installed]


def _as_rows(
    answers: Answers, holdouts: list[Holdout], trials: pl.DataFrame, labels: Labels
) -> pl.DataFrame:
    """A row for each model and test trial."""
    columns = ("trial_id", "participant_id", "fold", "gaze_robustness")
    known = trials.select(*columns, disagrees=pl.Series(labels))
    tested = known[np.concatenate([holdout.test for holdout in holdouts])]
    return pl.concat(
        tested.with_columns(model=pl.lit(model), predicted=pl.Series(np.concatenate(said)))
        for model, said in answers.items()
    )


def _sheet(said: scores.ByExperiment) -> pl.DataFrame:
    """Every prediction, in the form that --predictions takes for one model."""
    rows = pl.concat(own.with_columns(experiment=pl.lit(name)) for name, own in said.items())
    words = {True: "disagree", False: "agree"}
    return rows.select(
        "model",
        "experiment",
        "trial_id",
        "participant_id",
        "fold",
        rating=pl.col("disagrees").replace_strict(words),
        prediction=pl.col("predicted").replace_strict(words),
    )


def _notes_on_method(release: Release, inputs: Inputs, quick: bool, shuffle: bool) -> Iterator[str]:
    if shuffle:
        yield "The ratings were shuffled, as a control: balanced accuracy should be near 0.5."
    if quick:
        yield "This is the quick search, not the paper's grids."
    if inputs.window:
        count = inputs.features.shape[1]
        yield f"The features are the {count} of the authors' table '{inputs.window}', not gazepack's."
    elif release.is_imported:
        yield "The features are gazepack's, computed from the published gaze, not the authors' own."
    if release.is_imported:
        yield f"True in the published labels means {true_means(release)}."
    yield "Disagree is the positive class. Means are over people, whom the 95% intervals resample."


def _notes_on_models(has_networks: bool, quick: bool, given: Mapping[str, Any]) -> Iterator[str]:
    if has_networks:
        yield (
            f"The networks train for at most {epochs(quick)} epochs. Validation trials choose the "
            "epoch and the threshold, and a trial's copies are averaged."
        )
    if given:
        yield f"Scored as given, with no check of what they were trained on: {', '.join(given)}."
    yield (
        "The MANOVA and Tukey tests are the paper's. They treat scores as independent, though folds "
        "share training trials and models share test trials, so their p is only a guide. "
        "results.md also has paired differences."
    )


def _notes_on_gaps(trials: pl.DataFrame, scored: scores.ByExperiment) -> Iterator[str]:
    everyone = trials["participant_id"].n_unique()
    for name, title in scores.TITLES.items():
        count = scored[name]["participant_id"].n_unique() if name in scored else 0
        if name == "within" and trials["split"].is_null().all():
            yield f"{title}: n/a, since the release has no train and test splits."
        elif count < everyone:
            yield f"{title}: n/a for {everyone - count} of {everyone} people. Each needs {_NEEDS[name]}."
        if 0 < count < _FEW_PEOPLE:
            yield f"{title}: with under {_FEW_PEOPLE} people, intervals are too narrow."
    if any(np.isnan(own.select(*scores.MEASURES).to_numpy()).any() for own in scored.values()):
        yield (
            "A person is left out of a measure that is undefined for them, such as precision where "
            "a model never says disagree. With nobody left, it is n/a."
        )
