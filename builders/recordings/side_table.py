"""Markers that the experiment kept in a table of its own, as users of Tobii's SDK do."""

from dataclasses import replace
from typing import Literal

import polars as pl

from builders.core.errors import InputError
from builders.core.settings import Section
from builders.core.user_table import UserTable
from builders.recordings.column_map import TimeUnit
from builders.recordings.recording import Recording

_MS_PER_UNIT = {"s": 1000, "ms": 1, "us": 0.001}


class SideTable(Section):
    file: str
    """{file} and {label} stand for the recording's."""
    time: str
    text: str
    unit: TimeUnit
    clock: Literal["device", "system"] = "device"
    recording: str | None = None
    """The column that says which recording a row is of, in a table of several."""


def with_side_messages(recording: Recording, table: UserTable, layout: SideTable) -> Recording:
    if recording.trials is not None:
        raise InputError(
            f"{recording.source} is a report, and has no clock for {table.path} to be on."
        )
    rows = pl.DataFrame(
        {
            "time_ms": table.numbers(layout.time) * _MS_PER_UNIT[layout.unit],
            "text": table.text(layout.text),
        }
    )
    if layout.recording:
        names = [recording.label.lower(), recording.source.name.lower()]
        rows = rows.filter(table.text(layout.recording).str.to_lowercase().is_in(names))
    if rows.is_empty():
        raise InputError(f"{table.path} has no markers for {recording.label}.")
    first, last = recording.blocks.select(pl.min("start_ms"), pl.max("end_ms")).row(0)
    times = rows["time_ms"].to_numpy()
    if first is not None and not ((times >= first) & (times <= last)).any():
        raise InputError(
            f"{table.path}: its markers run from {times.min():,.0f} to {times.max():,.0f} ms, but "
            f"{recording.source.name} from {first:,.0f} to {last:,.0f}. Check `unit` and `clock` "
            "in [recordings] messages."
        )
    added = rows.with_columns(logged_ms="time_ms", raw_text="text")
    messages = pl.concat([recording.messages, added]).sort("logged_ms", maintain_order=True)
    return replace(recording, messages=messages)
