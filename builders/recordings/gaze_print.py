"""A few hashes by which a recording is known again, under any name and in any format.

Each hash is of a short stretch of gaze, and only the lowest are kept. Two files that hold the same
gaze keep the same ones, even if one holds only a part. No gaze can be recovered from them.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from builders.core.numbers import floats
from builders.core.screen import Floats
from builders.recordings.recording import Recording

GazePrint = Mapping[str, Sequence[int]]
"""Hashes in rising order, by what they were made from. Stored, so their recipe must not change."""

_KEPT = 48
# Coarse, because formats round positions differently.
_FIXATION_PX, _SAMPLE_PX = 8, 4
_JUMP_PX = 12.25


def gaze_print(recording: Recording, used: pl.DataFrame) -> GazePrint:
    """`used` are the fixations that a build takes from the recording, which may be detected ones."""
    of_each_eye = recording.fixations.partition_by("eye")
    clocked = recording.fixations if recording.trials is None else recording.fixations.clear()
    return fixation_print(used) | {
        "tracker": _lowest(map(_fixation_pairs, of_each_eye)),
        "clock": _lowest([np.column_stack([clocked["start_ms"].round(), _coarse(clocked)])]),
        "samples": _lowest(_jumps(x, y) for x, y in _traces(recording.samples)),
    }


def fixation_print(used: pl.DataFrame) -> dict[str, Sequence[int]]:
    """The part of a print that a release's fixations give too."""
    return {"used": _lowest([_fixation_pairs(used)])}


def shared_gaze(a: GazePrint, b: GazePrint, common: Collection[int] = ()) -> int:
    """How many hashes show that these are one recording, or 0. `common` ones show nothing."""
    count = 0
    for kind in a.keys() & b.keys():
        # Above the highest hash that either kept, it is not known what that one has.
        limit = min((p[kind][-1] for p in (a, b) if len(p[kind]) == _KEPT), default=np.inf)
        ours, theirs = ({h for h in p[kind] if h <= limit and h not in common} for p in (a, b))
        if len(both := ours & theirs) >= max(2, min(len(ours), len(theirs)) / 2):
            count += len(both)
    return count


def _coarse(fixations: pl.DataFrame) -> Floats:
    coarse = fixations.select(pl.col("duration_ms").round(), pl.col("x", "y") // _FIXATION_PX)
    return coarse.to_numpy().reshape(-1, 3)


def _fixation_pairs(fixations: pl.DataFrame) -> Floats:
    """Two people may share a fixation by chance, but hardly two in a row."""
    each = _coarse(fixations)
    return np.hstack([each[:-1], each[1:]])


def _traces(samples: pl.DataFrame) -> Iterator[Sequence[Floats]]:
    """Each eye's x and y, and their average, since an export may hold only that."""
    eyes = [
        [floats(samples[f"{eye}_{axis}"]) for axis in "xy"]
        for eye in ("left", "right")
        if samples[f"{eye}_x"].count()
    ]
    yield from eyes
    if len(eyes) == 2:
        yield [(left + right) / 2 for left, right in zip(*eyes, strict=True)]


def _jumps(x: Floats, y: Floats) -> Floats:
    """Four samples around each large step. Still gaze would be alike in everyone."""
    around = np.flatnonzero(np.abs(np.diff(x[1:-1])) > _JUMP_PX)[:, None] + np.arange(4)
    jumps: Floats = np.floor(np.hstack([x[around], y[around]]) / _SAMPLE_PX)
    return jumps


def _lowest(stretches: Iterable[Floats]) -> list[int]:
    hashes = [_hashed(rows[np.isfinite(rows).all(axis=1)]) for rows in stretches]
    lowest: list[int] = np.unique(np.concatenate(hashes))[:_KEPT].tolist() if hashes else []
    return lowest


def _hashed(rows: Floats) -> NDArray[np.uint64]:
    """Written out, because no library promises the same hash in its next version."""
    hashes = np.ones(len(rows), np.uint64)
    for column in rows.astype(np.int64).astype(np.uint64).T:
        hashes = (hashes + column) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(31)
    return hashes >> np.uint64(12)
