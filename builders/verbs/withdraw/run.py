"""`withdraw`: a rebuild without one person, and a list of what still holds their data."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from builders.core.errors import GazepackError, InputError
from builders.core.files import clear_up_after_kill
from builders.curation.pseudonyms import LOOKUP_FILE, roster, save_roster
from builders.recipe.registry import load_dataset_definition
from builders.release.folder import Release
from builders.study.cache import clear_cache, open_cache
from builders.study.folder import Study, load_study, study_file
from builders.study.history import read_history, release_places
from builders.study.settings import require_folder_name
from builders.study.withdrawals import FILE as WITHDRAWALS_FILE
from builders.study.withdrawals import record_withdrawal
from builders.trials.labels import participant_label
from builders.trials.register import Register
from builders.trials.sessions import Session, read_all
from builders.verbs.build import build_release
from builders.verbs.withdraw.copies import PublishedCopies, cached_copies, files_naming, find_copies

HUB_HISTORY = "the Hub's history"


@dataclass(frozen=True)
class Withdrawal:
    participant_id: str
    release: Path
    still_held: dict[str, list[str]]
    """By kind of place. gazepack deletes none of them."""
    purged: str | None = None
    """The repository whose history was erased."""


def withdraw(
    study: str | os.PathLike[str],
    participant: str,
    version: str,
    out: str | os.PathLike[str] | None = None,
    purge_hub: str | None = None,
) -> Withdrawal:
    """Record that a person has left, by label or pseudonym, and rebuild under a new version.

    `purge_hub` names a repository that holds them. The new release is published there, and every
    earlier version is erased for good.
    """
    root = study_file(Path(study)).parent
    if not (name := read_history(root)["dataset"]):
        raise InputError(
            f"{root} has never been built here, so nothing holds this person but their own files. "
            "Remove those; or run `build`, and then withdraw them."
        )
    dataset = load_dataset_definition(name)
    before = load_study(Path(study), dataset.settings)
    label, id_ = _find(before, participant)
    published = PublishedCopies(before, id_)
    doomed = None if purge_hub is None else published.confirmed(purge_hub)
    current = before.settings.release.version
    if not (id_ in before.withdrawals and version == current):  # Else this is a second try.
        _require_new(version, before)
        record_withdrawal(root, id_, current, version)
    # A killed build leaves their data in a hidden folder, and this one may be built elsewhere.
    for place in release_places(root):
        with suppress(OSError):  # An old place may be closed to this user.
            clear_up_after_kill(place)
    after = load_study(Path(study), dataset.settings)
    files: dict[str, set[Path]] = {}
    with _saying("The withdrawal is recorded, but there is no new release yet."):
        try:
            release = build_release(
                dataset, after, Path(out) if out else None, withdrawn_files=files
            )
        except BaseException:
            clear_cache(root)  # Only a whole build knows which entries are theirs.
            raise
    with _saying(f"{release.root} is built without them, but the Hub is not purged yet."):
        beyond_recall = published.purge(doomed, release) if doomed else []
    ids = _with_former_ids(after, id_)
    made = find_copies(after, ids)
    recordings = sorted(filter(Path.exists, files.get(id_, ())))
    listed = [*recordings, *made.releases, *made.reports, *made.exports, release.root]
    needed = [root / WITHDRAWALS_FILE, root / LOOKUP_FILE]
    places = {
        "recordings": list(map(str, recordings)),
        "other files in the study": list(files_naming(after, label, id_, [*listed, *needed])),
        "old releases": list(map(str, made.releases)),
        "their reports and evaluations": list(map(str, made.reports)),
        "their exports": list(map(str, made.exports)),
        "the datasets cache": list(map(str, cached_copies(ids))),
        HUB_HISTORY: published.still_held(),
        "beyond recall": beyond_recall,
        "to keep, since later builds need their id to leave them out": list(map(str, needed)),
    }
    held = {kind: found for kind, found in places.items() if found}
    return Withdrawal(id_, release.root, held, doomed.url if doomed else None)


@contextmanager
def _saying(how_far: str) -> Iterator[None]:
    try:
        yield
    except GazepackError as error:
        error.args = (f"{how_far} {error}",)
        raise


def _find(study: Study[Any], participant: str) -> tuple[str, str]:
    """With no suggestion on a miss, since to follow a wrong one would remove somebody else."""
    key = study.withdrawals.key
    for label, id_ in roster(study.root, key).select("label", "participant_id").iter_rows():
        if participant.casefold() in (label.casefold(), id_):
            return label, id_
    sessions = _sessions(study)  # They may have come since the last build.
    for label in (participant_label(study, s.source, s.label, s.variables) for s in sessions):
        if label.casefold() == participant.casefold():
            save_roster(study.root, key, [label])
            return label, key.pseudonym(label)
    raise InputError(f"Nobody in {study.root / LOOKUP_FILE} or the recordings is '{participant}'.")


def _sessions(study: Study[Any]) -> list[Session]:
    """Read every recording, and add nothing to the study's cache."""
    with open_cache(study.root, "read") as cache:
        return read_all(replace(study, cache=cache))[0]


def _with_former_ids(study: Study[Any], id_: str) -> set[str]:
    """Earlier releases hold a person whose label was changed under another id."""
    entries = Register.of_study(study.root, study.withdrawals.key.study_id).entries
    former = {other for e in entries if e.participant_id == id_ for other in e.formerly}
    return {id_} | former


def _require_new(version: str, study: Study[Any]) -> None:
    try:
        require_folder_name(version)
    except ValueError as error:
        raise InputError(f"--version: {error}") from error
    earlier, current = study.withdrawals.rows, study.settings.release.version
    used = set()
    for path in release_places(study.root):
        with suppress(InputError):
            if (built := Release(path).manifest).get("study_id") == study.withdrawals.key.study_id:
                used.add(built["version"])
    # A withdrawal whose build stopped has not used its version, so a second one may share it.
    if current not in earlier["version"]:
        used.add(current)
    if version in used | (set(earlier["replaces_version"]) - {current}):
        raise InputError(
            f"Version {version} has been used. Give the release without them a new one."
        )
