"""Gaze in the forms that a vision-language model can be given.

Points are (x, y) in the picture's pixels. The paper gives no sizes, so these are ours. They are
shares of the picture's height, so that a smaller copy of a picture looks the same.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from builders.core.errors import InputError
from builders.core.screen import Floats, Screen
from builders.iris.filters import (
    PAPER_SCREEN,
    RADIUS_DEG,
    WINDOW_MS,
    median_point,
    select_fixations,
)
from builders.stimuli.pictures import open_picture

Fixations = pl.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]]

# On the paper's screen, a degree is about 1/31 of the height.
_DISC = 1 / 30
_BLUR = 1 / 31
_NEIGHBOURHOOD = 2 / 31
_BOX_MARGIN = 1 / 31
_CROP = 1 / 3
_HEAT_OPACITY = 0.7
_OVERSAMPLING = 4


def mark_gaze(
    picture: Image.Image | str | os.PathLike[str],
    fixations: Fixations,
    onset_ms: float,
    *,
    screen: Screen = PAPER_SCREEN,
    window_ms: float = WINDOW_MS,
    radius_deg: float = RADIUS_DEG,
) -> Image.Image:
    """A copy of the screen's picture, with a cross on each fixation that passes both filters.

    `fixations` has `x`, `y`, `start_ms`, and `end_ms` or `duration_ms`, on the clock of
    `onset_ms`. With none in the window, the copy has no mark.
    """
    if not isinstance(picture, Image.Image):
        picture = open_picture(Path(picture), upright=True)
    if picture.size != (screen.width_px, screen.height_px):
        raise InputError(
            f"The picture is {picture.width} x {picture.height}, but fixations are in the pixels of "
            f"a {screen.width_px} x {screen.height_px} screen. Give the picture as it filled the "
            "screen, and your display as screen=builders.Screen(...)."
        )
    if onset_ms is None or not np.isfinite(onset_ms):
        raise InputError(f"onset_ms is {onset_ms}. Give the time at which speech began.")
    rows = _placed(fixations)
    points, start, end = rows[:, :2], rows[:, 2], rows[:, 3]
    chosen = select_fixations(points, start, end, onset_ms, screen, window_ms, radius_deg)
    return crosses(picture, points[chosen.selected])


def crosses(picture: Image.Image, points: ArrayLike) -> Image.Image:
    """A white cross on a black disc at each point."""
    marked, disc = picture.convert("RGB"), _disc(max(5, round(picture.height * _DISC)) | 1)
    for x, y in np.floor(_points(points)).astype(int).tolist():
        marked.paste(disc, (x - disc.width // 2, y - disc.height // 2), disc)
    return marked


def click(picture: Image.Image, x: float, y: float) -> Image.Image:
    """The paper's "perfect gaze": one cross, where the participant clicked."""
    return crosses(picture, [(x, y)])


def heat_map(picture: Image.Image, points: ArrayLike) -> Image.Image:
    """A Gaussian at each point, summed: clear, through yellow, to red at the peak."""
    marked, sigma = picture.convert("RGB"), picture.height * _BLUR
    if not len(centres := _points(points)):
        return marked
    # Beyond four sigmas nothing shows, so only that part is worked out.
    left, top = np.maximum(centres.min(axis=0) - 4 * sigma, 0).astype(int).tolist()
    right, bottom = np.minimum(centres.max(axis=0) + 4 * sigma, picture.size).astype(int).tolist()
    if right <= left or bottom <= top:
        return marked
    heat = np.zeros((bottom - top, right - left))
    for x, y in centres:
        down, across = np.arange(top, bottom) - y, np.arange(left, right) - x
        heat += np.outer(*(np.exp(-0.5 * (offset / sigma) ** 2) for offset in (down, across)))
    level = Image.fromarray((255 * heat / max(heat.max(), 1)).round().astype(np.uint8))
    red, blue = (Image.new("L", level.size, value) for value in (255, 0))
    colour = Image.merge("RGB", (red, level.point(lambda v: 255 - v), blue))
    marked.paste(colour, (left, top), level.point(lambda v: round(_HEAT_OPACITY * min(255, 2 * v))))
    return marked


def clusters(points: ArrayLike, within_px: float) -> list[Floats]:
    """DBSCAN with one point enough for a cluster, so that a lone fixation is not lost as noise."""
    from scipy.sparse.csgraph import connected_components

    centres = _points(points)
    near = np.linalg.norm(centres[:, None] - centres, axis=2) <= within_px
    count, labels = connected_components(near, directed=False)
    return [centres[labels == label] for label in range(count)]


def boxes(picture: Image.Image, points: ArrayLike) -> Image.Image:
    """A white box, edged in black, around each cluster."""
    marked, line = picture.convert("RGB"), max(1, round(picture.height / 270))
    pen = ImageDraw.Draw(marked)
    for cluster in clusters(points, picture.height * _NEIGHBOURHOOD):
        for colour, edge in (("black", line), ("white", 0)):
            margin = picture.height * _BOX_MARGIN + edge
            corners = np.concatenate([cluster.min(axis=0) - margin, cluster.max(axis=0) + margin])
            pen.rectangle(corners.round().tolist(), outline=colour, width=line + 2 * edge)
    return marked


def coordinates(points: ArrayLike) -> str:
    """Whole pixels, as in "(412, 230), (420, 241)"."""
    return ", ".join(f"({round(x)}, {round(y)})" for x, y in _points(points).tolist())


def crop(picture: Image.Image, points: ArrayLike) -> Image.Image:
    """A square centred on the points' median. What lies beyond the picture is black."""
    if not len(centres := _points(points)):
        raise InputError("A crop needs at least one point.")
    side = max(1, round(picture.height * _CROP))
    left, top = (round(centre - side / 2) for centre in median_point(centres).tolist())
    return picture.crop((left, top, left + side, top + side)).convert("RGB")


DRAWN: Mapping[str, Callable[[Image.Image, ArrayLike], Image.Image]] = {
    "crosses": crosses,
    "heat_map": heat_map,
    "boxes": boxes,
    "crop": crop,
}
"""The forms that are pictures, by name."""


def _points(points: ArrayLike) -> Floats:
    given = np.asarray(points, np.float64)
    if given.size and (given.shape[1:] != (2,) or not np.isfinite(given).all()):
        raise InputError("Give points as a list of (x, y), with no gaps.")
    return given.reshape(-1, 2)


def _placed(fixations: Fixations) -> Floats:
    """Rows of x, y, start and end, without those whose position or time is unknown."""
    rows = pl.DataFrame(fixations, strict=False)
    if rows.is_empty():
        return np.empty((0, 4))
    end = pl.col("end_ms") if "end_ms" in rows else pl.col("start_ms") + pl.col("duration_ms")
    try:
        table = rows.select("x", "y", "start_ms", end_ms=end).cast(pl.Float64).to_numpy()
    except pl.exceptions.PolarsError as error:
        raise InputError(
            "Fixations need numbers in x, y, start_ms, and end_ms or duration_ms. "
            f"These have {', '.join(rows.columns)}."
        ) from error
    placed: Floats = table[np.isfinite(table).all(axis=1)]
    return placed


@cache
def _disc(size: int) -> Image.Image:
    side = size * _OVERSAMPLING
    disc = Image.new("RGBA", (side, side))
    pen, near, far = ImageDraw.Draw(disc), 0.28 * side, 0.72 * side
    pen.ellipse((0, 0, side - 1, side - 1), fill="black")
    for stroke in ((near, near, far, far), (near, far, far, near)):
        pen.line(stroke, fill="white", width=round(side / 8))
    return disc.reduce(_OVERSAMPLING)
