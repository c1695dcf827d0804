"""Reading with clear errors, hashing, and writes that are whole or absent."""

import glob
import hashlib
import json
import os
import re
import shutil
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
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
    found: set[str] = set()
    for parent, below, files in os.walk(folder):
        below[:] = [name for name in below if name not in HOUSEKEEPING]
        prefix = Path(parent).relative_to(folder).as_posix()
        found.update(f"{prefix}/{n}".removeprefix("./") for n in files if n not in HOUSEKEEPING)
    return found


def differences(
    folder: Path,
    hashes: Mapping[str, str],
    hasher: Callable[[Iterable[Path]], list[str]] | None = None,
) -> list[str]:
    """A sentence for each listed file that is missing or has changed."""
    present = sorted(files_in(folder) & hashes.keys())
    found = dict(
        zip(present, (hasher or sha256_of_all)(folder / name for name in present), strict=True)
    )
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
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    staging, previous, turn = (
        target.with_name(f".{target.name}.{role}") for role in ("partial", "previous", "lock")
    )
    with lock(turn):
        _settle(target, staging, previous)
        try:
            staging.mkdir()
            yield staging
            if target.exists():
                target.rename(previous)
            staging.rename(target)
        finally:
            _settle(target, staging, previous)


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """Like `staged_folder`, but it replaces nothing."""
    with staged_folder(target) as staging:
        if target.exists() and (target.is_file() or any(target.iterdir())):
            raise InputError(f"{target} exists and is not empty. Name a new folder.")
        yield staging


def _settle(target: Path, staging: Path, previous: Path) -> None:
    if previous.exists() and not target.exists():
        previous.rename(target)
    for leftover in (staging, previous):
        shutil.rmtree(leftover, ignore_errors=True)


def natural_order(name: str | Path) -> tuple[str, str]:
    """A sort key: the order that people count in, with session2 before session10."""
    text = str(name).replace("\\", "/")
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text.casefold()), text


def users_path(root: Path, text: str) -> Path:
    """A path as typed in settings, on any system."""
    return root / Path(text.replace("\\", "/")).expanduser()


def matching_files(root: Path, pattern: str) -> list[Path]:
    """In any letter case, so that P07.ASC is not quietly left out."""
    if users_path(root, pattern).is_file():
        return [users_path(root, pattern)]
    caseless = re.sub(
        r"(\[.*?\]|^[A-Za-z]:)|([A-Za-z])",
        lambda m: m[1] or f"[{m[2].lower()}{m[2].upper()}]",
        users_path(Path(), pattern).as_posix(),
    )
    paths = (root / name for name in glob.glob(caseless, root_dir=root, recursive=True))  # noqa: PTH207
    # Office keeps a ~$ file beside any workbook that is open.
    return [p for p in paths if p.is_file() and p.name not in HOUSEKEEPING and p.name[:2] != "~$"]


@contextmanager
def lock(path: Path) -> Iterator[None]:
    """The system frees it if its holder is killed."""
    from filelock import FileLock, Timeout

    held = FileLock(path)
    try:
        held.acquire(timeout=0.5)
    except Timeout:
        print(f"Waiting for another gazepack that holds {path}.", file=sys.stderr)
        held.acquire()
    try:
        yield
    finally:
        held.release()
