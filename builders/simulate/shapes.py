"""Drawings of a few COCO categories, each 100 units wide, with y pointing down."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from builders.core.screen import Floats

Points = list[tuple[float, float]]
Part = tuple[str, Points]

# A part's paint is one of these four or a colour of its own.
MAIN, DARK, LIGHT, HOLE = "main", "dark", "light", "hole"
_INK, _CREAM, _GLASS, _STEEL, _DOUGH = "#33353f", "#fffaf0", "#d9eef7", "#b9bec8", "#dca868"


@dataclass(frozen=True, eq=False)
class Category:
    """A COCO category and how to draw it: parts from back to front, within an outline."""

    id: int
    name: str
    supercategory: str
    height: float
    outline: Points
    parts: list[Part]

    @cached_property
    def unit_outline(self) -> Floats:
        """The outline, scaled to fill a square of side 1."""
        return np.array(self.outline, np.float64) / (100, self.height)

    @cached_property
    def box_share(self) -> float:
        """The share of its box that the outline covers, by the shoelace formula."""
        x, y = self.unit_outline.T
        return abs(float(np.sum(x * np.roll(y, 1) - np.roll(x, 1) * y))) / 2


def _arc(
    x: float, y: float, rx: float, ry: float, start: int, stop: int, steps: int = 48
) -> Points:
    """Part of an ellipse, in degrees clockwise from the right."""
    angles = (math.radians(start + (stop - start) * i / steps) for i in range(steps + 1))
    return [(x + rx * math.cos(angle), y + ry * math.sin(angle)) for angle in angles]


def _oval(x: float, y: float, rx: float, ry: float | None = None, steps: int = 64) -> Points:
    return _arc(x, y, rx, ry or rx, 0, 360, steps)[:-1]


def _slab(left: float, top: float, right: float, bottom: float, radius: float) -> Points:
    """A rectangle with rounded corners."""
    x0, y0, x1, y1 = left + radius, top + radius, right - radius, bottom - radius
    corners = ((x1, y1, 0), (x0, y1, 90), (x0, y0, 180), (x1, y0, 270))
    return [p for x, y, turn in corners for p in _arc(x, y, radius, radius, turn, turn + 90, 8)]


def _ray(x: float, y: float, degrees: float, near: float, far: float, width: float) -> Points:
    """A straight stroke that points away from (x, y)."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = ((near, -width / 2), (far, -width / 2), (far, width / 2), (near, width / 2))
    return [(x + along * cos - side * sin, y + along * sin + side * cos) for along, side in corners]


def _path(*coordinates: float) -> Points:
    return list(zip(coordinates[::2], coordinates[1::2], strict=True))


def _mirrored(right_half: Points) -> Points:
    return right_half + [(100 - x, y) for x, y in reversed(right_half) if x != 50]


def _cup() -> Category:
    rim, base = _arc(37, 10, 37, 10, 180, 360, 4), _arc(37, 70, 37, 18, 0, 180, 6)
    parts = [
        (DARK, _oval(74, 45, 26)),
        (HOLE, _oval(74, 45, 16)),
        (MAIN, [(0, 10), (74, 10), *_arc(37, 70, 37, 18, 0, 180)]),
        (LIGHT, _slab(9, 28, 15, 68, 3)),
        (LIGHT, _oval(37, 10, 37, 10)),
        ("#5b3a29", _oval(37, 10.5, 31, 6.5)),
    ]
    return Category(47, "cup", "kitchen", 88, rim + _arc(74, 45, 26, 26, -90, 90, 6) + base, parts)


def _bowl() -> Category:
    half = _arc(50, 12, 50, 12, -90, 0, 3) + _arc(50, 12, 50, 44, 17, 68, 3) + _path(69, 60)
    parts = [
        (DARK, _slab(31, 48, 69, 60, 3)),
        (MAIN, _arc(50, 12, 50, 44, 0, 180)),
        *((_CREAM, _oval(x, y, 2.6)) for x, y in _arc(50, 24, 39, 14, 25, 155, 6)),
        (LIGHT, _oval(50, 12, 50, 12)),
        (DARK, _oval(50, 12, 45, 8.5)),
    ]
    return Category(51, "bowl", "kitchen", 60, _mirrored(half), parts)


def _donut() -> Category:
    ring = enumerate(_oval(0, 0, 1, steps=144))
    icing = [(50 + x * r, 50 + y * r) for i, (x, y) in ring for r in [44 + 2 * math.sin(i * 0.393)]]
    sprinkles = enumerate(_oval(50, 50, 35, steps=11) + _oval(50, 50, 25, steps=7))
    parts = [
        (_DOUGH, _oval(50, 50, 50)),
        (MAIN, icing),
        *((_CREAM, _ray(x, y, i * 67, -3, 3, 2.2)) for i, (x, y) in sprinkles),
        (_DOUGH, _oval(50, 50, 18)),
        (HOLE, _oval(50, 50, 13)),
    ]
    return Category(60, "donut", "food", 100, _oval(50, 50, 50, steps=20), parts)


