"""Which trials train a model, which tune it, and which test it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, StratifiedKFold

from builders.foil_disagreement.evaluation.labels import Labels

Rows = NDArray[np.intp]
InnerFolds = list[tuple[Rows, Rows]]


@dataclass(frozen=True)
class Holdout:
    train: Rows
    test: Rows
    inner: InnerFolds
    """Places in `train` to fit on and to validate on. Never empty."""


def across_users(trials: pl.DataFrame, labels: Labels, inner_folds: int) -> list[Holdout]:
    """One for each fold that leaves enough people to tune on."""
    folds, people = trials["fold"].to_numpy(), trials["participant_id"].rank("dense").to_numpy()
    found = []
    for fold in np.unique(folds):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        count = min(inner_folds, np.unique(people[train]).size)
        if count >= 2:
            inner = GroupKFold(count).split(train, groups=people[train])
            found.append(Holdout(train, test, _with_both_ratings(inner, labels[train])))
    return [holdout for holdout in found if holdout.inner]


def within_users(
    trials: pl.DataFrame, labels: Labels, inner_folds: int, seed: int
) -> list[Holdout]:
    """One for each person with a test trial, and two training trials of each rating."""
    found = []
    for person in trials["participant_id"].unique().sort():
        train, test = (
            np.flatnonzero(trials["split"].eq_missing(split) & (trials["participant_id"] == person))
            for split in ("train", "test")
        )
        count = min(inner_folds, int(np.bincount(labels[train], minlength=2).min()))
        if count >= 2 and test.size:
            inner = StratifiedKFold(count, shuffle=True, random_state=seed)
            found.append(Holdout(train, test, list(inner.split(train, labels[train]))))
    return found


def _with_both_ratings(folds: Iterable[tuple[Rows, Rows]], labels: Labels) -> InnerFolds:
    return [fold for fold in folds if all(np.unique(labels[rows]).size == 2 for rows in fold)]
