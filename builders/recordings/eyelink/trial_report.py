"""Data Viewer trial reports: a row of variables for each trial."""

from dataclasses import replace

import polars as pl

from builders.core.user_table import UserTable
from builders.recordings.eyelink import report_rows
from builders.recordings.eyelink.report_kinds import TRIAL_INDEX, TRIAL_START
from builders.recordings.recording import Recording
from builders.recordings.source import Source

_AS_IN_OTHER_REPORTS = {"INDEX": TRIAL_INDEX, "START_TIME": TRIAL_START}


def read(table: UserTable, source: Source) -> list[Recording]:
    copies = [
        table.text(own, required=False).alias(name)
        for own, name in _AS_IN_OTHER_REPORTS.items()
        if table.find(own) and not table.find(name)
    ]
    table = replace(table, frame=table.frame.with_columns(copies))
    rows = report_rows.by_trial(table, source)
    for row in rows.filter(~pl.struct(report_rows.TRIAL).is_first_distinct())["row"].head(1):
        raise table.error(
            row,
            "this trial already has a row, so this is no trial report. A fixation report needs "
            "CURRENT_FIX_START, a sample report TIMESTAMP, and a message report CURRENT_MSG_TIME.",
        )
    return [
        Recording(
            source=source.path,
            label=label,
            format="eyelink-trial-report",
            trials=report_rows.trial_table(own, table, table.frame.columns),
        )
        for label, own in report_rows.sessions(rows.sort("trial"))
    ]
