"""What `evaluate` gives for any dataset: tables in the paper's form, as text, JSON and a plot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from builders.core.errors import InputError
from builders.core.files import json_bytes, write_atomically
from builders.release.folder import MANIFEST, Release


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% confidence interval. None is what the data cannot give."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        if self.value is None:
            return "n/a"
        interval = "" if self.low is None else f" [{self.low:.3f}, {self.high:.3f}]"
        return f"{self.value:.3f}{interval}"


Cell = Estimate | str | int | float | None


@dataclass(frozen=True)
class Scores:
    name: str
    title: str
    rows: Sequence[Mapping[str, Cell]]
    """All with the same keys, which are the headings."""


@dataclass(frozen=True)
class Evaluation:
    folder: Path
    release: Mapping[str, Any]
    tables: Sequence[Scores]
    notes: Sequence[str]
    options: Mapping[str, Any] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Sequence[Mapping[str, Cell]]:
        return {table.name: table.rows for table in self.tables}[name]

    def to_json(self) -> dict[str, Any]:
        tables = {
            table.name: [
                {
                    key: vars(cell) if isinstance(cell, Estimate) else cell
                    for key, cell in row.items()
                }
                for row in table.rows
            ]
            for table in self.tables
        }
        return {
            "release": dict(self.release),
            "options": dict(self.options),
            "notes": list(self.notes),
            "tables": tables,
        }


def results_folder(release: Release, out: Path | None) -> Path:
    """Beside the release, since a file inside it would fail its audit."""
    root = release.root.resolve()
    folder = Path(out) if out else root.with_name(f"{root.name}-evaluation")
    if any(
        (place / MANIFEST).is_file() and (place / "schemas").is_dir()
        for place in (folder.resolve(), *folder.resolve().parents)
    ):
        raise InputError(f"{folder} is within a release. Choose another place with --out.")
    return folder


def save_evaluation(
    release: Release,
    folder: Path,
    tables: Sequence[Scores],
    plots: Mapping[str, bytes],
    notes: Sequence[str] = (),
    options: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Write results.json, results.md and each plot as `<name>.png`."""
    if release.manifest["synthetic"]:
        notes = ["The release is synthetic, so these figures say nothing about people.", *notes]
    identity = {key: release.manifest[key] for key in ("dataset", "name", "version", "synthetic")}
    evaluation = Evaluation(folder, identity, tables, notes, options or {})
    write_atomically(folder / "results.json", json_bytes(evaluation.to_json()))
    write_atomically(folder / "results.md", _markdown(evaluation, plots).encode())
    for name, png in plots.items():
        write_atomically(folder / f"{name}.png", png)
    return evaluation


def _markdown(evaluation: Evaluation, plots: Mapping[str, bytes]) -> str:
    from builders.release.card import plain

    def line(cells: Any) -> str:
        return "| " + " | ".join("" if cell is None else plain(cell) for cell in cells) + " |"

    parts = [
        f"# {plain(evaluation.release['name'])} {plain(evaluation.release['version'])}",
        *map(plain, evaluation.notes),
    ]
    for table in (table for table in evaluation.tables if table.rows):
        rows = [
            line(table.rows[0]),
            "|---" * len(table.rows[0]) + "|",
            *(line(row.values()) for row in table.rows),
        ]
        parts += [f"## {plain(table.title)}", "\n".join(rows)]
    return "\n\n".join([*parts, *(f"![{name}]({name}.png)" for name in plots)]) + "\n"
