"""Finding what still holds a person's data: the lab's files, all that gazepack made, and the Hub."""

import mmap
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, product
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from builders.core.errors import InputError, some
from builders.core.files import files_in, is_housekeeping, read_json, sha256
from builders.core.table_rows import is_workbook
from builders.core.text import decode
from builders.release.destinations import SEARCHED_DEPTH, noted_copies
from builders.release.folder import CARD, MANIFEST, Release
from builders.release.hub.publications import PublishedCopy, note_purge, records_in
from builders.release.hub.repository import Repository
from builders.release.hub.upload import purge_history
from builders.study.folder import Study
from builders.study.history import release_homes, release_places, whereabouts
from builders.verbs.publish import publish

_OURS = {"frozen", "private", "experiment"}
_TEXTS = {".csv", ".tsv", ".txt", ".log", ".dat", ".json", ".md", ".toml"}
_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
_EXPORTED_CARDS = ("release-card.md", "sourcedata/release-card.md")
_UNREADABLE = (InputError, OSError, KeyError, TypeError, pl.exceptions.PolarsError)


@dataclass(frozen=True)
class Copies:
    """What gazepack has made that holds the person."""

    releases: list[Path]
    reports: list[Path]
    """With evaluations."""
    exports: list[Path]


def find_copies(study: Study, ids: Collection[str]) -> Copies:
    """Copies are known by what is in them, so they may have been renamed or moved nearby."""
    root, homes = study.root, release_homes(study.root)
    noted = [now for then in chain(*map(noted_copies, homes)) for now in whereabouts(root, then)]
    nearby = sorted({*release_places(root), *noted, *_below([root.resolve(), *homes])})
    study_id = study.withdrawals.key.study_id
    old = [path for path in nearby if any(_is_release_with(path, study_id, id_) for id_ in ids)]
    versions = [Release(path).manifest for path in old]
    cards = {manifest["files"].get(CARD) for manifest in versions}
    beside = (Path(f"{path}{end}") for path in old for end in ("-report.html", "-evaluation"))
    reports, exports = set(filter(Path.exists, beside)), set()
    for path, id_ in product(nearby, ids):
        with suppress(*_UNREADABLE):
            if card := next(filter(Path.is_file, (path / n for n in _EXPORTED_CARDS)), None):
                if path.name != "sourcedata" and (sha256(card) in cards or _holds(path, id_)):
                    exports.add(path)
            elif _is_report_with(path, id_) or _is_evaluation_with(path, id_, versions):
                reports.add(path)
    return Copies(
        old, sorted(path for path in reports if path.parent not in reports), sorted(exports)
    )


def _below(folders: Iterable[Path]) -> Iterator[Path]:
    """Folders and pages, a few levels down."""
    for top in {folder for folder in folders if folder != folder.parent}:
        for parent, below, files in os.walk(top):
            here = Path(parent)
            below[:] = [name for name in below if not name.startswith(".")]
            yield from (here / name for name in below)
            yield from (here / name for name in files if name.lower().endswith((".html", ".htm")))
            if len(here.parts) + 1 >= len(top.parts) + SEARCHED_DEPTH:
                below.clear()


def _is_release_with(path: Path, study_id: str, id_: str) -> bool:
    with suppress(*_UNREADABLE):
        if (path / MANIFEST).is_file() and Release(path).manifest.get("study_id") == study_id:
            with suppress(*_UNREADABLE):
                return id_ in Release(path)["participants"]["participant_id"]
            return True  # It is this study's, and too damaged to show that they are not in it.
    return False


