"""People who have left the study. They remain only as a count."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from builders.core.sheets import write_sheet
from builders.core.user_table import read_table
from builders.curation.pseudonyms import PseudonymKey
from builders.curation.roster import roster

FILE = "withdrawals.csv"
_COLUMNS = dict.fromkeys(["participant_id", "replaces_version", "version"], pl.String)


@dataclass(frozen=True)
class Withdrawals:
    rows: pl.DataFrame
    key: PseudonymKey

    @classmethod
    def of_study(cls, root: Path) -> "Withdrawals":
        key = PseudonymKey.of_study(root)
        if not (root / FILE).exists():
            return cls(pl.DataFrame(schema=_COLUMNS), key)
        table = read_table(root / FILE, _COLUMNS)
        rows = table.select(_COLUMNS).with_columns(pl.col("participant_id").str.to_lowercase())
        # A mistyped id would leave the person in.
        for at in (
            ~rows["participant_id"].is_in(roster(root, key)["participant_id"].implode())
        ).arg_true():
            raise table.error(
                at, "nobody has this id. Remove the row, and use `gazepack withdraw`."
            )
        return cls(rows, key)

    def __len__(self) -> int:
        return self.rows["participant_id"].n_unique()

    def __contains__(self, name: str) -> bool:
        """By the lab's label, the pseudonym, or the id of one of their trials."""
        ids = self.rows["participant_id"]
        return len(ids) > 0 and (
            self.key.pseudonym(name) in ids or name.lower().partition("-")[0] in ids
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
