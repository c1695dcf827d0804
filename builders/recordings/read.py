"""Any vendor's file to recordings. The format is recognised from the content."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from builders.core.errors import InputError
from builders.core.files import require_file
from builders.core.screen import Screen
from builders.core.table_rows import NoHeaderRow
from builders.core.user_table import read_table
from builders.recordings.column_map import ColumnMap, TimeUnit
from builders.recordings.eyelink import asc, fixation_report
from builders.recordings.recording import Recording
from builders.recordings.source import Source

# A new format is a module with `recognises` and `read`, listed in one of these two.
_BY_FIRST_BYTES = [(asc.recognises, asc.read)]
_BY_COLUMNS = [(fixation_report.recognises, fixation_report.read)]
_KNOWN_COLUMNS = fixation_report.KNOWN_COLUMNS


def read_recordings(
    path: str | os.PathLike[str],
    screen: Screen | None = None,
    *,
    samples: bool = True,
    encoding: str | None = None,
    message_offsets: bool = True,
    trial_key: Sequence[str] = (),
    watch: Sequence[str] | None = (),
    time_unit: TimeUnit | None = None,
    clock: Literal["device", "system"] = "device",
    columns: ColumnMap | None = None,
) -> list[Recording]:
    """Read every session in a file.

    Args:
        screen: Only for formats whose positions are not pixels. It never replaces the size
            that a file logs.
        samples: False leaves the samples unread and unchecked, which is much quicker.
        encoding: For text that is neither Unicode nor Windows-1252.
        message_offsets: False keeps a message's leading number as text.
        trial_key: The columns of a report that tell one trial from the next.
        watch: The other columns of a sample table to give as `states`; None for all of them.
        time_unit: Of a table's times, where its header does not say.
        clock: Which of a Tobii SDK dump's two clocks gives the times.
        columns: How to read a table of no known format.
    """
    source = Source(
        require_file(Path(path)),
        screen,
        samples,
        encoding,
        message_offsets,
        tuple(trial_key),
        None if watch is None else tuple(watch),
        time_unit,
        clock,
        columns,
    )
    head = source.head()
    if not head:
        raise InputError(f"{source.path} is empty. Export or copy it again.")
    if head.startswith(b"SR_RESEARCH"):
        raise InputError(f"{source.path} is an EDF file. Convert it to ASC with edf2asc.")
    for recognises, read in _BY_FIRST_BYTES:
        if recognises(head):
            return read(source)
    return _read_as_table(source)


def _read_as_table(source: Source) -> list[Recording]:
    unknown = InputError(
        f"{source.path} is neither an EyeLink ASC file as edf2asc writes it, nor a Data Viewer "
        "fixation report with columns such as CURRENT_FIX_X. Check that it is the right file."
    )
    try:
        table = read_table(source.path, _KNOWN_COLUMNS, encoding=source.encoding)
    except NoHeaderRow as error:
        raise unknown from error
    for recognises, read in _BY_COLUMNS:
        if recognises(table):
            return read(table, source)
    raise unknown
