"""People who have left the study. They remain only as a count."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from builders.core.sheets import write_sheet
from builders.core.user_table import read_table
from builders.curation.pseudonyms import LOOKUP_FILE, PseudonymKey, roster

FILE = "withdrawals.csv"
# So that nobody comes back when that file is lost, or an older one is restored.
_COPY = f"private/{FILE}"
_COLUMNS = dict.fromkeys(["participant_id", "replaces_version", "version"], pl.String)


def has_withdrawals(root: Path) -> bool:
    return (root / FILE).exists() or (root / _COPY).exists()


@dataclass(frozen=True)
class Withdrawals:
    rows: pl.DataFrame
    key: PseudonymKey
    unlisted: list[str]
    """Those whom only the private copy still lists."""

    @classmethod
    def of_study(cls, root: Path) -> "Withdrawals":
        key = PseudonymKey.of_study(root)
        listed, copied = (_read(root / name, root, key) for name in (FILE, _COPY))
        rows = pl.concat([copied, listed]).unique(maintain_order=True)
        # A row that was corrected by hand replaces its copy.
        corrected = copied.join(listed, on="participant_id", how="semi").join(
            listed, on=list(_COLUMNS), how="anti"
        )
        rows = rows.join(corrected, on=list(_COLUMNS), how="anti", maintain_order="left")
        return cls(rows, key, sorted(set(rows["participant_id"]) - set(listed["participant_id"])))

    def keep_copy(self, root: Path) -> None:
        if len(self) and not self.rows.equals(_read(root / _COPY, root, self.key)):
            write_sheet(root / _COPY, self.rows)

    @property
    def notes(self) -> list[str]:
        return [
            f"{FILE} no longer lists {person}, who has withdrawn and stays out. To undo a "
            f"withdrawal that was a mistake, remove their row from {_COPY} too."
            for person in self.unlisted
        ]

    def __len__(self) -> int:
        return self.rows["participant_id"].n_unique()

    def __contains__(self, name: object) -> bool:
        """By the lab's label, the pseudonym, or the id of one of their trials."""
        ids = self.rows["participant_id"]
        return len(ids) > 0 and (
            self.key.pseudonym(str(name)) in ids or str(name).lower().partition("-")[0] in ids
        )

    def version(self, stated: str) -> str:
        """The version in study.toml, or the one that withdrawals have put in its place."""
        for _, replaced, version in self.rows.iter_rows():
            stated = version if replaced == stated else stated
        return stated


def record_withdrawal(root: Path, participant_id: str, replaces: str, version: str) -> None:
    row = pl.DataFrame([(participant_id, replaces, version)], _COLUMNS, orient="row")
    earlier = read_table(root / FILE, _COLUMNS).frame if (root / FILE).exists() else row.clear()
    write_sheet(root / FILE, pl.concat([earlier, row], how="diagonal"))
    Withdrawals.of_study(root).keep_copy(root)


def _read(path: Path, root: Path, key: PseudonymKey) -> pl.DataFrame:
    if not path.exists():
        return pl.DataFrame(schema=_COLUMNS)
    table = read_table(path, _COLUMNS)
    rows = table.select(_COLUMNS).with_columns(pl.col("participant_id").str.to_lowercase())
    # A mistyped id would leave the person in.
    is_known = rows["participant_id"].is_in(roster(root, key)["participant_id"].implode())
    for at in (~is_known).arg_true():
        raise table.error(
            at,
            f"nobody in {LOOKUP_FILE} has this id. If you deleted that file or a row of it, "
            "restore it. Otherwise remove this row, and use `gazepack withdraw`.",
        )
    return rows
