"""A synthetic RefCOCO of any size, in the layout of the original download."""

import pickle
import random
from itertools import count
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from builders.core.files import write_atomically
from builders.core.progress import track
from builders.simulate.expressions import describe
from builders.simulate.scenes import Scene, SceneObject, make_scene
from builders.simulate.shapes import CATEGORIES

Record = dict[str, Any]

_INFO = {
    "description": "Synthetic: scenes drawn and described by gazepack. Not COCO or RefCOCO data.",
    "version": "1.0",
    "contributor": "gazepack",
}
_NO_DERIVATIVES, _ATTRIBUTION = 3, 4
_LICENSES = [
    {
        "url": "http://creativecommons.org/licenses/by-nc-nd/2.0/",
        "id": _NO_DERIVATIVES,
        "name": "Attribution-NonCommercial-NoDerivs License",
    },
    {
        "url": "http://creativecommons.org/licenses/by/2.0/",
        "id": _ATTRIBUTION,
        "name": "Attribution License",
    },
]
_HELD_OUT = {2: "val", 5: "testA", 8: "testB"}


def write_refcoco(root: Path, pictures: int, seed: int, *, draw: bool = True) -> None:
    """Write the refs, the instances and, with `draw`, the pictures.

    Unusual pictures come at fixed, coprime intervals, so that even a small set has each kind.
    """
    rng = random.Random(seed)
    folder = root / "images" / "mscoco" / "images" / "train2014"
    source = _Source()
    for index in track(range(pictures), "Making scenes"):
        scene = make_scene(rng.getrandbits(64), *_size(index, rng), large=index % 7 == 1)
        file_name = source.add(scene, index, rng)
        if draw:
            folder.mkdir(parents=True, exist_ok=True)
            scene.picture.save(folder / file_name, quality=92, subsampling=0)
    write_atomically(root / "refcoco" / "refs(unc).p", pickle.dumps(source.refs, protocol=2))
    write_atomically(root / "refcoco" / "instances.json", to_json(source.instances()))


def _size(index: int, rng: random.Random) -> tuple[int, int]:
    if index % 11 == 3:
        return rng.choice([(480, 640), (427, 640)])
    if index % 13 == 6:
        return 640, 280
    return rng.choice([(640, 480), (640, 427)])


class _Source:
    """The records of both files, gathered a scene at a time."""

    def __init__(self) -> None:
        self.images: list[Record] = []
        self.annotations: list[Record] = []
        self.refs: list[Record] = []
        self._sentence_ids = count()

    def add(self, scene: Scene, index: int, rng: random.Random) -> str:
        """Add a scene with two or three refs, and return its picture's file name."""
        image_id = index + 1
        stem = f"COCO_train2014_{image_id:012d}"
        self.images.append(
            {
                "license": _NO_DERIVATIVES if index % 17 == 4 else _ATTRIBUTION,
                "file_name": f"{stem}.jpg",
                "height": scene.height,
                "width": scene.width,
                "id": image_id,
            }
        )
        targets = scene.objects[: rng.randint(2, 3)]
        for position, thing in enumerate(rng.sample(scene.objects, len(scene.objects))):
            annotation_id = len(self.annotations) + 1
            self.annotations.append(_annotation(thing, annotation_id, image_id))
            if thing in targets:
                texts = describe(scene, thing, 3 if rng.random() < 0.8 else 2, rng)
                sentences = [_sentence(raw, next(self._sentence_ids)) for raw in texts]
                self.refs.append(
                    {
                        "sent_ids": [sentence["sent_id"] for sentence in sentences],
                        "file_name": f"{stem}_{position}.jpg",
                        "ann_id": annotation_id,
                        "ref_id": len(self.refs),
                        "image_id": image_id,
                        "split": _HELD_OUT.get(index % 10, "train"),
                        "sentences": sentences,
                        "category_id": thing.category.id,
                    }
                )
        return f"{stem}.jpg"

    def instances(self) -> Record:
        return {
            "info": _INFO,
            "images": self.images,
            "licenses": _LICENSES,
            "annotations": self.annotations,
            "categories": [
                {"supercategory": category.supercategory, "id": category.id, "name": category.name}
                for category in sorted(CATEGORIES, key=lambda category: category.id)
            ],
        }


def _annotation(thing: SceneObject, annotation_id: int, image_id: int) -> Record:
    _, _, width, height = thing.box
    return {
        "segmentation": [thing.outline.ravel().tolist()],
        # COCO's area is the mask's, not the box's.
        "area": round(width * height * thing.category.box_share, 2),
        "iscrowd": 0,
        "image_id": image_id,
        "bbox": list(thing.box),
        "category_id": thing.category.id,
        "id": annotation_id,
    }


def _sentence(raw: str, sentence_id: int) -> Record:
    sent = raw.lower().removesuffix(".").replace("w/", "with")
    return {"tokens": sent.split(), "raw": raw, "sent_id": sentence_id, "sent": sent}
