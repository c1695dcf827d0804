"""Reading with clear errors, hashing, and writes that are whole or absent."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from builders.core.errors import InputError, suggestion


def require_file(path: Path) -> Path:
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a file is needed.")
    if not path.is_file():
        siblings = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"{path} does not exist.{suggestion(path.name, siblings)}")
    return path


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
