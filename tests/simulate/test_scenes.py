from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from builders.simulate.scenes import Scene, SceneObject, make_scene
from builders.simulate.shapes import CATEGORIES


@given(
    seed=st.integers(0, 2**32),
    size=st.sampled_from([(640, 480), (640, 427), (427, 640), (640, 280), (1920, 1080)]),
    large=st.booleans(),
)
def test_look_alikes_lie_apart_and_inside_the_picture(seed, size, large):
    objects = make_scene(seed, *size, large=large).objects
    assert objects[0].category is objects[1].category
    assert max(Counter((o.category.name, o.colour) for o in objects).values()) == 1
    corners = [(x, y, x + w, y + h) for x, y, w, h in (o.box for o in objects)]
    for thing, (left, top, right, bottom) in zip(objects, corners, strict=True):
        assert 0 <= left < right <= size[0] and 0 <= top < bottom <= size[1]
        bounds = (*thing.outline.min(axis=0), *thing.outline.max(axis=0))
        assert bounds == pytest.approx((left, top, right, bottom), abs=0.02)
    for a, b in combinations(corners, 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]


@pytest.mark.parametrize("category", CATEGORIES, ids=lambda category: category.name)
def test_an_object_is_drawn_in_its_colour_within_its_outline(category):
    thing = SceneObject(category, "green", (30, 20, 200, 2 * category.height))
    drawn, empty = (
        np.asarray(Scene(260, 340, (230, 230, 230), objects).picture, int)
        for objects in ((thing,), ())
    )
    mask = Image.new("1", (260, 340))
    ImageDraw.Draw(mask).polygon(thing.outline.ravel().tolist(), fill=1)
    inside = np.asarray(mask)
    paint = np.abs(drawn - empty).max(axis=2) > 60
    green = drawn[..., 1] > drawn[..., [0, 2]].max(axis=2) + 30
    assert inside[paint].mean() > 0.95
    assert green[inside].mean() > 0.35


def test_the_seed_decides_the_picture():
    first, again, other = (make_scene(seed).picture.tobytes() for seed in (1, 1, 2))
    assert first == again != other
