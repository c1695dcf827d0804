"""Data Viewer fixation reports: a row for each fixation, beside its trial's variables."""

import polars as pl

from builders.core.errors import InputError
from builders.core.table_rows import fold
from builders.core.user_table import UserTable
from builders.recordings.recording import FIXATIONS, Eye, Recording
from builders.recordings.source import Source

_SESSION = "RECORDING_SESSION_LABEL"
_TRIAL_COLUMNS = ("TRIAL_INDEX", "TRIAL_LABEL", "Trial_Index_")
_COLUMNS = {
    "start_ms": "CURRENT_FIX_START",
    "end_ms": "CURRENT_FIX_END",
    "duration_ms": "CURRENT_FIX_DURATION",
    "x": "CURRENT_FIX_X",
    "y": "CURRENT_FIX_Y",
    "pupil": "CURRENT_FIX_PUPIL",
}
_NEEDED = ("start_ms", "duration_ms", "x", "y")
_SHORT_NAMES = {"start_ms": "start", "end_ms": "end", "x": "x", "y": "y"}
_PER_FIXATION = ("currentfix", "nextfix", "previousfix", "nextsac", "previoussac")
_EYES = {"left": "left", "right": "right", "both": "both", "binocular": "both", ".": None}
_LONGEST_PERIOD_MS = 4

KNOWN_COLUMNS = (_SESSION, *_TRIAL_COLUMNS, *_COLUMNS.values())


def recognises(table: UserTable) -> bool:
    return any(fold(name).startswith("currentfix") for name in table.frame.columns)


def read(table: UserTable, source: Source) -> list[Recording]:
    columns = _COLUMNS | _SHORT_NAMES if _has_short_names(table) else _COLUMNS
    table.require(*(columns[name] for name in _NEEDED), *source.trial_key)
    if table.frame.is_empty():
        raise InputError(f"{table.path} has a header but no rows. Export the report again.")
    warnings = []
    rows = _fixations(table, columns)
    if not table.find(columns["end_ms"]):
        rows = rows.with_columns(end_ms=pl.col("start_ms") + pl.col("duration_ms"))
        warnings.append("With no CURRENT_FIX_END, a fixation's end is its start plus its duration.")
    label = table.text(_SESSION) if table.find(_SESSION) else pl.lit(source.name)
    rows = _number_trials(rows.with_columns(label=label), table, source.trial_key)
    variables = _variables(table, {table.find(name) for name in columns.values()})
    recordings = []
    for (name,), own in rows.partition_by("label", as_dict=True).items():
        firsts = own.filter("begins_trial")
        fixations = own.filter(pl.col("start_ms").is_not_null())
        recording = Recording(
            source=source.path,
            label=str(name),
            format="eyelink-fixation-report",
            fixations=fixations.select(*FIXATIONS, "trial"),
            trials=firsts.select("trial").hstack([values[firsts["row"]] for values in variables]),
            warnings=tuple(warnings),
        )
        recordings.append(recording)
    return recordings


def _has_short_names(table: UserTable) -> bool:
    """Whether x, y, start and end are renamed fixation columns, as the durations must show."""
    if any(table.find(_COLUMNS[key]) or not table.find(n) for key, n in _SHORT_NAMES.items()):
        return False
    start, end, duration = (
        table.numbers(name, required=False) for name in ("start", "end", _COLUMNS["duration_ms"])
    )
    return (duration - (end - start)).is_between(0, _LONGEST_PERIOD_MS).all()


def _fixations(table: UserTable, columns: dict[str, str]) -> pl.DataFrame:
    """A row for each row of the table. One with no values stands for a trial with no fixation."""
    rows = pl.DataFrame({key: table.numbers(name, required=False) for key, name in columns.items()})
    is_fixation = rows.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    for key in ("start_ms", "end_ms", "duration_ms"):
        is_lacking = is_fixation & rows[key].is_null()
        if table.find(columns[key]) and is_lacking.any():
            message = f"{columns[key]} has no value. Export the report again."
            raise table.error(is_lacking.arg_true()[0], message)
    return rows.with_columns(pl.col("pupil").replace(0, None), eye=_eyes(table)).with_row_index(
        "row"
    )


def _eyes(table: UserTable) -> pl.Series:
    names = table.text("EYE_USED", required=False)
    lower = names.str.to_lowercase()
    for row in (~lower.is_in(list(_EYES))).arg_true().head(1):
        raise table.error(row, f"EYE_USED is '{names[row]}'. It must be LEFT, RIGHT or BOTH.")
    return lower.replace_strict(_EYES, default=None, return_dtype=pl.String).cast(Eye)


def _number_trials(rows: pl.DataFrame, table: UserTable, key: tuple[str, ...]) -> pl.DataFrame:
    numbered_by = [name for name in _TRIAL_COLUMNS if table.find(name)]
    keys = {
        f"key {place}": table.text(name, required=False)
        for place, name in enumerate([*numbered_by, *key])
    }
    start = pl.col("start_ms")
    # With nothing else to go by, starting before the last fixation has ended is backwards too.
    begins = [
        pl.int_range(pl.len()) == 0,
        start < (start if keys else pl.col("end_ms")).shift(),
        *(pl.col(name).ne_missing(pl.col(name).shift()) for name in keys),
    ]
    if not numbered_by:
        begins += [start.is_null(), start.shift().is_null()]
    begins_trial = pl.any_horizontal(begins).fill_null(False).over("label")
    return (
        rows.with_columns(**keys)
        .with_columns(begins_trial=begins_trial)
        .with_columns(trial=pl.col("begins_trial").cum_sum().over("label").cast(pl.UInt32) - 1)
    )


def _variables(table: UserTable, fixation_columns: set[str | None]) -> list[pl.Series]:
    variables = []
    for values in table.frame:
        name = values.name
        if name in fixation_columns or fold(name).startswith(_PER_FIXATION):
            continue
        while name == "trial" or (name != values.name and name in table.frame.columns):
            name += "_"  # `trial` is the name of our own number.
        variables.append(values.replace(".", None).alias(name))
    return variables
