"""Results of slow stages, kept under a key made of their input, their settings and the code.

An entry is a ZIP of Arrow tables and JSON: its checksums show damage, and it can run no code.
"""

import hashlib
import io
import json
import shutil
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import polars as pl

from builders.core.errors import InputError
from builders.core.files import lock, sha256_of_all, staged_file, write_atomically
from builders.core.stamps import Stamp, code_version, is_settled, stamp
from builders.study.freshness import CACHE_FOLDER, read_note, write_note

T = TypeVar("T")

_FACTS, _DIGESTS, _INTACT = "facts.json", "digests.note", "entries.note"


def pack(facts: object, tables: Mapping[str, pl.DataFrame]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(_FACTS, json.dumps(facts))
        for name, table in tables.items():
            compression: Any = "lz4" if table.height > 50_000 else "uncompressed"
            data = table.rechunk().write_ipc_stream(None, compression=compression)
            archive.writestr(name, data.getbuffer())
    return buffer.getvalue()


@dataclass(frozen=True)
class CacheEntry:
    path: Path
    facts: Any

    def tables(self, names: Iterable[str]) -> list[pl.DataFrame]:
        try:
            with zipfile.ZipFile(self.path) as archive:
                return [pl.read_ipc_stream(archive.read(name)) for name in names]
        except zipfile.BadZipFile as error:  # Damage that changed no stamp, as by a failing disk.
            self.path.unlink(missing_ok=True)
            raise InputError(f"{self.path} was damaged, and is deleted. Build again.") from error


@dataclass
class Cache:
    """With no folder, it only saves hashing a file twice."""

    folder: Path | None = None
    earlier: Path | None = None
    """Where entries are looked for. `check` reads the study's, but writes elsewhere."""
    known: dict[str, tuple[Stamp | None, str]] = field(default_factory=dict)
    intact: dict[str, Stamp | None] = field(default_factory=dict)
    """The stamps that entries had when they were written, or last tested whole."""
    hashed: set[str] = field(default_factory=set)
    used: set[Path] = field(default_factory=set)

    def digests(self, paths: Iterable[Path]) -> list[str]:
        """SHA-256 of each. A file is read only if it may have changed since it was last hashed."""
        names = [str(path.absolute()) for path in paths]
        self.hashed.update(names)
        now, stamps = time.time_ns(), {name: stamp(name) for name in names}
        new = [
            n for n, found in stamps.items() if not found or self.known.get(n, [None])[0] != found
        ]
        for name, digest in zip(new, sha256_of_all(map(Path, new)), strict=True):
            self.known[name] = (stamps[name] if is_settled(stamps[name], now) else None), digest
        return [self.known[name][1] for name in names]

    def key(self, *ingredients: object) -> str:
        return hashlib.sha256(json.dumps([code_version(), ingredients]).encode()).hexdigest()[:40]

    def find(self, key: str) -> CacheEntry | None:
        """None for a damaged entry too, so that it is made again."""
        if self.earlier:
            path = self.earlier / f"{key}.zip"
            found = stamp(path)
            with suppress(Exception), zipfile.ZipFile(path) as archive:
                is_whole = self.intact.get(key) == found or archive.testzip() is None
                if is_whole and archive.comment == key.encode():
                    self.intact[key] = found
                    return self._entry(path, archive)
        return None

    def store(self, key: str, packed: bytes) -> CacheEntry:
        assert self.folder is not None
        with staged_file(path := self.folder / f"{key}.zip") as partial:
            partial.write_bytes(packed)
            with zipfile.ZipFile(partial, "a") as archive:
                archive.comment = key.encode()
                entry = self._entry(path, archive)
        self.intact[key] = stamp(entry.path)
        return entry

    def remembered(self, ingredients: list[object], work: Callable[[], T]) -> T:
        """What `work` gives, which must suit JSON, from the cache if it is there."""
        if entry := self.find(key := self.key(*ingredients)):
            return cast(T, entry.facts)
        result = work()
        if self.folder:
            self.store(key, pack(result, {}))
        return result

    def forget(self, entry: CacheEntry, paths: Iterable[Path]) -> None:
        """The entry can still be read until the cache is closed."""
        self.used.discard(entry.path)
        self.hashed -= {str(path.absolute()) for path in paths}

    def prune(self) -> None:
        """Keep only what this build used, so that nothing lingers of people or settings gone."""
        assert self.folder is not None
        self.known = {name: self.known[name] for name in self.hashed}
        self.intact = {path.stem: self.intact[path.stem] for path in self.used}
        for path in self.folder.iterdir():
            if path.suffix in (".zip", ".partial") and path not in self.used:
                path.unlink(missing_ok=True)  # macOS takes a `._` twin along with its file.

    def _entry(self, path: Path, archive: zipfile.ZipFile) -> CacheEntry:
        entry = CacheEntry(path, json.loads(archive.read(_FACTS)))
        self.used.add(path)
        return entry


@contextmanager
def open_cache(root: Path, mode: Literal["use", "read", "ignore"]) -> Iterator[Cache]:
    folder = root / CACHE_FOLDER
    known, intact = (
        {} if mode == "ignore" else read_note(folder / name) or {} for name in (_DIGESTS, _INTACT)
    )
    if mode != "use":
        with tempfile.TemporaryDirectory(prefix="gazepack-") as scratch:
            yield Cache(Path(scratch), None if mode == "ignore" else folder, known, intact)
        return
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    # It holds the lab's own labels.
    write_atomically(folder.parent / ".gitignore", b"*\n")
    with lock(folder.with_suffix(".lock")):
        folder.mkdir(exist_ok=True)
        cache = Cache(folder, folder, known, intact)
        try:
            yield cache
        finally:
            with suppress(OSError):
                write_note(folder / _DIGESTS, cache.known)
                write_note(folder / _INTACT, cache.intact)


def clear_cache(root: Path) -> None:
    folder = root / CACHE_FOLDER
    if folder.exists():
        with lock(folder.with_suffix(".lock")):
            shutil.rmtree(folder)
