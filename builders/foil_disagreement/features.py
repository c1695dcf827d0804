"""The paper's Table 1 and looks at the foil word, and the audit's check. tables.py defines each."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from builders.core.numbers import floats
from builders.core.screen import Floats
from builders.core.workers import ahead
from builders.curation.rules import KEPT
from builders.foil_disagreement.tables import EYES, SCOPES
from builders.recipe.checks import require_built
from builders.release.audit.consistency import mismatches
from builders.release.folder import Release

Features = dict[str, Floats]
Mask = NDArray[np.bool_]
Groups = NDArray[np.integer]

PUPILS = [f"{eye}_pupil" for eye in EYES]
"""With `trial_id` and `time_ms`, all that features need of the samples."""


def compute_features(
    trials: pl.DataFrame,
    fixations: pl.DataFrame,
    areas: pl.DataFrame,
    samples: Iterable[pl.DataFrame],
) -> pl.DataFrame:
    """The kept `trials`, with features of their kept `fixations`. No trial may span two shards."""
    rows = trials.select("trial_id").with_row_index("row")
    fixations = fixations.join(rows, on="trial_id").sort("row", "fixation_index")
    seconds = trials["viewing_ms"].to_numpy() / 1000
    has_foil_word = trials["stimulus_id"].is_in(
        areas.filter("is_foil_word")["stimulus_id"].implode()
    )
    features = _transitions(fixations, trials.height) | _pupils(trials, fixations, samples)
    for name, values in _foil_word(fixations, trials.height).items():
        features[f"foil_word_{name}"] = np.where(has_foil_word, values, np.nan)
    for scope in SCOPES:
        inside = _within(scope, fixations)
        own = _fixations(fixations.filter(inside), seconds) | _saccades(
            fixations, inside, trials.height
        )
        features |= {f"{scope}_{name}": values for name, values in own.items()}
    return trials.hstack(
        [pl.Series(name, values.round(6), nan_to_null=True) for name, values in features.items()]
    )


def _arrays(rows: pl.DataFrame, *names: str) -> list[NDArray[Any]]:
    return [floats(rows[n]) if rows[n].dtype.is_float() else rows[n].to_numpy() for n in names]


def _within(scope: str, rows: pl.DataFrame) -> Mask:
    return (rows["area"].eq_missing(scope) | (scope == "screen")).to_numpy()


def _fixations(fixations: pl.DataFrame, seconds: Floats) -> Features:
    row, duration = _arrays(fixations, "row", "duration_ms")
    found = summarise(row, duration, seconds.size)
    return {
        "fixation_count": found["count"],
        "fixation_rate": found["count"] / np.where(seconds > 0, seconds, np.nan),
        **{f"fixation_duration_{name}": found[name] for name in ("mean", "sd", "total")},
    }


def _saccades(fixations: pl.DataFrame, inside: Mask, size: int) -> Features:
    row, x, y = _arrays(fixations, "row", "x", "y")
    is_step = (row[1:] == row[:-1]) & inside[1:] & inside[:-1]
    dx, dy = (np.where(is_step, np.diff(axis), np.nan) for axis in (x, y))
    length = np.hypot(dx, dy)
    dx[length == 0] = np.nan  # A step of no length has no direction.
    cross, dot = dx[:-1] * dy[1:] - dy[:-1] * dx[1:], dx[:-1] * dx[1:] + dy[:-1] * dy[1:]
    measures = {
        "saccade_length": summarise(row[1:], length, size),
        "absolute_angle": summarise(row[1:], np.arctan2(np.abs(dy), dx), size),
        "relative_angle": summarise(row[2:], np.arctan2(np.abs(cross), -dot), size),
    }
    return {f"{name}_{s}": found[s] for name, found in measures.items() for s in ("mean", "sd")}


def _transitions(fixations: pl.DataFrame, size: int) -> Features:
    steps = fixations.with_columns(origin=pl.col("area").shift().over("row"))
    counted = {
        "transitions": steps.filter(pl.col("origin") != pl.col("area")),
        "picture_to_caption": steps.filter(origin="picture", area="caption"),
        "caption_to_picture": steps.filter(origin="caption", area="picture"),
    }
    return {
        name: np.bincount(rows["row"].to_numpy(), minlength=size).astype(np.float64)
        for name, rows in counted.items()
    }


def _foil_word(fixations: pl.DataFrame, size: int) -> Features:
    on_it = pl.col("on_foil_word")
    looks = fixations.with_columns(arrives=~on_it.shift(fill_value=False).over("row")).filter(on_it)
    row, start, duration, arrives = _arrays(looks, "row", "start_ms", "duration_ms", "arrives")
    found = summarise(row, duration, size)
    return {
        "fixation_count": found["count"],
        "fixation_duration_total": found["total"],
        "visits": np.bincount(row, arrives, size).astype(np.float64),
        "first_start": ends(row, start, size)["first"],
        "first_duration": ends(row, duration, size)["first"],
    }


def _pupils(
    trials: pl.DataFrame, fixations: pl.DataFrame, shards: Iterable[pl.DataFrame]
) -> Features:
    size, spreads = trials.height, ("mean", "sd", "min", "max")
    features = {
        f"{scope}_{eye}_pupil_{name}": np.full(size, np.nan)
        for scope in SCOPES
        for eye in EYES
        for name in spreads
    }
    in_fixation = {eye: np.full(fixations.height, np.nan) for eye in EYES}
    in_scope = {scope: _within(scope, fixations) for scope in SCOPES}
    for row, fixation, *widths in ahead(_with_fixation(s, trials, fixations) for s in shards):
        is_fixating = fixation >= 0
        # The last flag is for samples in no fixation, which are on the screen and in no area.
        chosen = {s: np.append(flags, s == "screen")[fixation] for s, flags in in_scope.items()}
        for eye, width in zip(EYES, widths, strict=True):
            means = _totals(*_known(fixation[is_fixating], width[is_fixating]), fixations.height)
            _fill(in_fixation[eye], means["mean"])
            for scope, inside in chosen.items():
                found = summarise(row[inside], width[inside], size)
                for name in spreads:
                    _fill(features[f"{scope}_{eye}_pupil_{name}"], found[name])
    row = fixations["row"].to_numpy()
    for (scope, inside), eye in product(in_scope.items(), EYES):
        for name, values in ends(row[inside], in_fixation[eye][inside], size).items():
            features[f"{scope}_{eye}_pupil_{name}"] = values
    return features


def _fill(whole: Floats, part: Floats) -> None:
    np.copyto(whole, part, where=~np.isnan(part))


def _with_fixation(
    samples: pl.DataFrame, trials: pl.DataFrame, fixations: pl.DataFrame
) -> list[NDArray[Any]]:
    """For each sample while viewing: its trial's row, its fixation's or else -1, and `PUPILS`."""
    viewed = while_viewing(samples.select("trial_id", "time_ms", *PUPILS), trials).drop("trial_id")
    spans = fixations.select("row", "start_ms", "end_ms", fixation=pl.int_range(pl.len()))
    spans = spans.filter(pl.col("row").is_in(viewed["row"].unique().implode()))
    placed = viewed.join_asof(
        spans, left_on="time_ms", right_on="start_ms", by="row", check_sortedness=False
    ).with_columns(
        pl.col("row").cast(pl.Int64),  # Or NumPy would convert it at every use as an index.
        pl.when(pl.col("time_ms") <= pl.col("end_ms")).then("fixation").otherwise(-1),
    )
    return _arrays(placed, "row", "fixation", *PUPILS)


def summarise(group: Groups, values: Floats, size: int) -> dict[str, Floats]:
    """For each group below `size`. NaN values are skipped, and what has too few values is NaN."""
    group, values = _known(group, values)
    found = _totals(group, values, size)
    squares = np.bincount(group, (values - found["mean"][group]) ** 2, size)
    least, most = np.full((2, size), np.nan)
    np.fmin.at(least, group, values)
    np.fmax.at(most, group, values)
    sd = np.sqrt(squares / np.where(found["count"] > 1, found["count"] - 1, np.nan))
    return found | {"sd": sd, "min": least, "max": most}


def _known(group: Groups, values: Floats) -> tuple[Groups, Floats]:
    known = ~np.isnan(values)
    return group[known], values[known]


def _totals(group: Groups, values: Floats, size: int) -> dict[str, Floats]:
    count = np.bincount(group, minlength=size).astype(np.float64)
    total = np.bincount(group, values, size).astype(np.float64)
    return {"count": count, "total": total, "mean": total / np.where(count > 0, count, np.nan)}


def ends(group: Groups, values: Floats, size: int) -> dict[str, Floats]:
    """Each group's first and last value. Groups must be in order."""
    first, last = np.full((2, size), np.nan)
    present, starts, counts = np.unique(group, return_index=True, return_counts=True)
    first[present], last[present] = values[starts], values[starts + counts - 1]
    return {"first": first, "last": last}


def while_viewing(samples: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    """The samples of these trials from picture onset to `viewing_ms`, with their trial's `row`."""
    windows = trials.select("trial_id", "viewing_ms").with_row_index("row")
    return samples.join(windows, on="trial_id", maintain_order="left").filter(
        pl.col("time_ms").is_between(0, "viewing_ms")
    )


def features(release: Release) -> Iterator[str]:
    """Every feature follows from the fixations and, if they are released, the samples."""
    require_built(release)
    has_samples = "samples" in release.tables
    parts = release.parts("samples") if has_samples else ()
    samples = (part.select("trial_id", "time_ms", *PUPILS).collect() for _, part in parts)
    kept = (release[name].filter(KEPT) for name in ("trials", "fixations"))
    fresh = compute_features(next(kept), next(kept), release["areas"], samples)
    columns = [name for name in release["features"].columns if has_samples or "_pupil_" not in name]
    yield from mismatches(release, "features", fresh, columns)


CHECKS = (features,)
