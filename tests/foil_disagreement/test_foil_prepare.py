import json
from collections import Counter
from itertools import product

import numpy as np
import polars as pl
import pytest
from PIL import Image

from builders import InputError
from builders.foil_disagreement import prepare
from builders.stimuli.foil import SUPERCATEGORIES
from tests.studies import sheet


def prepared(root, stimuli):
    (root / "study.toml").write_text(
        f"[release]\nname = 'x'\n[screen]\nwidth_px = 800\nheight_px = 450\nwidth_mm = 598\ndistance_mm = 600\n[stimuli]\n{stimuli}"
    )
    prepare(root)
    return pl.read_parquet(root / "frozen/stimuli.parquet").filter(status="kept")


def test_the_real_pairs_are_rendered_where_their_areas_say(shared, tmp_path):
    source = shared / "data/stimuli/valse-foil"
    kept = prepared(
        tmp_path,
        f"foil_test = '{source / 'foil_test_subset_original_layout.json'}'\npictures = '{source / 'images'}'",
    )
    assert (kept.height, kept["picture_id"].n_unique()) == (22, 11)
    areas = pl.read_parquet(tmp_path / "frozen/areas.parquet")
    assert areas.filter("is_foil_word", stimulus_id="2587-foil")["text"].to_list() == ["banana"] * 2
    for id_ in kept["stimulus_id"]:
        ink = np.array(Image.open(tmp_path / f"frozen/images/{id_}.jpg").convert("L")) > 100
        boxes = areas.filter(pl.col("kind") != "caption", stimulus_id=id_).select("^box_.*$")
        for x, y, width, height in boxes.cast(pl.Int64).rows():
            assert ink[y : y + height, x : x + width].any()
            ink[y : y + height, x : x + width] = False
        assert not ink.any()


def test_a_source_with_the_leak_gives_the_papers_design(tmp_path):
    (tmp_path / "coco").mkdir()
    for first, split in ((0, "train"), (1000, "test")):
        images, rows = [], []
        for id_, (noun, _) in enumerate(product(SUPERCATEGORIES, range(3)), first):
            Image.new("RGB", (8, 6), (id_ % 256, id_ // 256, 90)).save(tmp_path / f"coco/{id_}.png")
            images.append({"id": id_, "file_name": f"{id_}.png"})
            rows += [
                {"image_id": id_, "foil": False, "caption": f"Some other {noun}."},
                {
                    "image_id": id_,
                    "foil": True,
                    "caption": "look , a gnu on a TV set in the sun",
                    "target_word": noun,
                    "foil_word": "gnu",
                },
                {
                    "image_id": id_,
                    "foil": False,
                    "caption": f"Look, a {noun} on a TV set in the Sun. ",
                },
            ]
        rows = [row | {"id": n, "foil_id": n} for n, row in enumerate(rows)]
        (tmp_path / f"{split}.json").write_text(json.dumps({"images": images, "annotations": rows}))
    kept = prepared(
        tmp_path, "foil_train = 'train.json'\nfoil_test = 'test.json'\npictures = 'coco'"
    )

    foils = kept.filter("is_foil")
    assert Counter(foils["split"]) == {"train": 134, "test": 20}
    assert set(Counter(foils.select("split", "target_word").rows()).values()) == {2}
    assert foils.filter(split="test")["supercategory"].n_unique() == 10
    for row in kept.to_dicts():
        assert (
            row["caption"]
            == f"Look, a {'gnu' if row['is_foil'] else row['target_word']} on a tv set in the sun."
        )
    lists = (
        pl.DataFrame(sheet(tmp_path / "experiment/lists.csv"))
        .select("list", "stimulus_id")
        .join(kept, on="stimulus_id", maintain_order="left")
    )
    orders = lists.partition_by("list")
    for own in orders:
        assert own.height == own["picture_id"].n_unique() == 154
        assert Counter(own.filter("is_foil")["split"]) == {"train": 67, "test": 10}
    assert set(orders[0]["stimulus_id"]).isdisjoint(orders[1]["stimulus_id"])
    assert len({tuple(own["picture_id"]) for own in orders}) == 30


def test_a_word_marked_on_foils_alone_is_refused(tmp_path):
    (tmp_path / "s.csv").write_text(
        "stimulus_id,caption,is_foil,foil_word\na,A cat,1,cat\nb,A dog,0,"
    )
    with pytest.raises(InputError, match="give the foils away"):
        prepared(tmp_path, "table = 's.csv'\nareas = 'a.csv'")
