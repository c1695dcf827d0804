"""A release's questions, and the folder that keeps what models said about them."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from builders.core.errors import InputError, some
from builders.core.files import json_bytes, read_json, write_atomically
from builders.core.sheets import unguarded, write_sheet
from builders.core.user_table import read_table
from builders.iris.evaluation.replies import forget_others
from builders.release.evaluation import results_folder
from builders.release.folder import Release

ANSWERS, TO_GRADE, CANDIDATES = "answers.csv", "to_grade.csv", "candidates.csv"
_OWNER = "release.json"
_RESULTS = ("results.json", "results.md", "conditions.png", "sweep.png")


@dataclass
class Workspace:
    release: Release
    folder: Path
    notes: list[str] = field(default_factory=list)
    left_out: list[dict[str, str]] = field(default_factory=list)

    def questions(self, pictured: list[str] | None, limit: int | None) -> pl.DataFrame:
        """Those that can be asked, by picture. A larger `limit` includes a smaller one's."""
        if limit is not None and limit < 1:
            raise InputError(f"--limit is {limit}. Give a number of questions, from 1.")
        rows = self._without(self.release["questions"], pl.col("question").is_null(), "transcript")
        if pictured is not None:
            rows = self._without(rows, ~pl.col("stimulus_id").is_in(pictured), "picture")
        if rows.is_empty():
            raise InputError(
                " ".join([f"{self.release.root} has no question to ask.", *self.notes])
            )
        if limit and limit < rows.height:
            self.notes.append(f"--limit took {limit} of {rows.height} questions.")
            lots = pl.Series([hashlib.sha256(id_.encode()).hexdigest() for id_ in rows["trial_id"]])
            rows = rows.sort(pl.col("reference_answer").is_null(), pl.lit(lots)).head(limit)
        return rows.sort("stimulus_id", "trial_id")

    def _without(self, rows: pl.DataFrame, lacks: pl.Expr, what: str) -> pl.DataFrame:
        if (gone := rows.filter(lacks).sort("trial_id")).height:
            named = gone.select("trial_id", "stimulus_id", lacks=pl.lit(what))
            self.left_out += named.to_dicts()
            names = pl.select(pl.format("{} ({})", *named[:, :2])).to_series()
            mend = " Give the folder that holds them with --images." * (what == "picture")
            self.notes.append(
                f"Questions left out for having no {what}: {gone.height}, namely "
                f"{some(names)}.{mend}"
            )
        return rows.filter(~lacks)


def open_workspace(root: Path, out: Path | None) -> Workspace:
    """First of all, the folder loses whatever it holds on trials that have left the release."""
    release = Release(Path(root))
    if release.manifest["dataset"] != "iris" or "questions" not in release.tables:
        raise InputError(f"{root} is not a release of IRIS with questions in it.")
    folder = results_folder(release, out)
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder with --out.")
    _claim(folder, release.manifest["name"])
    trial_ids = release["trials"]["trial_id"].to_list()
    if forget_others(folder, trial_ids):
        for name in _RESULTS:
            (folder / name).unlink(missing_ok=True)
    for path in filter(Path.is_file, (folder / name for name in (ANSWERS, TO_GRADE, CANDIDATES))):
        table = read_table(path, ["trial_id", "answer"])
        if not (stays := table.text("trial_id").is_in(trial_ids)).all():
            write_sheet(path, table.frame.filter(stays).select(unguarded(pl.all())))
    return Workspace(release, folder)


def _claim(folder: Path, name: str) -> None:
    """Another study's replies would all pass for withdrawn ones, and be deleted."""
    owner = folder / _OWNER
    if owner.is_file():
        if read_json(owner) != {"name": name}:
            raise InputError(
                f"{folder} holds the replies for another release than {name}. Choose another "
                f"--out or, if the release was only renamed, change the name in {owner}."
            )
        return
    if taken := [n for n in ("replies", ANSWERS, TO_GRADE, CANDIDATES) if (folder / n).exists()]:
        raise InputError(
            f"{folder} has a {taken[0]} that is not ours to change. Choose another --out."
        )
    write_atomically(owner, json_bytes({"name": name}))
