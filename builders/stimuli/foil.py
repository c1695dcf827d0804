"""FOIL-COCO's files, as pairs of a correct caption and its foil."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from builders.core.errors import InputError
from builders.core.files import read_json
from builders.core.progress import log
from builders.stimuli.coco import pictures_of

# The files name no categories. These are COCO's, each by the noun that a caption would use.
_NOUNS = {
    "vehicle": "bicycle car motorcycle airplane bus train truck boat",
    "outdoor": "light hydrant sign meter bench",
    "animal": "bird cat dog horse sheep cow elephant bear zebra giraffe",
    "accessory": "backpack umbrella handbag tie suitcase",
    "sports": "frisbee skis snowboard ball kite bat glove skateboard surfboard racket",
    "kitchen": "bottle glass cup fork knife spoon bowl",
    "food": "banana apple sandwich orange broccoli carrot pizza donut cake",
    "furniture": "chair couch plant bed table toilet",
    "electronic": "tv laptop mouse remote keyboard phone",
    "appliance": "microwave oven toaster sink refrigerator",
    "indoor": "book clock vase scissors drier toothbrush",
}
SUPERCATEGORIES = {noun: name for name, nouns in _NOUNS.items() for noun in nouns.split()}

_WORD = re.compile(r"\w+")
_PAIR = ["picture_id", "correct", "foil", "target_word", "foil_word"]


def read_foil(path: Path) -> pl.DataFrame:
    """A row for each pair, with its picture. Its captions differ in the swapped word alone."""
    data = read_json(path)
    try:
        pictures = pictures_of(data).unique("picture_id", keep="first")
        foils = [row for row in data["annotations"] if row["foil"]]
        found = list(_pairs(data["annotations"], foils))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a FOIL-COCO file: it lacks or misuses {error}.") from error
    if not found:
        raise InputError(f"{path} has no foil that is a correct caption with one noun swapped.")
    if unpaired := len(foils) - len(found):
        log.info(
            "%s: %d of %d foils are left out, as they are not a correct caption with one noun swapped.",
            path.name, unpaired, len(foils),
        )  # fmt: skip
    return (
        pl.DataFrame(found, dict.fromkeys(_PAIR, pl.String), orient="row")
        .join(pictures, on="picture_id", maintain_order="left")
        .with_columns(
            supercategory=pl.col("target_word").replace_strict(SUPERCATEGORIES, default=None)
        )
    )


def _pairs(rows: list[dict[str, Any]], foils: list[dict[str, Any]]) -> Iterator[tuple[str, ...]]:
    """By picture and text, since neither `foil_id` nor `id` is known to join a pair."""
    originals: dict[int, set[str]] = defaultdict(set)
    for row in rows:
        if not row["foil"]:
            originals[row["image_id"]].add(row["caption"].lower())
    for row in foils:
        target, foil = row["target_word"].lower(), row["foil_word"].lower()
        words = _WORD.findall(row["caption"].lower())
        for caption in sorted(c for c in originals[row["image_id"]] if target in c):
            own = _WORD.findall(caption)
            if len(own) != len(words):
                continue
            if {(a, b) for a, b in zip(own, words, strict=True) if a != b} == {(target, foil)}:
                swapped = _reworded(caption, words)
                yield str(row["image_id"]), _sentence(caption), _sentence(swapped), target, foil
                break


def _reworded(caption: str, words: list[str]) -> str:
    """These words in that caption's spacing and punctuation, which then give nothing away."""
    remaining = iter(words)
    return _WORD.sub(lambda _: next(remaining), caption)


def _sentence(caption: str) -> str:
    return " ".join(caption.split()).rstrip(" .!").capitalize() + "."
