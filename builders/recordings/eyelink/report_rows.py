"""What all Data Viewer reports share: rows that belong to sessions and trials, in any order."""

from collections.abc import Collection, Iterator

import polars as pl

from builders.core.table_rows import fold
from builders.core.user_table import UserTable
from builders.recordings.eyelink.messages import OFFSET, tidy
from builders.recordings.eyelink.report_kinds import SESSION, TRIAL_INDEX, TRIAL_START
from builders.recordings.source import Source

TRIAL_COLUMNS = (TRIAL_INDEX, "TRIAL_LABEL", TRIAL_START, "Trial_Index_")
"""Any one tells trials apart and gives their order. The last is the experiment's own count."""

TRIAL = ("label", "trial")
RUN_TOGETHER = (
    "Export one interest period, with RECORDING_SESSION_LABEL and TRIAL_INDEX, or name the "
    "columns that tell trials apart in trial_key."
)


def trial_column(table: UserTable) -> str | None:
    return next((name for name in TRIAL_COLUMNS if table.find(name)), None)


def labelled(table: UserTable, source: Source) -> pl.DataFrame:
    """`row` and `label`, for each row of the table."""
    label = table.text(SESSION) if table.find(SESSION) else pl.lit(source.name)
    rows = pl.DataFrame({"row": pl.int_range(table.frame.height, dtype=pl.UInt32, eager=True)})
    return rows.with_columns(label=label)


def by_trial(table: UserTable, source: Source) -> pl.DataFrame:
    """`labelled`, with `trial` from a trial column, wherever the row stands."""
    name = trial_column(table) or TRIAL_INDEX
    keys = {key: table.text(key, required=False) for key in source.trial_key}
    rows = labelled(table, source).with_columns(
        number=trial_numbers(table.text(name)),
        key=pl.struct(list(keys.values())) if keys else pl.lit(0),
    )
    for row in rows["number"].is_null().arg_true().head(1):
        raise table.error(row, f"{name} holds no number. Export the report again.")
    trials = rows.unique(["label", "number", "key"], keep="first", maintain_order=True)
    # Where the count starts again, as in each block, only the rows' order can order the trials.
    is_unique = pl.col("number").is_unique().all().over("label")
    order = pl.when(is_unique).then("number").otherwise("row")
    trials = trials.with_columns(order=order).select(
        "label", "number", "key", trial=pl.col("order").rank("ordinal").over("label") - 1
    )
    rows = rows.join(trials, on=["label", "number", "key"], maintain_order="left")
    return rows.select("row", "label", pl.col("trial").cast(pl.UInt32))


def trial_numbers(text: pl.Series) -> pl.Series:
    """From `12`, `12,00` or `Trial: 12`."""
    number = text.str.extract(r"^[^0-9]*([0-9]+(?:[.,][0-9]+)?)$")
    return number.str.replace(",", ".", literal=True).cast(pl.Float64)


def sessions(rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    for (label,), own in sorted(rows.partition_by("label", as_dict=True).items()):
        yield str(label), own


def variable_names(table: UserTable, prefixes: tuple[str, ...], used: Collection[str]) -> list[str]:
    """The columns that do not describe the row itself."""
    taken = {table.find(name) for name in used}
    return [n for n in table.frame.columns if n not in taken and not fold(n).startswith(prefixes)]


def trial_table(rows: pl.DataFrame, table: UserTable, names: list[str]) -> pl.DataFrame:
    """One session's trials, with the variables of each one's first row."""
    firsts = rows.filter(pl.col("trial").is_first_distinct())
    variables = []
    for name in names:
        own = name
        while own == "trial" or (own != name and own in table.frame.columns):
            own += "_"  # `trial` is the name of our own number.
        variables.append(table.frame[name][firsts["row"]].replace(".", None).alias(own))
    return firsts.select("trial").hstack(variables)


def placed_messages(rows: pl.DataFrame, source: Source) -> pl.DataFrame:
    """From `time_ms` and `raw_text`. Data Viewer has already applied any offset to the time."""
    raw = tidy(pl.col("raw_text"))
    text = raw.str.replace(OFFSET, "") if source.message_offsets else raw
    return rows.select(
        "time_ms", text.alias("text"), pl.col("time_ms").alias("logged_ms"), raw, "trial"
    )
