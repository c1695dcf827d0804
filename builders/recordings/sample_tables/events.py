"""What a table says beside its samples: the vendor's movements, messages and changing columns."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from builders.core.numbers import floats
from builders.core.table_rows import Rows
from builders.core.user_table import UserTable
from builders.recordings.recording import FIXATIONS, MESSAGES, SACCADES, STATES, Eye
from builders.recordings.sample_tables.cells import column, has_message
from builders.recordings.sample_tables.clock import PAUSE_MS
from builders.recordings.sample_tables.layout import EYES, TableLayout


def movements(
    samples: pl.DataFrame, cells: pl.DataFrame, layout: TableLayout, interval_ms: float | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Fixations and saccades, timed by their samples: a stated duration may outrun the export."""
    if not layout.movements:
        return FIXATIONS.to_frame(), SACCADES.to_frame()
    each_eye = (_runs(samples, cells, layout, eye, interval_ms) for eye in layout.movements)
    runs = pl.concat(each_eye).sort("start_ms", maintain_order=True)
    return (
        runs.filter(kind=layout.fixation_label).select(FIXATIONS.names()),
        runs.filter(kind="saccade").select(SACCADES.names()),
    )


def _runs(
    samples: pl.DataFrame,
    cells: pl.DataFrame,
    layout: TableLayout,
    eye: str,
    interval_ms: float | None,
) -> pl.DataFrame:
    """A row for each run of samples with one label."""
    labels = map(column, layout.movements[eye])
    changes = cells.select(pl.any_horizontal([c.ne_missing(c.shift()) for c in labels]))[:, 0]
    first = ((samples["time_ms"].diff() > PAUSE_MS).fill_null(True) | changes).arg_true()
    last = first.shift(-1, fill_value=samples.height) - 1
    gaze = samples.lazy().select(_of_eye(eye, n).alias(n) for n in ("x", "y", "pupil")).collect()
    means = {values.name: _run_means(values, first) for values in gaze}
    if layout.fixation_px:
        means |= {a: samples[f"fixation_{a}"][first].fill_null(means[a]) for a in "xy"}
    ends = {
        f"{end}_{name}": values[rows]
        for end, rows in (("start", first), ("end", last))
        for name, values in (("ms", samples["time_ms"]), ("x", gaze["x"]), ("y", gaze["y"]))
    }
    return pl.DataFrame(means | ends).with_columns(
        kind=cells[layout.movements[eye][0]][first].str.to_lowercase(),
        eye=pl.lit(eye, Eye),
        duration_ms=pl.col("end_ms") - pl.col("start_ms") + pl.lit(interval_ms, pl.Float64),
        amplitude_deg=pl.lit(None, pl.Float64),
        peak_deg_s=pl.lit(None, pl.Float64),
        holds_blink=pl.lit(None, pl.Boolean),
    )


def running_fixations(samples: pl.DataFrame, x: pl.Expr, y: pl.Expr) -> pl.DataFrame:
    """Each as its last valid row states it. A tracker reports one only some time after it began."""
    number, end = pl.col("running_id"), pl.col("time_ms")
    duration = (pl.col("running_s") * 1000).round(3)
    valid = samples.filter(running_valid=1).with_columns(
        pupil=_of_eye("both", "pupil").mean().over(number.rle_id())
    )
    return valid.filter(number.ne_missing(number.shift(-1))).select(
        eye=pl.lit("both", Eye),
        start_ms=end - duration,
        end_ms=end,
        duration_ms=duration,
        x=x,
        y=y,
        pupil="pupil",
    )


def take_message_rows(rows: Rows, layout: TableLayout, path: Path) -> pl.DataFrame:
    """Remove the rows that are messages, and give their `time`, in the file's unit, and `text`."""
    lines, times, texts = [], [], []
    if places := layout.message_rows:
        for line, cells in rows.take_marked("MSG", places.mark, places.text):
            text = " ".join(cells[places.text :]).strip().removeprefix(places.prefix).strip()
            # A message that is sent before the first sample can have no time.
            if text and cells[places.time].strip():
                lines.append(line)
                times.append(cells[places.time])
                texts.append(text)
    table = UserTable(path, pl.Series(layout.time, times, pl.String).to_frame(), pl.Series(lines))
    return pl.DataFrame(
        [table.numbers(layout.time).alias("time"), pl.Series("text", texts, pl.String)]
    )


def messages(
    time_ms: pl.Series, cells: pl.DataFrame, layout: TableLayout, taken: pl.DataFrame
) -> pl.DataFrame:
    """From the columns of events, and from the `time_ms` and `text` of rows that were `taken`."""
    taken = taken.select("time_ms", "text", logged_ms="time_ms", raw_text="text")
    is_event = cells.select(has_message(layout)).to_series()
    if layout.holds_messages and is_event.any():
        is_event &= _changes(cells[layout.messages[0][0]])
    time_ms, cells = time_ms.filter(is_event), cells.filter(is_event)
    texts = (
        cells.select(pl.concat_str(map(column, kind), separator=" ", ignore_nulls=True))[:, 0]
        for kind in layout.messages
        if kind
    )
    kinds = (
        pl.DataFrame(dict(zip(MESSAGES, [time_ms, text] * 2, strict=True))).filter(text != "")
        for text in texts
    )
    return pl.concat([taken, *kinds]).sort("time_ms", maintain_order=True)


def states(time_ms: pl.Series, cells: pl.DataFrame, watched: Sequence[str]) -> pl.DataFrame:
    changes = [STATES.to_frame()]
    for name in watched:
        rows = _changes(cells[name]).arg_true()
        values = {"time_ms": time_ms[rows], "name": name, "value": cells[name][rows]}
        changes.append(pl.DataFrame(values, STATES))
    return pl.concat(changes).sort("time_ms", maintain_order=True)


def _of_eye(eye: str, name: str) -> pl.Expr:
    if eye != "both":
        return pl.col(f"{eye}_{name}")
    left, right = (pl.col(f"{each}_{name}") for each in EYES)
    return (left.fill_null(right) + right.fill_null(left)) * 0.5


def _run_means(values: pl.Series, first: pl.Series) -> pl.Series:
    every, starts = floats(values).copy(), first.to_numpy().astype(np.int64)
    lost = np.flatnonzero(np.isnan(every))
    every[lost] = 0
    edges = np.append(starts, every.size)
    counts = np.diff(edges) - np.diff(np.searchsorted(lost, edges))
    return (pl.Series(np.add.reduceat(every, starts)) / pl.Series(counts)).fill_nan(None)


def _changes(values: pl.Series) -> pl.Series:
    """True on the first row, too."""
    return values.ne_missing(values.shift()).scatter(0, True)
