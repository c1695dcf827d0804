"""Reading with clear errors, hashing, and writes that are whole or absent."""

import hashlib
import json
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from builders.core.errors import InputError, suggestion

HOUSEKEEPING = {".cache", ".git", ".gitattributes", ".DS_Store", "Thumbs.db", "desktop.ini"}
"""What git, the Hub's client and file browsers leave in a folder."""


def require_file(path: Path) -> Path:
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a file is needed.")
    if not path.is_file():
        siblings = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"{path} does not exist.{suggestion(path.name, siblings)}")
    return path


def files_in(folder: Path) -> set[str]:
    """Every file below a folder, by its relative path with forward slashes."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path.as_posix() for path in paths if HOUSEKEEPING.isdisjoint(path.parts)}


def differences(folder: Path, hashes: Mapping[str, str]) -> list[str]:
    """A sentence for each listed file that is missing or has changed."""
    present = sorted(files_in(folder) & hashes.keys())
    found = dict(zip(present, sha256_of_all(folder / name for name in present), strict=True))
    return [
        f"{name} {'has changed' if name in found else 'is missing'}."
        for name, digest in hashes.items()
        if found.get(name) != digest
    ]


def file_stem(name: str) -> str:
    """A user's id as a file name that is safe on every system, and as unique as the id."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:80]
    if safe == name and not re.fullmatch(r"(?i)con|prn|aux|nul|com\d|lpt\d", name):
        return name
    return f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def sha256_of_all(paths: Iterable[Path]) -> list[str]:
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(sha256, paths))


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_json(path: Path) -> Any:
    try:
        return json.loads(require_file(path).read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def json_bytes(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode()


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def staged_folder(target: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `target` if the block ends without error.

    Writers of one target take turns, and each first clears up after one that was killed.
    """
    from filelock import FileLock

    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    staging, previous, lock = (
        target.with_name(f".{target.name}.{role}") for role in ("partial", "previous", "lock")
    )
    with FileLock(lock):
        _settle(target, staging, previous)
        try:
            staging.mkdir()
            yield staging
            if target.exists():
                target.rename(previous)
            staging.rename(target)
        finally:
            _settle(target, staging, previous)


def _settle(target: Path, staging: Path, previous: Path) -> None:
    if previous.exists() and not target.exists():
        previous.rename(target)
    for leftover in (staging, previous):
        shutil.rmtree(leftover, ignore_errors=True)


def natural_order(name: str | Path) -> tuple[str, str]:
    """A sort key: the order that people count in, with session2 before session10."""
    text = str(name).replace("\\", "/")
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text.casefold()), text
