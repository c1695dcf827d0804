"""Drawn scenes in which some objects look alike, so that only words tell which one is meant."""

import random
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from builders.core.screen import Floats
from builders.simulate.shapes import CATEGORIES, DARK, HOLE, LIGHT, MAIN, Category

if TYPE_CHECKING:
    from PIL.Image import Image

Box = tuple[float, float, float, float]

COLOURS = {
    "red": (214, 58, 56),
    "orange": (242, 136, 44),
    "yellow": (246, 204, 50),
    "green": (66, 162, 92),
    "blue": (54, 120, 208),
    "purple": (136, 84, 190),
    "pink": (244, 140, 184),
}
_BACKDROPS = ((240, 228, 208), (221, 233, 238), (226, 235, 220), (240, 226, 222), (229, 227, 238))
CREDIT = "Synthetic, drawn by gazepack"
"""It stands where COCO gives a picture's address, so that no drawing is credited to COCO."""

# As in COCO, a few categories are common and others rare.
_FREQUENCIES = [1 / rank**1.3 for rank in range(1, len(CATEGORIES) + 1)]
_CELL_PX = 155
_OVERSAMPLING = 4


@dataclass(frozen=True)
class SceneObject:
    """An object and its box (x, y, width, height) in the picture's pixels."""

    category: Category
    colour: str
    box: Box

    @cached_property
    def centre(self) -> tuple[float, float]:
        x, y, width, height = self.box
        return x + width / 2, y + height / 2

    @property
    def outline(self) -> Floats:
        """A polygon, one (x, y) a row, that touches all four sides of the box."""
        x, y, width, height = self.box
        outline: Floats = self.category.unit_outline * (width, height) + (x, y)
        return outline.round(2)


@dataclass(frozen=True)
class Scene:
    """Objects whose boxes do not overlap. No two share both category and colour."""

    width: int
    height: int
    backdrop: tuple[int, int, int]
    objects: tuple[SceneObject, ...]

    @cached_property
    def picture(self) -> "Image":
        """Drawn when first asked for."""
        picture = _backdrop(self)
        for thing in self.objects:
            _paste_with_shadow(picture, thing)
        return picture


def make_scene(seed: int, width: int = 640, height: int = 480, *, large: bool = False) -> Scene:
    """A scene whose first objects, two or more, share a category. `large` enlarges the first."""
    rng = random.Random(seed)
    cells = _cells(width, height, large, rng)
    count = min(len(cells), rng.randint(6, 9))
    alike = rng.choices(CATEGORIES, _FREQUENCIES)[0]
    categories = [alike] * min(count, rng.randint(2, 4))
    others = [category for category in CATEGORIES if category is not alike]
    categories += rng.sample(others, count - len(categories), counts=[2] * len(others))
    palettes = {
        c: rng.sample(list(COLOURS), categories.count(c)) for c in dict.fromkeys(categories)
    }
    objects = tuple(
        SceneObject(category, palettes[category].pop(), _box_within(cell, category, rng))
        for category, cell in zip(categories, cells, strict=False)
    )
    return Scene(width, height, rng.choice(_BACKDROPS), objects)


def _cells(width: int, height: int, large: bool, rng: random.Random) -> list[Box]:
    """The cells of a grid in random order; with `large`, the first is four of them joined."""
    columns, rows = max(3, round(width / _CELL_PX)), max(2, round(height / _CELL_PX))
    across, down = width / columns, height / rows
    free = [(column, row) for column in range(columns) for row in range(rows)]
    rng.shuffle(free)
    cells = []
    if large:
        left, top = rng.randrange(columns - 1), rng.randrange(rows - 1)
        cells.append((left * across, top * down, 2 * across, 2 * down))
        free = [(c, r) for c, r in free if c - left not in (0, 1) or r - top not in (0, 1)]
    return cells + [(column * across, row * down, across, down) for column, row in free]


def _box_within(cell: Box, category: Category, rng: random.Random) -> Box:
    left, top, across, down = cell
    margin = 0.05 * min(across, down)
    room_x, room_y = across - 2 * margin, down - 2 * margin
    least = 0.92 if min(across, down) > 1.5 * _CELL_PX else 0.62
    width = min(room_x, room_y * 100 / category.height) * rng.uniform(least, 0.96)
    height = width * category.height / 100
    x = left + margin + rng.uniform(0, room_x - width)
    y = top + margin + rng.uniform(0, room_y - height)
    return round(x, 2), round(y, 2), round(width, 2), round(height, 2)


def _backdrop(scene: Scene) -> "Image":
    """A softly checked cloth, lit from above the middle."""
    from PIL import Image

    y, x = np.ogrid[: scene.height, : scene.width]
    checks = 0.014 * (x // 40 % 2 + y // 40 % 2)
    light = 1.05 - 0.16 * ((x / scene.width - 0.5) ** 2 + (y / scene.height - 0.35) ** 2) - checks
    return Image.fromarray((light[..., None] * scene.backdrop).clip(0, 255).astype(np.uint8))


def _paste_with_shadow(picture: "Image", thing: SceneObject) -> None:
    from PIL import Image, ImageDraw, ImageFilter

    x, y, width, height = thing.box
    margin = 12
    left, top = int(x) - margin, int(y) - margin
    size = [(int(side) + 2 * margin) * _OVERSAMPLING for side in (width, height)]
    layer = Image.new("RGBA", (size[0], size[1]))
    pen, paints = ImageDraw.Draw(layer), _paints(COLOURS[thing.colour])
    for paint, points in thing.category.parts:
        placed = (np.array(points) * width / 100 + (x - left, y - top)) * _OVERSAMPLING
        pen.polygon(placed.ravel().tolist(), fill=paints.get(paint, paint))
    layer = layer.reduce(_OVERSAMPLING)
    shadow = layer.getchannel("A").filter(ImageFilter.GaussianBlur(4)).point(lambda a: a * 0.3)
    picture.paste((60, 50, 60), (left + 3, top + 5), shadow)
    picture.paste(layer, (left, top), layer)


def _paints(colour: tuple[int, int, int]) -> dict[str, tuple[int, ...]]:
    return {
        MAIN: colour,
        DARK: tuple(round(channel * 0.8) for channel in colour),
        LIGHT: tuple(round(channel + (255 - channel) * 0.35) for channel in colour),
        HOLE: (0, 0, 0, 0),
    }
