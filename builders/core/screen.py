"""Screen geometry: pixels count from the top left, and the eye faces the centre."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from builders.core.errors import InputError

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Screen:
    """A display. Its physical size and distance are needed only for degrees."""

    width_px: int
    height_px: int
    width_mm: float | None = None
    height_mm: float | None = None
    distance_mm: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not value > 0:
                raise InputError(f"The screen's {name} must be above 0, not {value}.")

    @property
    def has_degrees(self) -> bool:
        """One side in mm is enough, because pixels are then taken to be square."""
        return self.distance_mm is not None and (self.width_mm or self.height_mm) is not None

    @property
    def pixel_mm(self) -> tuple[float, float]:
        """Width and height of one pixel."""
        across = self.width_mm and self.width_mm / self.width_px
        down = self.height_mm and self.height_mm / self.height_px
        if not (either := across or down):
            raise InputError("This needs the screen's size: set width_mm and height_mm.")
        return across or either, down or either

    def sight_lines(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats, float]:
        """The vectors from the eye to points on the screen, in mm."""
        if self.distance_mm is None or not self.has_degrees:
            raise InputError(
                "Degrees need the screen's geometry: set width_mm, height_mm and distance_mm."
            )
        across, down = self.pixel_mm
        return (
            (np.asarray(x, np.float64) - self.width_px / 2) * across,
            (np.asarray(y, np.float64) - self.height_px / 2) * down,
            self.distance_mm,
        )

    def degrees_between(self, x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike) -> Floats:
        """The visual angle between two points, exact anywhere on the screen."""
        return angle_between(self.sight_lines(x0, y0), self.sight_lines(x1, y1))


Vectors = tuple[Floats, Floats, Floats | float]


def angle_between(a: Vectors, b: Vectors) -> Floats:
    """Degrees between 3D vectors, by atan2, which stays accurate for tiny angles."""
    (ax, ay, az), (bx, by, bz) = a, b
    cross = np.sqrt((ay * bz - az * by) ** 2 + (az * bx - ax * bz) ** 2 + (ax * by - ay * bx) ** 2)
    angle: Floats = np.degrees(np.arctan2(cross, ax * bx + ay * by + az * bz))
    return angle
