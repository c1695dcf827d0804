"""What a table says beside its samples: the vendor's movements, messages and changing columns."""

from collections.abc import Sequence

import polars as pl

from builders.recordings.recording import FIXATIONS, MESSAGES, SACCADES, STATES, Eye
from builders.recordings.sample_tables.cells import column, has_message
from builders.recordings.sample_tables.clock import PAUSE_MS
from builders.recordings.sample_tables.layout import EYES, Layout


def movements(
    samples: pl.DataFrame, cells: pl.DataFrame, layout: Layout, interval_ms: float | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Fixations and saccades, timed by their samples: a stated duration may outrun the export."""
    if not layout.movement:
        return FIXATIONS.to_frame(), SACCADES.to_frame()
    labels = (cells[name] for name in (layout.movement, *layout.movement_index))
    changes = [samples["time_ms"].diff() > PAUSE_MS, *map(_changes, labels)]
    is_first = pl.select(pl.any_horizontal(changes)).to_series()
    x, y, pupil = (pl.mean_horizontal(f"{e}_{v}" for e in EYES) for v in ("x", "y", "pupil"))
    time = pl.col("time_ms")
    middle = {
        axis: pl.coalesce(pl.col(f"fixation_{axis}").first(), mean) if layout.fixation_px else mean
        for axis, mean in (("x", pl.col("x").mean()), ("y", pl.col("y").mean()))
    }
    runs = (
        samples.with_columns(x=x, y=y, pupil=pupil, run=is_first.cum_sum().set_sorted())
        .group_by("run", maintain_order=True)
        .agg(
            start_ms=time.first(),
            end_ms=time.last(),
            pupil=pl.col("pupil").mean(),
            **middle,
            **{f"start_{axis}": pl.col(axis).first() for axis in "xy"},
            **{f"end_{axis}": pl.col(axis).last() for axis in "xy"},
        )
        .with_columns(
            kind=cells[layout.movement].filter(is_first).str.to_lowercase(),
            eye=pl.lit("both", Eye),
            duration_ms=pl.col("end_ms") - pl.col("start_ms") + pl.lit(interval_ms, pl.Float64),
            amplitude_deg=pl.lit(None, pl.Float64),
            peak_deg_s=pl.lit(None, pl.Float64),
            holds_blink=pl.lit(None, pl.Boolean),
        )
    )
    return (
        runs.filter(kind="fixation").select(FIXATIONS.names()),
        runs.filter(kind="saccade").select(SACCADES.names()),
    )


def messages(time_ms: pl.Series, cells: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    is_event = cells.select(has_message(layout)).to_series()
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
    return pl.concat([MESSAGES.to_frame(), *kinds]).sort("time_ms", maintain_order=True)


def states(time_ms: pl.Series, cells: pl.DataFrame, watched: Sequence[str]) -> pl.DataFrame:
    changes = [STATES.to_frame()]
    for name in watched:
        rows = _changes(cells[name]).arg_true()
        values = {"time_ms": time_ms[rows], "name": name, "value": cells[name][rows]}
        changes.append(pl.DataFrame(values, STATES))
    return pl.concat(changes).sort("time_ms", maintain_order=True)


def _changes(values: pl.Series) -> pl.Series:
    """True on the first row, too."""
    return values.ne_missing(values.shift()).scatter(0, True)
