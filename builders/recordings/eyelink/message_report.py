"""Data Viewer message reports. Their times count from the trial's start, as fixations' do."""

import polars as pl

from builders.core.user_table import UserTable
from builders.recordings.eyelink import report_rows
from builders.recordings.recording import Recording
from builders.recordings.source import Source

_TIME, _TEXT = "CURRENT_MSG_TIME", "CURRENT_MSG_TEXT"


def read(table: UserTable, source: Source) -> list[Recording]:
    table.require(_TIME, _TEXT)
    rows = report_rows.by_trial(table, source).with_columns(
        time_ms=table.numbers(_TIME, required=False),
        raw_text=table.text(_TEXT, required=False),
        index=table.numbers("CURRENT_MSG_INDEX", required=False),
    )
    for row in rows.filter(pl.col("time_ms").is_null(), pl.col("raw_text") != ".")["row"].head(1):
        raise table.error(row, f"{_TIME} has no value. Export the report again.")
    rows = rows.sort("trial", "index", "time_ms", "row")
    names = report_rows.variable_names(table, ("currentmsg",), ())
    return [
        Recording(
            source=source.path,
            label=label,
            format="eyelink-message-report",
            messages=report_rows.placed_messages(own.drop_nulls("time_ms"), source),
            trials=report_rows.trial_table(own, table, names),
        )
        for label, own in report_rows.sessions(rows)
    ]
