import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import builders
from builders.iris import forms
from builders.iris.filters import PAPER_SCREEN, select_fixations

GREY = (120, 120, 120)


@pytest.fixture
def picture():
    return Image.new("RGB", (1920, 1080), GREY)


def select(*fixations, onset=5000):
    rows = np.array(fixations, float)
    return select_fixations(rows[:, :2], rows[:, 2], rows[:, 3], onset, PAPER_SCREEN)


def test_a_fixation_that_only_touches_the_window_is_in_it():
    spans = [(3000, 3999), (3000, 4000), (6000, 6300), (6001, 6300), (0, 9000)]
    chosen = select(*((960, 540, *span) for span in spans))
    assert chosen.in_window.tolist() == [False, True, True, False, True]


def test_the_radius_is_two_degrees_about_the_median_of_the_window_alone():
    # 620 mm x tan(2 degrees) is 21.65 mm, or 69.3 pixels of 0.3125 mm.
    inside = [(x, 540, 5000, 5100) for x in (890, 891, 960, 1029, 1030)]
    chosen = select(*inside, *[(100, 100, 0, 100)] * 9)
    assert chosen.selected.tolist() == [False, True, True, True, False] + [False] * 9
    assert not chosen.fallback


def test_when_nothing_is_near_the_median_the_whole_window_is_kept():
    chosen = select((200, 200, 4500, 4900), (900, 900, 5000, 5400), (550, 550, 0, 100))
    assert (chosen.selected.tolist(), chosen.fallback) == ([True, True, False], True)


def test_mark_gaze_draws_white_crosses_on_black_discs_on_a_copy(picture):
    fixations = {
        "x": [500, 545, 1500, 520, None],
        "y": [300, 300, 900, 345, None],
        "start_ms": [4200, 4600, 5000, 100, 5000],
        "duration_ms": [300] * 5,
    }
    marked = builders.iris.mark_gaze(picture, fixations, 5000)
    for x in (500, 545):
        assert marked.getpixel((x, 300)) == marked.getpixel((x + 5, 305)) == (255, 255, 255)
        assert marked.getpixel((x, 312)) == (0, 0, 0)
    assert marked.getpixel((1500, 900)) == marked.getpixel((520, 345)) == GREY
    assert picture.getcolors() == [(1920 * 1080, GREY)]
    assert builders.iris.mark_gaze(picture, [], 5000) == picture


def test_mark_gaze_refuses_what_it_would_misplace(picture):
    with pytest.raises(builders.InputError, match="640 x 480"):
        builders.iris.mark_gaze(picture.resize((640, 480)), [], 0)
    with pytest.raises(builders.InputError, match="end_ms or duration_ms"):
        builders.iris.mark_gaze(picture, [{"x": 1, "y": 1, "start_ms": 0}], 0)


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 300)), max_size=12, unique=True))
def test_clusters_are_the_chains_of_near_points(points):
    groups = []
    for point in points:
        touched = [g for g in groups if any(math.dist(point, other) <= 70 for other in g)]
        groups = [g for g in groups if g not in touched] + [{point}.union(*touched)]
    found = [frozenset(map(tuple, cluster.tolist())) for cluster in forms.clusters(points, 70)]
    assert set(found) == set(map(frozenset, groups))


def test_the_forms_are_there_once_the_package_is_imported():
    program = "import builders; print(builders.iris.forms.coordinates([(4, 2)]))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "(4, 2)\n"


def test_the_other_forms(picture):
    points = [(400.4, 300), (420, 310.6), (1500, 800)]
    assert forms.coordinates(points) == "(400, 300), (420, 311), (1500, 800)"
    heat = forms.heat_map(picture, points)
    assert heat.getpixel((410, 305))[1] < heat.getpixel((1500, 800))[1]
    assert heat.getpixel((410, 305))[0] > 200
    assert heat.getpixel((960, 540)) == GREY
    boxed = forms.boxes(picture, points)
    assert boxed.getpixel((1500, 766)) == boxed.getpixel((410, 266)) == (255, 255, 255)
    assert boxed.getpixel((1500, 800)) == boxed.getpixel((960, 266)) == GREY
    picture.putpixel((420, 311), (255, 0, 0))
    cropped = forms.crop(picture, points)
    assert (cropped.size, cropped.getpixel((180, 180))) == ((360, 360), (255, 0, 0))


@pytest.mark.parametrize("form", ["crosses", "heat_map", "boxes"])
def test_gaze_off_the_picture_is_not_moved_onto_it(picture, form):
    assert forms.DRAWN[form](picture, [(-400, 500), (2400, 1500)]) == picture
