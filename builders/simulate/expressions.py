"""Referring expressions that are true of one object in a scene and of no other."""

import math
import random
from collections.abc import Iterator, Sequence

from builders.simulate.scenes import Scene, SceneObject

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
