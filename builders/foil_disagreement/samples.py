"""Samples on an even grid, one session at a time."""

from collections.abc import Iterable, Iterator

import polars as pl

from builders.gaze.detection.sampling import even_grid, period_ms
from builders.recordings.recording import SAMPLES

_VALUES = ["x", "y", *(name for name in SAMPLES if name != "time_ms")]


def on_even_grid(shards: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for shard in shards:
        if period := period_ms(shard["time_ms"]):
            # At a whole number of Hz, so that 4.0001 ms is the tracker's 4.
            period = 1000 / max(1, round(1000 / period))
            yield pl.concat(_evened(trial, period) for trial in shard.partition_by("trial_id"))


def _evened(trial: pl.DataFrame, period: float) -> pl.DataFrame:
    columns = {name: trial[name].to_numpy() for name in _VALUES}
    time, values = even_grid(trial["time_ms"], columns, period)
    rounded = {name: v.round(3) + 0.0 for name, v in {"time_ms": time, **values}.items()}
    return pl.DataFrame(rounded, nan_to_null=True).with_columns(
        pl.lit(trial[name][0], pl.String).alias(name) for name in ("trial_id", "split")
    )


def while_viewing(samples: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    """The samples of these trials from picture onset to `viewing_ms`, with their trial's `row`."""
    windows = trials.select("trial_id", "viewing_ms").with_row_index("row")
    return samples.join(windows, on="trial_id", maintain_order="left").filter(
        pl.col("time_ms").is_between(0, "viewing_ms")
    )
