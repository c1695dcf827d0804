"""COCO annotation files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from builders.core.errors import InputError
from builders.core.files import read_json
from builders.gaze.areas import BOX
from builders.stimuli.licences import licence_id


@dataclass(frozen=True)
class Coco:
    pictures: pl.DataFrame
    annotations: dict[int, dict[str, Any]]
    """By id, as the file has them: few are ever needed, and their outlines are large."""
    categories: dict[int, str]

    def boxes(self, ids: list[int]) -> pl.DataFrame:
        """These objects, in this order, with their boxes in the picture's pixels."""
        chosen = [self.annotations[id_] for id_ in ids]
        corners = pl.Series([a["bbox"] for a in chosen], dtype=pl.List(pl.Float64), strict=False)
        return pl.DataFrame(
            {
                "object_id": [str(id_) for id_ in ids],
                "picture_id": [str(a["image_id"]) for a in chosen],
                "category": [self.categories[a["category_id"]] for a in chosen],
            },
            dict.fromkeys(["object_id", "picture_id", "category"], pl.String),
        ).with_columns(corners.list.get(at).alias(name) for at, name in enumerate(BOX))


def read_coco(path: Path) -> Coco:
    data = read_json(path)
    try:
        return Coco(
            pictures_of(data),
            {annotation["id"]: annotation for annotation in data["annotations"]},
            {category["id"]: category["name"] for category in data["categories"]},
        )
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is not a COCO instances file: it lacks {error}.") from error


def pictures_of(data: dict[str, Any]) -> pl.DataFrame:
    licences = {entry["id"]: licence_id(entry["name"]) for entry in data.get("licenses", ())}
    images = data["images"]
    return pl.DataFrame(
        {
            "picture_id": [str(image["id"]) for image in images],
            "picture_file": [image["file_name"] for image in images],
            "picture_width": [image.get("width") for image in images],
            "picture_height": [image.get("height") for image in images],
            "picture_license": [licences.get(image.get("license")) for image in images],
            # COCO does not name photographers; the Flickr address leads to them.
            "picture_credit": [i.get("flickr_url") or f"COCO image {i['id']}" for i in images],
        },
        schema_overrides={
            "picture_width": pl.Int64,
            "picture_height": pl.Int64,
            "picture_license": pl.String,
        },
    )
