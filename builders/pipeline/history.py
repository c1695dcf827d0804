"""The study's private note of its dataset, where its releases were built, and what was withdrawn."""

from pathlib import Path
from typing import Any

from builders.core.files import json_bytes, read_json, write_atomically

_FILE = "private/builds.json"


def read_history(root: Path) -> dict[str, Any]:
    history: dict[str, Any] = read_json(root / _FILE) if (root / _FILE).exists() else {}
    return {"dataset": None, "releases": [], "withdrawn_recordings": []} | history


def note_build(root: Path, dataset: str, release: Path, withdrawn: set[str]) -> None:
    history = read_history(root)
    noted = {
        "dataset": dataset,
        "releases": sorted({*history["releases"], str(release.resolve())}),
        "withdrawn_recordings": sorted({*history["withdrawn_recordings"], *withdrawn}),
    }
    if noted != history:
        write_atomically(root / _FILE, json_bytes(noted))
