"""IRIS: gaze recorded while a person asks a question about a picture."""

import importlib
from typing import TYPE_CHECKING, Any

# Loading a subpackage sets its name here. This comes first, so that `live` stays the verb.
import builders.iris.live  # noqa: F401
from builders.iris.commands import draft_answers, evaluate, live
from builders.verbs.of_dataset import Verbs

if TYPE_CHECKING:
    from builders.iris.forms import mark_gaze

__all__ = [
    "build",
    "check",
    "draft_answers",
    "evaluate",
    "example",
    "init",
    "live",
    "mark_gaze",
    "prepare",
]

_verbs = Verbs("iris")
init, example, prepare, build = _verbs.init, _verbs.example, _verbs.prepare, _verbs.build
check = _verbs.check


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `--help` does not wait for NumPy.
    if name in ("forms", "mark_gaze"):
        forms = importlib.import_module("builders.iris.forms")
        return forms if name == "forms" else forms.mark_gaze
    raise AttributeError(f"module 'builders.iris' has no attribute '{name}'")