def _clock() -> Category:
    parts = [
        (MAIN, _oval(50, 50, 50)),
        (DARK, _oval(50, 50, 39)),
        (_CREAM, _oval(50, 50, 37)),
        *((_INK, _ray(50, 50, hour * 30, 29, 34, 1.8)) for hour in range(12)),
        (_INK, _ray(50, 50, 215, 0, 19, 4)),
        (_INK, _ray(50, 50, 330, 0, 27, 2.8)),
        (MAIN, _oval(50, 50, 4)),
    ]
    return Category(85, "clock", "indoor", 100, _oval(50, 50, 50, steps=20), parts)


def _car() -> Category:
    cabin = _path(10, 19, 21, 3, 26, 0, 58, 0, 63, 3, 77, 19)
    wheels = _arc(77, 41, 11, 11, 0, 180, 4) + _arc(23, 41, 11, 11, 0, 180, 4)
    outline = cabin + _path(96, 19, 100, 25, 100, 39) + wheels + _path(0, 39, 0, 22)
    parts = [
        (MAIN, cabin),
        (MAIN, _slab(0, 18, 100, 42, 8)),
        (_GLASS, _path(18, 18, 26, 5, 41, 5, 41, 18)),
        (_GLASS, _path(45, 18, 45, 5, 58, 5, 69, 18)),
        (DARK, _slab(46, 23, 54, 25.4, 1.2)),
        (_CREAM, _oval(94.5, 26, 3.4, 2.8)),
        *((paint, _oval(x, 41, r)) for x in (23, 77) for paint, r in ((_INK, 11), (_STEEL, 5))),
    ]
    return Category(3, "car", "vehicle", 52, outline, parts)


def _umbrella() -> Category:
    handle = _path(52, 48, 52, 92, 48, 98, 42, 100, 35, 98, 32, 90, 48, 90, 48, 48)
    parts = [
        (_INK, _slab(48, 40, 52, 91, 1)),
        (_INK, _arc(42, 90, 10, 10, 0, 180) + _arc(42, 90, 6, 6, 180, 0)),
        (MAIN, _arc(50, 48, 50, 48, 180, 360)),
        (LIGHT, _arc(50, 48, 25, 48, 180, 360)),
        (MAIN, _arc(50, 48, 25, 48, 180, 270) + _path(50, 48)),
        (DARK, _arc(50, 48, 50, 48, 180, 270) + _arc(50, 48, 25, 48, 270, 180)),
        *((HOLE, _arc(x, 49, 11, 6, 180, 360)) for x in (12.5, 37, 63, 87.5)),
    ]
    outline = _arc(50, 48, 50, 48, 180, 360, 10) + handle
    return Category(28, "umbrella", "accessory", 100, outline, parts)


def _suitcase() -> Category:
    parts = [
        (_INK, _slab(33, 0, 67, 24, 7)),
        (HOLE, _slab(38, 5, 62, 20, 3)),
        (MAIN, _slab(0, 14, 100, 82, 9)),
        *((DARK, _slab(x, 14, x + 8, 82, 0)) for x in (17, 75)),
        *((_STEEL, _slab(x, 32, x + 11, 41, 2)) for x in (15.5, 73.5)),
        (_CREAM, _slab(40, 54, 62, 68, 2)),
    ]
    half = _path(63, 0, 67, 4, 67, 14, 95, 14, 100, 19, 100, 77, 95, 82)
    return Category(33, "suitcase", "accessory", 82, _mirrored(half), parts)


def _chair() -> Category:
    parts = [
        *((DARK, _slab(x, 4, x + 10, 136, 3)) for x in (14, 76)),
        *((DARK, _slab(x, 20, x + 8, 78, 0)) for x in (35, 57)),
        (MAIN, _slab(12, 0, 88, 30, 7)),
        *((MAIN, _slab(x, 92, x + 12, 150, 3)) for x in (2, 86)),
        (LIGHT, _path(14, 72, 86, 72, 100, 90, 0, 90)),
        (MAIN, _slab(0, 89, 100, 102, 2)),
    ]
    half = _path(88, 0, 86, 72, 100, 90, 98, 150, 86, 150, 86, 136, 76, 136, 76, 102)
    return Category(62, "chair", "furniture", 150, _mirrored(half), parts)


def _kite() -> Category:
    top, right, bottom, left, centre = _path(50, 0, 100, 36, 50, 102, 0, 36, 50, 36)
    parts = [
        (_INK, _slab(49.2, 98, 50.8, 136, 0)),
        *((MAIN, _path(40, y, 60, y + 10, 60, y, 40, y + 10)) for y in (108, 126)),
        (MAIN, [top, right, bottom, left]),
        (LIGHT, [top, right, centre]),
        (DARK, [left, centre, bottom]),
    ]
    half = _path(50, 0, 100, 36, 52, 102, 60, 108, 60, 136)
    return Category(38, "kite", "sports", 136, _mirrored(half), parts)


CATEGORIES = tuple(
    draw() for draw in (_cup, _donut, _car, _umbrella, _bowl, _clock, _suitcase, _chair, _kite)
)
