"""An EDF's records as NumPy arrays, from the edfapi library that eyelinkio bundles."""

import ctypes
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from builders.core.errors import InputError
from builders.core.extras import require_extra
from builders.core.text import decode
from builders.recordings.eyelink import edf_dump
from builders.recordings.source import Source

Structs = NDArray[np.void]

TIMEOUT_S = 20.0
TIMEOUT_S_PER_MB = 2.0


@dataclass(frozen=True)
class Records:
    """Fields have the names of edfapi's structures. Each event also has its `kind`."""

    samples: Structs
    events: Structs
    blocks: Structs
    texts: list[str]
    """The first line of each message among `events`."""
    preamble: list[str]
    remarks: str
    """What the library printed."""


def read_records(source: Source) -> Records:
    api = _bindings(source)
    with TemporaryDirectory() as name:
        folder = Path(name)
        # A copy, since the library opens neither gzip nor, on Windows, a non-ASCII path.
        source.copy_to(folder / "copy.edf")
        _dump(api, folder, source)
        event = [("kind", np.dtype("<u4")), *_fields(api.FEVENT)]
        texts = decode((folder / "texts").read_bytes(), source.path, source.encoding)
        records = Records(
            samples=np.fromfile(folder / "samples", np.dtype(api.FSAMPLE)),
            events=np.fromfile(folder / "events", np.dtype(event)),
            blocks=np.fromfile(folder / "blocks", np.dtype(api.RECORDINGS)),
            texts=texts.split("\n")[:-1],
            preamble=(folder / "preamble").read_text("ascii", "replace").splitlines(),
            remarks=(folder / "remarks").read_text("ascii", "replace"),
        )
    if len(records.texts) != (records.events["kind"] == edf_dump.MESSAGE).sum():
        raise InputError(f"{source.path}: its messages are not in that encoding. Name another.")
    return records


def _bindings(source: Source) -> ModuleType:
    try:
        require_extra("eyelinkio", "edf")
        return require_extra("eyelinkio.edf._edf2py", "edf")
    except OSError as error:
        raise InputError(
            f"{source.path}: SR Research's EDF library does not load on this computer ({error}). "
            "Convert the file to ASC with edf2asc."
        ) from error


def _fields(structure: Any) -> list[tuple[str, np.dtype[Any]]]:
    """A structure's numbers, packed. NumPy has no type for the pointer that ends an event."""
    fields = [(name, np.dtype(kind)) for name, kind in structure._fields_[:-1]]
    rest = ctypes.sizeof(structure) - sum(kind.itemsize for _, kind in fields)
    return [*fields, ("pointer", np.dtype(f"V{rest}"))]


def _dump(api: ModuleType, folder: Path, source: Source) -> None:
    command = [sys.executable, "-IS", edf_dump.__file__, str(api.__file__), str(source.samples)]
    seconds = TIMEOUT_S + TIMEOUT_S_PER_MB * (folder / "copy.edf").stat().st_size / 1e6
    try:
        with (folder / "remarks").open("wb") as remarks:
            subprocess.run(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=remarks,
                stderr=remarks,
                timeout=seconds,
                check=True,
            )
    except subprocess.SubprocessError as error:
        is_hung = isinstance(error, subprocess.TimeoutExpired)
        outcome = f"had not read it after {seconds:.0f} s" if is_hung else "could not read it"
        raise InputError(
            f"{source.path} is a damaged or incomplete EDF file: SR Research's library {outcome}. "
            "Copy it again from the tracker's computer."
        ) from error
