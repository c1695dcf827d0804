"""From predictions to each person's scores, and from those to the paper's tables."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from scipy import stats

from builders.foil_disagreement.evaluation.models import CLASSIFIERS, MODELS
from builders.release.evaluation import Cell, Estimate, Scores
from builders.release.intervals import mean_with_interval

BALANCED = "Balanced accuracy"
TITLES = {"across": "Across users", "within": "Within each user"}
_LEAST_TO_CORRELATE = 4

_TRUE, _SAID = pl.col("disagrees"), pl.col("predicted")
_HITS = (_TRUE & _SAID).sum()
_RECALL = _HITS / _TRUE.sum()
MEASURES = {
    "F1": 2 * _HITS / (_TRUE.sum() + _SAID.sum()),
    "Accuracy": (_TRUE == _SAID).sum() / pl.len(),
    "Precision": _HITS / _SAID.sum(),
    "Recall": _RECALL,
    BALANCED: (_RECALL + (~_TRUE & ~_SAID).sum() / (~_TRUE).sum()) / 2,
}

ByExperiment = Mapping[str, pl.DataFrame]


def score_people(predictions: pl.DataFrame) -> pl.DataFrame:
    """A row for each model and person. A measure that divides by nothing is NaN."""
    keys = ("model", "participant_id", "gaze_robustness")
    return predictions.group_by(keys).agg(**MEASURES).sort(keys)


def summary(experiment: str, people: pl.DataFrame, seed: int) -> Scores:
    rows: list[dict[str, Cell]] = []
    for model in MODELS:
        own = people.filter(model=model)
        means = {name: mean_with_interval(own[name].to_numpy(), seed=seed) for name in MEASURES}
        rows.append({"Model": model, **means})
    count = people["participant_id"].n_unique()
    return Scores(f"{experiment}_users", f"{TITLES[experiment]} (people: {count})", rows)


def by_person(scored: ByExperiment) -> Scores:
    people = pl.concat(scored.values()).select("participant_id", "gaze_robustness").unique()
    balanced = {
        f"{model} {experiment}": dict(
            own.filter(model=model).select("participant_id", BALANCED).fill_nan(None).iter_rows()
        )
        for experiment, own in scored.items()
        for model in CLASSIFIERS
    }
    rows = [
        {
            "Person": person,
            "Gaze robustness": Estimate(robustness),
            **{heading: Estimate(values.get(person)) for heading, values in balanced.items()},
        }
        for person, robustness in people.sort("gaze_robustness", "participant_id").iter_rows()
    ]
    return Scores("people", "Each person's balanced accuracy", rows)


def against_robustness(scored: ByExperiment) -> Scores:
    rows = [
        {"Model": model}
        | {TITLES[name]: _correlation(own.filter(model=model)) for name, own in scored.items()}
        for model in CLASSIFIERS
    ]
    return Scores("robustness", "Pearson's r of balanced accuracy with gaze robustness", rows)


def _correlation(people: pl.DataFrame) -> Estimate:
    pairs = people.select("gaze_robustness", BALANCED).fill_nan(None).drop_nulls().to_numpy()
    if len(pairs) < _LEAST_TO_CORRELATE or np.ptp(pairs, axis=0).min() < 1e-9:
        return Estimate(None)
    found = stats.pearsonr(*pairs.T)
    return Estimate(float(found.statistic), *map(float, found.confidence_interval()))
