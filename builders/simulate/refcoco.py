"""A synthetic RefCOCO of any size, in the layout of the original download."""

import math
import pickle
import random
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from builders.core.files import write_atomically
from builders.core.progress import track
from builders.simulate.scenes import CREDIT, Scene, SceneObject, make_scene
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

# A difference in place counts only if a viewer would see it at once.
_CLEAR_PX = 45
_NEAR_PX = 200
_SIDES = {"left": (0, -1), "right": (0, 1), "top": (1, -1), "bottom": (1, 1)}
_RELATIONS = {
    "left": "to the left of",
    "right": "to the right of",
    "top": "above",
    "bottom": "below",
}
_DETAILS = {
    "bowl": "white dots",
    "car": "black wheels",
    "clock": "a white face",
    "cup": "coffee in it",
    "donut": "sprinkles",
    "suitcase": "two straps",
    "umbrella": "a black handle",
}
_TYPOS = {
    "the": "teh",
    "right": "rigth",
    "bottom": "botom",
    "yellow": "yelow",
    "purple": "purpel",
    "umbrella": "umbrela",
    "suitcase": "suitcse",
}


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
                "flickr_url": CREDIT,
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


def describe(scene: Scene, target: SceneObject, count: int, rng: random.Random) -> list[str]:
    """Different expressions of 1 to 12 words, as people type them: a few with a slip."""
    others = [thing for thing in scene.objects if thing is not target]
    rivals = [thing for thing in others if thing.category is target.category]
    choices = [*_by_look(target, others, rivals), *_by_place(scene, target, rivals)]
    choices += _by_neighbour(target, others, rivals, rng)
    return [_as_typed(text, rng) for text in rng.sample(choices, min(count, len(choices)))]


def _by_look(
    target: SceneObject, others: Sequence[SceneObject], rivals: Sequence[SceneObject]
) -> Iterator[str]:
    name, colour = target.category.name, target.colour
    yield from (f"{colour} {name}", f"the {colour} {name}", f"the {name} that is {colour}")
    if name in _DETAILS:
        yield f"{colour} {name} w/ {_DETAILS[name]}"
    if all(thing.colour != colour for thing in others):
        yield from (colour, f"the {colour} one")
    if not rivals:
        yield name
    elif all(target.box[2] > 1.3 * rival.box[2] for rival in rivals):
        yield f"biggest {name}"
    elif all(1.3 * target.box[2] < rival.box[2] for rival in rivals):
        yield f"smallest {name}"


def _by_place(scene: Scene, target: SceneObject, rivals: Sequence[SceneObject]) -> Iterator[str]:
    name, colour = target.category.name, target.colour
    for side, (axis, sign) in _SIDES.items():
        leads = [_lead(target, rival, side) for rival in rivals]
        if not rivals or min(map(abs, leads)) < _CLEAR_PX:
            continue
        beyond = sum(lead < 0 for lead in leads)
        middle = (scene.width, scene.height)[axis] / 2
        if beyond == 0 and sign * (target.centre[axis] - middle) > _CLEAR_PX:
            where = f"{'at' if axis else 'on'} the {side}"
            yield from (f"{side} {name}", f"{colour} {name} {where}")
            yield f"the {colour} {name} {where} of the picture"
        elif beyond == 1 and len(rivals) > 1:
            yield from (f"2nd {name} from {side}", f"second {name} from the {side}")


def _by_neighbour(
    target: SceneObject,
    others: Sequence[SceneObject],
    rivals: Sequence[SceneObject],
    rng: random.Random,
) -> Iterator[str]:
    """Expressions that lean on a nearby object of another category."""
    name, colour = target.category.name, target.colour
    for other in others:
        distance = math.dist(target.centre, other.centre)
        if other.category is target.category or distance > _NEAR_PX:
            continue
        landmark = f"the {other.colour} {other.category.name}"
        if all(math.dist(r.centre, other.centre) > distance + _CLEAR_PX for r in rivals):
            yield f"{name} closest to {landmark}"
        for side, relation in _RELATIONS.items():
            if _lead(target, other, side) > 0.85 * distance:
                article, link = rng.choice(["", "the "]), rng.choice(["", "that is "])
                yield f"{article}{colour} {name} {link}{relation} {landmark}"


def _lead(thing: SceneObject, other: SceneObject, side: str) -> float:
    """How much further towards a side the first is than the second."""
    axis, sign = _SIDES[side]
    return sign * (thing.centre[axis] - other.centre[axis])


def _as_typed(text: str, rng: random.Random) -> str:
    if rng.random() < 0.06:
        words = text.split()
        slip = rng.choice([word for word in words if word in _TYPOS] or words)
        words[words.index(slip)] = _TYPOS.get(slip, slip)
        text = " ".join(words)
    if rng.random() < 0.15:
        text = text.capitalize()
    return f"{text}." if rng.random() < 0.04 else text
