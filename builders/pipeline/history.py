"""The study's private note of which dataset it is and where its releases were built."""

from pathlib import Path
from typing import Any

from builders.core.files import json_bytes, read_json, write_atomically

_FILE = "private/builds.json"


def read_history(root: Path) -> dict[str, Any]:
    history: dict[str, Any] = read_json(root / _FILE) if (root / _FILE).exists() else {}
    return {"dataset": None, "releases": []} | history


def note_build(root: Path, dataset: str, release: Path) -> None:
    history = read_history(root)
    noted = {"dataset": dataset, "releases": sorted({*history["releases"], str(release.resolve())})}
    if noted != history:
        write_atomically(root / _FILE, json_bytes(noted))
