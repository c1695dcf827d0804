"""Confidence intervals by a seeded bootstrap."""

import numpy as np
from numpy.typing import ArrayLike

from builders.release.evaluation import Estimate

_RESAMPLES = 2000


def mean_with_interval(
    values: ArrayLike, groups: ArrayLike | None = None, seed: int = 0
) -> Estimate:
    """Rows of one group, such as a person's, are not independent, so whole groups are resampled."""
    values = np.asarray(values, np.float64)
    known = ~np.isnan(values)
    if not known.any():
        return Estimate(None)
    labels = np.arange(values.size) if groups is None else np.asarray(groups)
    group = np.unique(labels[known], return_inverse=True)[1]
    sums, counts = np.bincount(group, values[known]), np.bincount(group)
    mean = float(values[known].mean())
    if counts.size < 2:
        return Estimate(mean)
    rng = np.random.default_rng(seed)
    draws = (rng.integers(counts.size, size=counts.size) for _ in range(_RESAMPLES))
    low, high = np.percentile(
        [sums[draw].sum() / counts[draw].sum() for draw in draws], [2.5, 97.5]
    )
    return Estimate(mean, float(low), float(high))
