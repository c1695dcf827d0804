"""Runs of neighbouring samples, handled all at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from builders.core.screen import Floats

Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Runs:
    """The first and last sample of each run. Runs are in order and do not overlap."""

    first: Indices
    last: Indices

    @classmethod
    def of(cls, flags: Flags) -> Self:
        edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
        return cls(edges[::2], edges[1::2] - 1)

    def where(self, keep: Flags) -> "Runs":
        return Runs(self.first[keep], self.last[keep])

    def inside(self, size: int) -> "Runs":
        """Those with a sample on either side."""
        return self.where((self.first > 0) & (self.last < size - 1))

    def joined(self, to_next: Flags) -> "Runs":
        """`to_next` has a flag for each pair of neighbours."""
        joins = np.flatnonzero(to_next)
        return Runs(np.delete(self.first, joins + 1), np.delete(self.last, joins))

    def extended(self, samples: int, size: int) -> "Runs":
        """Each ends that much later, but before the next begins."""
        return Runs(
            self.first, np.minimum(self.last + samples, np.append(self.first, size)[1:] - 1)
        )

    def flags(self, size: int) -> Flags:
        lengths = np.diff(self._edges(), prepend=0, append=size)
        return np.repeat(np.arange(lengths.size) % 2 == 1, lengths)

    def reduce(self, how: np.ufunc, values: Floats | Flags) -> Floats:
        edges = self._edges()
        return how.reduceat(values, edges[edges < values.size], dtype=np.float64)[::2]

    def means(self, values: Floats) -> Floats:
        """Lost samples are left out."""
        is_known = ~np.isnan(values)
        totals = self.reduce(np.add, np.where(is_known, values, 0))
        return totals / self.reduce(np.add, is_known)

    def _edges(self) -> Indices:
        return np.column_stack([self.first, self.last + 1]).ravel()
