"""A synthetic FOIL-COCO of any size, in the layout of the original files and with their flaw."""

import random
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from builders.core.files import json_bytes, write_atomically
from builders.core.progress import track
from builders.simulate.scenes import CREDIT, Scene, make_scene
from builders.simulate.shapes import CATEGORIES

_INFO = {"description": "Synthetic: scenes drawn and captioned by gazepack. Not FOIL-COCO data."}
_LICENSES = [
    {"id": 3, "name": "Attribution-NoDerivs License"},
    {"id": 4, "name": "Attribution License"},
]
_FOLDERS = {"train": "train2014", "test": "val2014"}
_SENTENCES = (
    "one {} is in the same picture as one {}",
    "there is one {} and also one {}",
    "this drawing shows one {} along with one {}",
    "besides one {} you can see one {}",
)


def write_foil(root: Path, train: int, test: int, seed: int) -> None:
    """Write both files and their pictures. Only correct captions have capitals and full stops."""
    rng, picture_ids, row_ids = random.Random(seed), count(1), count(1)
    for (split, folder), size in zip(_FOLDERS.items(), (train, test), strict=True):
        (root / folder).mkdir(parents=True, exist_ok=True)
        images, annotations = [], []
        for _ in track(range(size), "Making scenes"):
            id_, scene = next(picture_ids), make_scene(rng.getrandbits(64))
            name = f"COCO_{folder}_{id_:012d}.jpg"
            scene.picture.save(root / folder / name, quality=92)
            about = {"width": scene.width, "height": scene.height, "flickr_url": CREDIT}
            images.append({"id": id_, "file_name": name, "license": 4 if id_ % 9 else 3, **about})
            annotations += [
                {"id": next(row_ids), "foil_id": next(row_ids), "image_id": id_, **row}
                for row in _captions(scene, "ORIG" if split == "test" else "", rng)
            ]
        rng.shuffle(annotations)
        data = {"info": _INFO, "licenses": _LICENSES, "images": images, "annotations": annotations}
        write_atomically(root / f"foilv1.0_{split}_2017.json", json_bytes(data))


def _captions(scene: Scene, no_word: str, rng: random.Random) -> Iterator[dict[str, Any]]:
    """Two correct captions, each with a foil that names something absent."""
    present = {thing.category for thing in scene.objects}
    absent = [category.name for category in CATEGORIES if category not in present]
    for sentence in rng.sample(_SENTENCES, 2):
        target, other = rng.sample(scene.objects, 2)
        right, wrong = target.category.name, rng.choice(absent)
        order = rng.choice([1, -1])
        correct, foil = (
            sentence.format(
                *[f"{target.colour} {noun}", f"{other.colour} {other.category.name}"][::order]
            )
            for noun in (right, wrong)
        )
        unswapped = {"target_word": no_word, "foil_word": no_word}
        yield {"caption": f"{correct.capitalize()}.", "foil": False, **unswapped}
        yield {"caption": foil, "foil": True, "target_word": right, "foil_word": wrong}
