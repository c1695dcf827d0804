"""Sheets that people fill in about the recorded questions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from builders.core.sheets import unguarded
from builders.core.table_rows import fold
from builders.core.user_table import UserTable
from builders.iris.settings import Settings
from builders.pipeline.study import Study

INPUTS = ("image_only", "gaze", "click")
ERRORS = ("none", "inappropriate_question", "detection", "detail", "referent_bias", "eye_data")

_KEYS = ("trial_id", "participant", "stimulus_id")
_YES_OR_NO = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
_CHECKS = pl.Schema(
    dict.fromkeys(["trial_id", "answer", "transcript"], pl.String) | {"inappropriate": pl.Boolean}
)
_ERRORS = pl.Schema(dict.fromkeys(["trial_id", "input", "error"], pl.String))


def one_of(table: UserTable, name: str, choices: Sequence[str], required: bool = True) -> pl.Series:
    """A column of these words, typed in any case or spacing."""
    known, given = {fold(choice): choice for choice in choices}, table.text(name, required)
    for at, cell in enumerate(given):
        if cell and fold(cell) not in known:
            raise table.error(at, f"{name} is '{cell}'. Write one of {', '.join(choices)}.")
    return pl.Series(name, [cell and known[fold(cell)] for cell in given], pl.String)


def prose(table: UserTable, name: str, required: bool = False) -> pl.Series:
    """Typed text on one line, so that stray spaces or split accents do not make it longer."""
    cells = unguarded(pl.lit(table.text(name, required))).str.replace_all(r"\s+", " ")
    return pl.select(cells.str.normalize("NFC")).to_series().alias(name)


@dataclass(frozen=True)
class Sheets:
    """A row names its trial by `trial_id`, or by `participant` and `stimulus_id`."""

    study: Study[Settings]
    trials: pl.DataFrame
    """With the `reason` that the common rules give."""

    def read(self, setting: str, columns: Sequence[str]) -> Iterator[tuple[UserTable, pl.Series]]:
        """Each table of one of the settings in [answers], with its rows' trial ids."""
        if not (patterns := getattr(self.study.settings.answers, setting)):
            return
        for path in self.study.files(patterns, f"[answers] {setting}"):
            table = self.study.table(path, [*_KEYS, *columns])
            table.refuse_near(*columns)
            people = table.text(
                "trial_id" if table.find("trial_id") else "participant", required=False
            )
            stays = pl.Series(
                [not (name and name in self.study.withdrawals) for name in people], dtype=pl.Boolean
            )
            table = UserTable(table.path, table.frame.filter(stays), table.lines.filter(stays))
            yield table, pl.Series("trial_id", list(self._trial_ids(table)), pl.String)

    def checks(self) -> pl.DataFrame:
        """The researchers' final word on a question. Any cell may be empty."""
        parts, seen = [_CHECKS.to_frame()], set[object]()
        for table, ids in self.read("checks", _CHECKS.names()[1:]):
            if not any(map(table.find, _CHECKS.names()[1:])):
                table.require("answer")
            require_new(table, ids.to_list(), seen, "this question has been checked already")
            flags = one_of(table, "inappropriate", list(_YES_OR_NO), required=False)
            flags = flags.replace_strict(_YES_OR_NO, return_dtype=pl.Boolean)
            texts = (prose(table, name) for name in ("answer", "transcript"))
            parts.append(pl.DataFrame([ids, *texts, flags]))
        return pl.concat(parts)

    def errors(self) -> pl.DataFrame:
        parts, seen = [_ERRORS.to_frame()], set[object]()
        for table, ids in self.read("errors", ("input", "error")):
            table.require("input", "error")
            inputs = one_of(table, "input", INPUTS)
            keys = list(zip(ids, inputs, strict=True))
            require_new(table, keys, seen, "this question and input have a row already")
            parts.append(pl.DataFrame([ids, inputs, one_of(table, "error", ERRORS, False)]))
        return pl.concat(parts).drop_nulls()

    def _trial_ids(self, table: UserTable) -> Iterator[str]:
        keys = [
            prose(table, name, True) for name in (_KEYS[:1] if table.find(_KEYS[0]) else _KEYS[1:])
        ]
        for at, key in enumerate(zip(*keys, strict=True)):
            fitting = self._by_key.get(tuple(part.casefold() for part in key), {})
            # A trial that was broken off and run again is meant by its second run.
            meant = [id_ for id_, reason in fitting.items() if reason is None] or list(fitting)[:1]
            if len(meant) != 1:
                problem = (
                    "fits several trials. Give trial_id" if meant else "fits no trial. Mend it"
                )
                raise table.error(at, f"'{', '.join(key)}' {problem}.")
            yield meant[0]

    @cached_property
    def _by_key(self) -> dict[tuple[str, ...], dict[str, str | None]]:
        found: dict[tuple[str, ...], dict[str, str | None]] = defaultdict(dict)
        rows = self.trials.select("trial_id", "reason", "named_stimulus", "label", "participant_id")
        for id_, reason, stimulus, *names in rows.iter_rows():
            for key in [(id_,), *((name, stimulus or "") for name in names)]:
                found[tuple(part.casefold() for part in key)][id_] = reason
        return found


def require_new(table: UserTable, keys: Sequence[object], seen: set[object], problem: str) -> None:
    """`seen` carries over from one file to the next."""
    for at, key in enumerate(keys):
        if key in seen:
            raise table.error(at, f"{problem}. Keep one row.")
        seen.add(key)
