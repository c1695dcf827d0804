"""Statistics by group that add up in row order, so that no thread count changes a digit."""

import numpy as np
from numpy.typing import NDArray

from builders.core.screen import Floats


def summarise(group: NDArray[np.integer], values: Floats, size: int) -> dict[str, Floats]:
    """For each group below `size`. NaN values are skipped, and what has too few values is NaN."""
    known = ~np.isnan(values)
    group, values = group[known], values[known]
    count = np.bincount(group, minlength=size).astype(np.float64)
    total = np.bincount(group, values, size).astype(np.float64)
    mean = total / np.where(count > 0, count, np.nan)
    squares = np.bincount(group, (values - mean[group]) ** 2, size)
    least, most = np.full((2, size), np.nan)
    np.fmin.at(least, group, values)
    np.fmax.at(most, group, values)
    sd = np.sqrt(squares / np.where(count > 1, count - 1, np.nan))
    return {"count": count, "total": total, "mean": mean, "sd": sd, "min": least, "max": most}


def ends(group: NDArray[np.integer], values: Floats, size: int) -> dict[str, Floats]:
    """Each group's first and last value. Groups must be in order."""
    first, last = np.full((2, size), np.nan)
    present, starts, counts = np.unique(group, return_index=True, return_counts=True)
    first[present], last[present] = values[starts], values[starts + counts - 1]
    return {"first": first, "last": last}