def _is_report_with(path: Path, id_: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"gazepack report" in file.read(200) and id_.encode() in file.read()


def _is_evaluation_with(path: Path, id_: str, versions: Sequence[dict[str, Any]]) -> bool:
    """Scores that name nobody are known by the release that they were made from."""
    if (path / "release.json").is_file() and _holds(path, id_):
        return True
    if not (path / "results.json").is_file():
        return False
    source = read_json(path / "results.json")["release"]
    same = (all(source[key] == old[key] for key in ("name", "version")) for old in versions)
    return any(same) or _holds(path, id_)


def _holds(folder: Path, id_: str) -> bool:
    names = files_in(folder)
    tables = (folder / n for n in names if "/" not in n and Path(n).suffix in _TEXTS)
    return any(id_ in name for name in names) or any(
        id_.encode() in path.read_bytes() for path in sorted(tables, key=os.path.getsize)
    )


def cached_copies(ids: Collection[str]) -> list[Path]:
    """The folders in the cache of `datasets` that hold one of these pseudonyms.

    Each is named after the folder or repository that was loaded, which says nothing of who is in it.
    """
    from datasets.config import HF_DATASETS_CACHE

    def holds_them(info: Path) -> bool:
        with suppress(*_UNREADABLE):
            # Other people's datasets may be huge, and are told apart without reading their rows.
            if {"participant_id", "trial_id"} & set(read_json(info)["features"]):
                return any(_file_holds(path, ids) for path in info.parent.glob("*.arrow"))
        return False

    folders = sorted(Path(HF_DATASETS_CACHE).glob("*/"))
    return [f for f in folders if any(map(holds_them, f.glob("*/*/*/dataset_info.json")))]


def _file_holds(path: Path, ids: Collection[str]) -> bool:
    if not path.stat().st_size:  # An empty file cannot be mapped.
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return any(data.find(id_.encode()) >= 0 for id_ in ids)


def files_naming(study: Study, label: str, id_: str, listed: Sequence[Path]) -> Iterator[str]:
    """Logs, audio and sheets that have the person in their path or their text.

    They are sought in the study, and beside each file that a build has just read from outside it.
    What is `listed` already, or lies in such a folder, is passed over.
    """
    named = re.compile(rf"(?i)(?<![^\W_])({re.escape(label)}|{id_})(?![^\W_])")
    root, passed_over = _plain(study.root), set(map(_plain, listed))
    tables = set(map(_plain, study.inputs.contents))
    inputs = tables | _matching(study, list(study.inputs.patterns))
    recordings = _matching(study, study.settings.recordings.files)
    inside = {root / name for name in files_in(root) if name.partition("/")[0] not in _OURS}
    outside = {path for path in inputs if not path.is_relative_to(root)}
    beside = {path for folder in {p.parent for p in outside} for path in folder.iterdir()}
    # Where each person has a folder, theirs is beside the others'.
    beside |= {path for folder in {p.parent.parent for p in outside} for path in folder.glob("*/")}
    for path in sorted({*inside, *outside, *beside}):
        if is_housekeeping(path.name) or not passed_over.isdisjoint([path, *path.parents]):
            continue
        # A label such as 7 is in nearly any table of numbers.
        may_name = path in tables or (
            path not in recordings and (path.parent == root or not label.isdecimal())
        )
        own_part = path.relative_to(root) if path in inside else path.name
        if named.search(str(own_part)) or (may_name and _says(path, named, study)):
            yield str(study.root / own_part if path in inside else path)


def _matching(study: Study, patterns: Iterable[str]) -> set[Path]:
    return {_plain(path) for pattern in patterns for path in study.matches(pattern)}


def _plain(path: Path) -> Path:
    """Absolute and without `..`, but with its links as the user made them."""
    return Path(os.path.normpath(path.absolute()))


def _says(path: Path, named: re.Pattern[str], study: Study) -> bool:
    """A sheet that cannot be read counts, since it may."""
    may_be_sheet = path.suffix.lower() in _TEXTS | _WORKBOOKS or path in study.inputs.contents
    if path.is_dir() or not may_be_sheet:
        return False
    try:
        data = path.read_bytes()
        if is_workbook(data):
            book = fastexcel.read_excel(data)
            sheets = (
                book.load_sheet(n, header_row=None, dtypes="string") for n in book.sheet_names
            )
            texts = [*book.sheet_names, *(sheet.to_polars().write_csv() for sheet in sheets)]
        else:
            texts = [decode(data, path)]
            texts.append(data.decode(study.settings.recordings.encoding or "utf-8", "replace"))
    except (*_UNREADABLE, fastexcel.FastExcelError):
        return True
    return any(map(named.search, texts))


@dataclass(frozen=True)
class PublishedCopies:
    """The versions on the Hub that hold a person, going by the records beside the releases."""

    study: Study
    participant_id: str

    def still_held(self) -> list[str]:
        return sorted(
            {
                f"{record.url} version {record.version}"
                + ("" if record.commit else " (an upload that was never confirmed)")
                for record in self._records()
                if not record.purged
            }
        )

    def confirmed(self, name: str) -> Repository:
        """A slip of the hand must not purge some other repository."""
        repository, urls = Repository(name), sorted({record.url for record in self._records()})
        if repository.url not in urls:
            known = f"They were published to {some(urls)}." if urls else "Leave the option out."
            raise InputError(
                f"--purge-hub: no record says that this person is in {repository.url}. {known}"
            )
        return repository

    def purge(self, repository: Repository, release: Release) -> list[str]:
        """Put `release` in place of all that is there. Gives what is beyond recall."""
        info = repository.retrying(lambda: repository.api.dataset_info(repository.name))
        # Who may see it, and whether it may be synthetic, was settled when it was published.
        publish(release.root, repository.name, public=not info.private, allow_synthetic=True)
        left = purge_history(release, repository)
        note_purge(release_homes(self.study.root), repository.url, release.manifest["version"])
        return left

    def _records(self) -> list[PublishedCopy]:
        records = records_in(release_homes(self.study.root), self.study.withdrawals.key.study_id)
        return [record for record in records if self.participant_id in record.participants]
