"""A synthetic four-picture study."""

import random
from pathlib import Path

import polars as pl

from builders.core.sheets import write_sheet
from builders.gaze.areas import BOX
from builders.simulate.asc import write_asc
from builders.simulate.four_pictures import CORNERS, SCREEN, Display
from builders.verbs.example import OWN_SCENES, Example

_SETTINGS = {
    "release": {
        "name": "visual-world",
        "language": "en",
        "variables": ["condition", "target_word"],
    },
    "screen": vars(SCREEN),
    "stimuli": OWN_SCENES | {"words": "words.csv"},
    "trial": {"audio_onset": {"message": "AUDIO_ONSET"}, "response": {"message": "RESPONSE"}},
    "areas": {"table": "areas.csv", "roles": {"target": "{target}", "competitor": "{competitor}"}},
    "looks": {
        "zero": "target_word",
        "start_ms": -1000,
        "end_ms": 1200,
        "windows": {"noun": (200, 1000)},
    },
}


def write_example(root: Path, participants: int, trials: int, seed: int) -> None:
    rng = random.Random(seed)
    displays = {
        d.variables["stimulus_id"]: d for d in (Display.make(n, rng) for n in range(trials))
    }
    (root / "pictures").mkdir()
    for id_, display in displays.items():
        display.scene.picture.save(root / "pictures" / f"{id_}.jpg", quality=95)
    stimuli = [(id_, f"pictures/{id_}.jpg", d.words[-1]["word"]) for id_, d in displays.items()]
    sheets = {
        "stimuli": pl.DataFrame(stimuli, ["stimulus_id", "image", "target_word"], orient="row"),
        "words": pl.DataFrame([word for display in displays.values() for word in display.words]),
        "areas": pl.DataFrame(
            [(n, *box) for n, box in CORNERS.items()], ["area", *BOX], orient="row"
        ),
    }
    for name, rows in sheets.items():
        write_sheet(root / f"{name}.csv", rows)
    lists = {"lists": {"participants": participants, "seed": seed}}
    made, expected = Example.start("visual_world", root, _SETTINGS | lists, seed), []
    for label, order in zip(made.people(participants), made.lists(), strict=True):
        session = [displays[id_].trial(rng) for id_ in order["stimulus_id"]]
        write_asc(made.recording(f"{label}.asc"), session, SCREEN, seed=rng.getrandbits(32))
        expected += [{"recording": label, "trial_index": n, "reason": None} for n in range(trials)]
    made.expect(expected)
