"""Lost gaze that a file writes as a number, told from gaze that is really there.

A measured position trembles, and so also visits the points around it. A code does neither.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from builders.core.errors import some
from builders.core.numbers import floats
from builders.core.screen import Floats

Mask = NDArray[np.bool_]
Point = tuple[float, float]

_USUAL_CODES = (0.0, -1.0, -99.0, -999.0, 999.0)
_BEYOND_ANY_SCREEN = 9999
_BY_FAR = 10
_REPEATED_FRAMES = 4
_ENOUGH_TO_JUDGE = 20


def without_loss_codes(
    samples: pl.DataFrame, *, zero_is_centre: bool = False
) -> tuple[pl.DataFrame, list[str]]:
    """The samples with null for coded loss, and a warning that names the codes.

    Positions are in the file's own units. A pupil of 0 or less must still be a number.
    """
    eyes = [e for e in ("left", "right") if f"{e}_x" in samples and samples[f"{e}_x"].count()]
    if not eyes:
        return samples, []
    # Combined gaze stands under both eyes, and must not count twice.
    is_combined = all(
        samples[f"{eyes[0]}_{axis}"].equals(samples[f"{eyes[-1]}_{axis}"]) for axis in "xy"
    )
    judged = eyes[:1] if is_combined else eyes
    # End to end, so that an eye that is lost throughout is judged by the other.
    x, y, pupil = (
        floats(pl.concat(samples[f"{eye}_{part}"] for eye in judged))
        for part in ("x", "y", "pupil")
    )
    lost = _without_pupil(x, y, pupil)
    for axis in (x, y):
        lost |= (axis >= _BEYOND_ANY_SCREEN) | (axis <= -_BEYOND_ANY_SCREEN)
    rest = np.isfinite(x) & np.isfinite(y) & ~lost
    seen = slice(None) if rest.all() else rest  # A slice copies nothing.
    for found in _standing_out(x[seen], y[seen], zero_is_centre):
        lost[rest] |= found
    if not lost.any():
        return samples, []
    by_eye = np.broadcast_to(lost.reshape(len(judged), -1), (len(eyes), samples.height))
    cleared = samples.with_columns(
        pl.when(pl.Series(~mask)).then(pl.col(f"{eye}_x", f"{eye}_y", f"{eye}_pupil"))
        for eye, mask in zip(eyes, by_eye, strict=True)
    )
    codes = pl.DataFrame({"x": x[lost], "y": y[lost]}).unique(maintain_order=True).head(3)
    named = some(f"({a:g}, {b:g})" for a, b in codes.iter_rows())
    return cleared, [f"Gaze of {named} was read as lost, in {by_eye.any(axis=0).sum():,} samples."]


def _without_pupil(x: Floats, y: Floats, pupil: Floats) -> Mask:
    """Samples with no pupil, if most of them are at one exact point."""
    is_shut = (pupil <= 0) & np.isfinite(x)
    if is_shut.any() and (pupil > 0).any():
        code_x, code_y = np.median(x[is_shut]), np.median(y[is_shut])
        is_coded: Mask = is_shut & (x == code_x) & (y == code_y)
        # Any few samples share a point, so only a stretch shows a code whose x and y differ.
        fewest = 0 if code_x == code_y else _REPEATED_FRAMES
        if is_coded.sum() > max(fewest, is_shut.sum() / 2):
            return is_coded
    return np.zeros(x.size, bool)


def _standing_out(x: Floats, y: Floats, zero_is_centre: bool) -> Iterator[Mask]:
    """For each code, its samples."""
    if not x.size:
        return
    edges = np.flatnonzero(np.r_[True, (x[1:] != x[:-1]) | (y[1:] != y[:-1]), True])
    # From here on, one entry stands for each stay at one exact point.
    x, y, lengths = x[edges[:-1]], y[edges[:-1]], np.diff(edges)
    diagonal = x[x == y]
    usual = [(code, code) for code in _USUAL_CODES if code in diagonal]
    suspects = {p: (x == p[0]) & (y == p[1]) for p in [*usual, *_most_held(x, y, lengths)]}
    if not suspects:
        return
    others = lengths[~np.logical_or.reduce(list(suspects.values()))]
    trembles = _trembles(others)
    too_long = 2 * others.max(initial=1) if trembles else np.inf
    for point, here in suspects.items():
        frozen = here & (lengths > too_long)
        if point not in usual and frozen.sum() < (1 if point[0] == point[1] else 2):
            continue
        if point == (0, 0) and zero_is_centre and not trembles:
            continue  # Gaze without noise may rest on the fixation cross.
        away = np.maximum(np.abs(x - point[0]), np.abs(y - point[1]))
        steps = np.abs(np.diff([x[~here], y[~here]]))
        finest = min(steps[steps > 0].min(initial=np.inf), np.abs(x).max() / 100)
        around = lengths[~here & (away < 2.5 * finest)].sum()
        if lengths[here].sum() > max(1, _BY_FAR * around):
            yield np.repeat(here, lengths)
        elif frozen.any():
            # Real gaze comes here too, but it neither stays so long nor arrives in one leap.
            beside = np.minimum(np.append(np.inf, away[:-1]), np.append(away[1:], np.inf))
            leaps = here & (beside > _BY_FAR * np.median(steps.max(axis=0)))
            yield np.repeat(frozen | leaps, lengths)


def _trembles(stays: NDArray[np.intp]) -> bool:
    """Whether gaze moves at most samples or, where a camera's frames are repeated, every few."""
    total = stays.sum()
    is_restless = stays.size > total / 2 or stays[stays <= _REPEATED_FRAMES].sum() > 0.9 * total
    return bool(is_restless and total >= _ENOUGH_TO_JUDGE)


def _most_held(x: Floats, y: Floats, lengths: NDArray[np.intp]) -> list[Point]:
    """Any point may be a code, as when zeros were converted to pixels with the rest."""
    longest = lengths.argmax()
    return [(float(x[longest]), float(y[longest]))] if lengths[longest] > 2 else []
