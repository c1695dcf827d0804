"""COCO's objects as they lie on the screen."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as coco_mask

from builders.core.progress import track
from builders.core.screen import Screen
from builders.gaze.areas import BOX
from builders.stimuli.coco import Coco
from builders.stimuli.pictures import PLACEMENT, box_on_screen

OBJECTS = pl.Schema(
    {"object_id": pl.String, "picture_id": pl.String, "category": pl.String}
    | dict.fromkeys(BOX, pl.Float64)
    | {"is_crowd": pl.Boolean, "area_px": pl.Float64, "mask": pl.List(pl.Int64)}
)

Pixels = NDArray[np.uint8]


def objects_on_screen(coco: Coco, pictures: pl.DataFrame, screen: Screen) -> pl.DataFrame:
    """Every annotated object of these pictures, which must have their placement."""
    placed = pictures.select("picture_id", "picture_width", "picture_height", *PLACEMENT).unique()
    wanted = set(placed["picture_id"])
    ids = sorted(id_ for id_, a in coco.annotations.items() if str(a["image_id"]) in wanted)
    objects = coco.boxes(ids).join(placed, on="picture_id", maintain_order="left")
    masks = [
        _run_lengths(coco.annotations[id_].get("segmentation"), row, screen)
        for id_, row in zip(track(ids, "Fitting masks"), objects.iter_rows(named=True), strict=True)
    ]
    mask_area = pl.col("mask").list.gather_every(2, offset=1).list.sum()
    return (
        objects.with_columns(
            *box_on_screen(),
            is_crowd=pl.Series([bool(coco.annotations[id_].get("iscrowd")) for id_ in ids]),
            mask=pl.Series(masks, dtype=pl.List(pl.Int64)),
        )
        .with_columns(
            area_px=mask_area.fill_null((pl.col("box_width") * pl.col("box_height")).round(2))
        )
        .select(OBJECTS.names())
        .cast(OBJECTS)
    )


def _run_lengths(outline: Any, row: dict[str, Any], screen: Screen) -> list[int] | None:
    draw = _from_run_lengths if isinstance(outline, dict) else _from_polygons
    if not outline or (pixels := draw(outline, row, screen)) is None:
        return None
    flat = pixels.ravel(order="F")
    changes = np.flatnonzero(flat[1:] != flat[:-1]) + 1
    runs: list[int] = np.diff(changes, prepend=0, append=flat.size).tolist()
    return [0, *runs] if flat[0] else runs


def _from_polygons(
    polygons: list[list[float]], row: dict[str, Any], screen: Screen
) -> Pixels | None:
    scale = (row["shown_width"] / row["picture_width"], row["shown_height"] / row["picture_height"])
    moved = [
        (np.reshape(points, (-1, 2)) * scale + (row["shown_x"], row["shown_y"])).ravel().tolist()
        for points in polygons
        if len(points) >= 6  # pycocotools would take two points for a box.
    ]
    if not moved:
        return None
    parts = coco_mask.frPyObjects(moved, screen.height_px, screen.width_px)
    return np.asarray(coco_mask.decode(coco_mask.merge(parts)))


def _from_run_lengths(encoded: dict[str, Any], row: dict[str, Any], screen: Screen) -> Pixels:
    if isinstance(encoded["counts"], list):
        encoded = coco_mask.frPyObjects(encoded, *encoded["size"])
    shown = Image.fromarray(coco_mask.decode(encoded)).resize(
        (row["shown_width"], row["shown_height"]), Image.Resampling.NEAREST
    )
    canvas = Image.new("L", (screen.width_px, screen.height_px))
    canvas.paste(shown, (row["shown_x"], row["shown_y"]))
    return np.asarray(canvas)
