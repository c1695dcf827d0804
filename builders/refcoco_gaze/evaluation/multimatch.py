"""MultiMatch's duration component, for many pairs at once."""

from typing import NamedTuple

import numpy as np

from builders.core.screen import Floats
from builders.refcoco_gaze.evaluation.scanpaths import Ints, Pairs, Scanpaths, starts_of

_FEWEST_FIXATIONS = 3
_CELLS_AT_ONCE = 1_000_000


class _Saccades(NamedTuple):
    """The last axis is the scanpath."""

    across: Floats
    down: Floats
    duration_ms: Floats
    """Of the fixation that the saccade leaves."""
    lengths: Ints

    def take(self, paths: Ints) -> "_Saccades":
        lengths = self.lengths[paths]
        across, down, duration = (side[: lengths.max()].take(paths, axis=1) for side in self[:3])
        return _Saccades(across, down, duration, lengths)


def duration_similarity(pairs: Pairs) -> Floats:
    ours, theirs = _saccades(pairs.predicted), _saccades(pairs.human)
    # Pairs of like length go together, so that little is spent on padding.
    order = np.lexsort((ours.lengths[pairs.first], theirs.lengths[pairs.second]))
    step = max(_CELLS_AT_ONCE // int(ours.lengths.max() * theirs.lengths.max()), 1)
    scores = np.empty(order.size)
    for start in range(0, order.size, step):
        some = order[start : start + step]
        scores[some] = _aligned(ours.take(pairs.first[some]), theirs.take(pairs.second[some]))
    return scores


def _aligned(a: _Saccades, b: _Saccades) -> Floats:
    """Walk back along the cheapest alignment. A tie goes to the diagonal, then to a step in `a`."""
    total = _alignment_costs(a, b)
    i, j, pair = a.lengths.copy(), b.lengths.copy(), np.arange(a.lengths.size)
    gaps = np.full((pair.size, (i + j).max() - 1), np.inf)
    for step in range(gaps.shape[1]):
        ours, theirs = a.duration_ms[i - 1, pair], b.duration_ms[j - 1, pair]
        gaps[pair, step] = np.abs(ours - theirs) / np.maximum(ours, theirs).clip(1e-9)
        both, back_a, back_b = (
            total[i - 1, j - 1, pair],
            total[i - 1, j, pair],
            total[i, j - 1, pair],
        )
        diagonal = both <= np.minimum(back_a, back_b)
        i, j = i - (diagonal | (back_a <= back_b)), j - (diagonal | (back_a > back_b))
        i, j, pair = i[i > 0], j[i > 0], pair[i > 0]
    gaps.sort()
    steps, pair = np.isfinite(gaps).sum(1), np.arange(len(gaps))
    return np.asarray(1 - (gaps[pair, (steps - 1) // 2] + gaps[pair, steps // 2]) / 2)


def _alignment_costs(a: _Saccades, b: _Saccades) -> Floats:
    """At [i, j], the least summed vector difference that aligns the first i and j saccades."""
    total = np.full((len(a.across) + 1, len(b.across) + 1, a.lengths.size), np.inf)
    total[0, 0] = 0
    for i in range(len(a.across)):
        costs = np.sqrt((a.across[i] - b.across) ** 2 + (a.down[i] - b.down) ** 2)
        above = np.minimum(total[i, :-1], total[i, 1:])
        for j, cost in enumerate(costs):
            total[i + 1, j + 1] = cost + np.minimum(above[j], total[i + 1, j])
    return total


def _saccades(scanpaths: Scanpaths) -> _Saccades:
    """A short scanpath is filled up with 1 ms at (1, 1), as in the authors' Gazeformer code."""
    path = scanpaths.fixations["path"].to_numpy()
    lengths = np.bincount(path, minlength=scanpaths.paths.height)
    filled = np.maximum(lengths, _FEWEST_FIXATIONS)
    values = np.ones((3, filled.max(), lengths.size))
    values[:, np.arange(path.size) - starts_of(lengths)[path], path] = (
        scanpaths.fixations.select("column", "row", "duration_ms").to_numpy().T
    )
    across, down = np.diff(values[:2], axis=1)
    return _Saccades(across, down, values[2, :-1], filled - 1)
