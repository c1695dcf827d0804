"""From predictions to each person's scores, and from those to the paper's tables and plot."""

from collections.abc import Mapping, Sequence
from itertools import combinations, cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from scipy import stats

from builders.release.drawing import figure, png_bytes
from builders.release.evaluation import (
    Cell,
    Estimate,
    Scores,
    mean_with_interval,
    paired_difference,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAJORITY = "Majority"
BALANCED = "Balanced accuracy"
TITLES = {"across": "Across users", "within": "Within each user"}
_LEAST_TO_CORRELATE = 4
_WIDEST = 5
"""More columns of scores than this do not fit a terminal of 80 characters."""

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
Styles = Mapping[str, dict[str, Any]]

_COLOURS = ("0.4", "#0072b2", "#009e73", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "xos^DvP"
_UPRIGHT_LETTERS = 32
"""Longer names than this in all would overlap under the plot."""


def score(predictions: pl.DataFrame, *by: str) -> pl.DataFrame:
    """A row for each model, in their order, and each group. A measure that divides by nothing is NaN."""
    return predictions.group_by("model", *by, maintain_order=True).agg(**MEASURES)


def score_people(predictions: pl.DataFrame) -> pl.DataFrame:
    people = score(predictions, "participant_id", "gaze_robustness")
    return pl.concat(own.sort("participant_id") for own in people.partition_by("model"))


def _models(*scored: pl.DataFrame) -> list[str]:
    return pl.concat(scored)["model"].unique(maintain_order=True).to_list()


def _learners(*scored: pl.DataFrame) -> list[str]:
    return [model for model in _models(*scored) if model != MAJORITY]


def summary(experiment: str, people: pl.DataFrame, seed: int) -> Scores:
    rows: list[dict[str, Cell]] = []
    for model in _models(people):
        own = people.filter(model=model)
        means = {name: mean_with_interval(own[name].to_numpy(), seed=seed) for name in MEASURES}
        rows.append({"Model": model, **means})
    count = people["participant_id"].n_unique()
    return Scores(f"{experiment}_users", f"{TITLES[experiment]} (people: {count})", rows)


def differences(experiment: str, people: pl.DataFrame, seed: int) -> Scores:
    """Each model minus each earlier one, person by person."""

    def sides(pair: Sequence[str], measure: str) -> list[pl.Series]:
        return [people.filter(model=m)[c] for m in pair for c in (measure, "participant_id")]

    rows: list[dict[str, Cell]] = []
    for earlier, later in combinations(_models(people), 2):
        row: dict[str, Cell] = {"Model": later, "Minus": earlier}
        for measure in MEASURES:
            first, first_people, second, second_people = sides((later, earlier), measure)
            row[measure] = paired_difference(first, first_people, second, second_people, seed)
        rows.append(row)
    title = f"{TITLES[experiment]}: paired differences"
    return Scores(f"{experiment}_differences", title, rows, printed=False)


def by_person(scored: ByExperiment) -> Scores:
    people = pl.concat(scored.values()).select("participant_id", "gaze_robustness").unique()
    balanced = {
        f"{model} {experiment}": dict(
            own.filter(model=model).select("participant_id", BALANCED).fill_nan(None).iter_rows()
        )
        for experiment, own in scored.items()
        for model in _learners(own)
    }
    rows = [
        {
            "Person": person,
            "Gaze robustness": Estimate(robustness),
            **{heading: Estimate(values.get(person)) for heading, values in balanced.items()},
        }
        for person, robustness in people.sort("gaze_robustness", "participant_id").iter_rows()
    ]
    return Scores(
        "people", "Each person's balanced accuracy", rows, printed=len(balanced) <= _WIDEST
    )


def against_robustness(scored: ByExperiment) -> Scores:
    rows = [
        {"Model": model}
        | {TITLES[name]: _correlation(own.filter(model=model)) for name, own in scored.items()}
        for model in _learners(*scored.values())
    ]
    return Scores("robustness", "Pearson's r of balanced accuracy with gaze robustness", rows)


def _correlation(people: pl.DataFrame) -> Estimate:
    pairs = people.select("gaze_robustness", BALANCED).fill_nan(None).drop_nulls().to_numpy()
    if len(pairs) < _LEAST_TO_CORRELATE or np.ptp(pairs, axis=0).min() < 1e-9:
        return Estimate(None)
    found = stats.pearsonr(*pairs.T)
    return Estimate(float(found.statistic), *map(float, found.confidence_interval()))


def draw(summaries: Sequence[Scores], scored: ByExperiment, title: str) -> bytes:
    styles = {
        model: {"color": colour, "marker": marker, "linestyle": ""}
        for model, colour, marker in zip(
            _models(*scored.values()), cycle(_COLOURS), cycle(_MARKERS)
        )
    }
    with figure(10, 0.4 + 3.2 * len(scored)) as drawn:
        drawn.suptitle(title)
        rows = drawn.subplots(len(scored), 2, sharey=True, squeeze=False)
        for (left, right), table, people in zip(rows, summaries, scored.values(), strict=True):
            _means(left, table, styles)
            _people(right, people, styles)
            for axes in (left, right):
                axes.axhline(0.5, color="0.6", linestyle=":", zorder=0)
        return png_bytes(drawn)


def _means(axes: "Axes", table: Scores, styles: Styles) -> None:
    models = [str(row["Model"]) for row in table.rows]
    for place, (model, row) in enumerate(zip(models, table.rows, strict=True)):
        mean = row[BALANCED]
        if isinstance(mean, Estimate) and mean.value is not None:
            axes.plot(place, mean.value, **styles[model])
            if mean.low is not None and mean.high is not None:
                axes.vlines(place, mean.low, mean.high, color=styles[model]["color"])
        else:
            axes.text(place, 0.03, "n/a", horizontalalignment="center")
    axes.set_xticks(range(len(models)), models)
    if len("".join(models)) > _UPRIGHT_LETTERS:
        for label in axes.get_xticklabels():
            label.set(rotation=25, horizontalalignment="right")
    axes.set(title=table.title, xlabel="Mean and 95% interval", ylabel=BALANCED)
    axes.set(xlim=(-0.5, len(models) - 0.5), ylim=(-0.03, 1.03))


def _people(axes: "Axes", people: pl.DataFrame, styles: Styles) -> None:
    models, marks = _learners(people), []
    for model in models:
        x, y = people.filter(model=model).select("gaze_robustness", BALANCED).to_numpy().T
        marks += axes.plot(x, y, alpha=0.7, markersize=4, **styles[model])
    axes.set(title="Each person", xlabel="Gaze robustness")
    axes.locator_params(axis="x", nbins=5)
    axes.legend(marks, models, loc="upper left", bbox_to_anchor=(1, 1))
    if people["gaze_robustness"].is_null().all():
        axes.set(xlabel="Gaze robustness is unknown without the trial files", xticks=[])
    elif people[BALANCED].is_nan().all():
        axes.set(xlabel="Nobody was tested on both ratings", xticks=[])
