"""Cutting a recording into trials, after which no time is on the tracker's clock."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from builders.core.errors import InputError
from builders.core.screen import Floats
from builders.recordings.recording import Recording
from builders.recordings.settings import Boundary, TrialSettings

_TIMES = ("time_ms", "logged_ms", "start_ms", "end_ms")
_TRIAL = pl.col("trial")


@dataclass(frozen=True)
class Trials:
    recording: Recording
    """Every table has `trial`, and times from that trial's first sample."""
    timing: pl.DataFrame
    """`trial`, `clock_ms` (its first sample), `recorded_ms` (its length) and `cut_short`."""


def cut_into_trials(recording: Recording, settings: TrialSettings) -> Trials:
    if recording.trials is not None:
        return _as_laid_out(recording, recording.trials)
    messages, opens, closes = _bounds(recording, settings)
    blocks = _blocks_by_trial(recording.blocks, opens, closes)
    timing = _timing(recording, blocks, opens, closes)
    if settings.end and settings.end.message:
        ended = _first_times(messages, settings.end)["trial"].implode()
        timing = timing.with_columns(pl.col("cut_short") | ~_TRIAL.is_in(ended))
    zeros = timing["clock_ms"].fill_null(pl.Series(opens)).to_numpy()

    def rebased(table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(pl.col(_times_of(table)) - pl.Series(zeros)[table["trial"]])

    def during(table: pl.DataFrame) -> pl.DataFrame:
        times = table[_times_of(table)[0]].to_numpy()
        trial = np.searchsorted(opens, times, side="right") - 1
        inside = (trial >= 0) & (times <= np.append(closes, -np.inf)[trial])
        return rebased(table.with_columns(trial=trial.astype(np.uint32)).filter(inside))

    def leading_up_to(table: pl.DataFrame) -> pl.DataFrame:
        trial = np.searchsorted(zeros, table["time_ms"].to_numpy()).astype(np.uint32)
        return rebased(table.with_columns(trial=trial).filter(trial < len(zeros)))

    cut = replace(
        recording,
        samples=during(recording.samples),
        fixations=during(recording.fixations),
        saccades=during(recording.saccades),
        blinks=during(recording.blinks),
        buttons=during(recording.buttons),
        messages=rebased(messages),
        blocks=rebased(blocks),
        calibrations=leading_up_to(recording.calibrations),
        drift_checks=leading_up_to(recording.drift_checks),
        trials=timing.select("trial"),
    )
    return Trials(cut, timing)


def matching(messages: pl.DataFrame, pattern: str) -> pl.Series:
    """Which messages a user's pattern is found in. It has Python's syntax, not Polars'."""
    search = re.compile(pattern).search
    return messages["text"].is_in([text for text in messages["text"].unique() if search(text)])


def _times_of(table: pl.DataFrame) -> list[str]:
    return [name for name in _TIMES if name in table.columns]


def _bounds(recording: Recording, settings: TrialSettings) -> tuple[pl.DataFrame, Floats, Floats]:
    """The messages with their trial, and when each trial opens and closes."""
    if settings.start.message is None:
        messages = recording.messages.with_columns(trial=pl.lit(0, pl.UInt32))
        opens = np.array([-np.inf])
    else:
        # By row, not by time: one trial's variables and the next one's start can share a ms.
        is_start = matching(recording.messages, settings.start.message)
        messages = recording.messages.with_columns(trial=is_start.cum_sum())
        messages = messages.filter(_TRIAL > 0).with_columns(_TRIAL - 1)
        opens = recording.messages.filter(is_start)["time_ms"].to_numpy()
    if (backwards := np.flatnonzero(np.diff(opens) < 0)).size:
        raise InputError(
            f"{recording.source}: the clock runs backwards at trial {backwards[0] + 2}, as when "
            "two sessions are pasted into one file. Give each session its own file."
        )
    closes = np.append(opens[1:], np.inf)[: len(opens)]
    ends = _first_times(messages, settings.end)
    closes[ends["trial"].to_numpy()] = np.minimum(closes[ends["trial"]], ends["time_ms"])
    return messages, opens, closes


def _first_times(messages: pl.DataFrame, marker: Boundary | None) -> pl.DataFrame:
    if marker is None or marker.message is None:
        return messages.clear()
    return messages.filter(matching(messages, marker.message)).filter(_TRIAL.is_first_distinct())


def _blocks_by_trial(blocks: pl.DataFrame, opens: Floats, closes: Floats) -> pl.DataFrame:
    """The part of each block that lies in each trial."""
    starts, ends = blocks["start_ms"].to_numpy(), blocks["end_ms"].to_numpy()
    trial, block = np.nonzero((starts < closes[:, None]) & (ends > opens[:, None]))
    return blocks[block].with_columns(
        trial=trial.astype(np.uint32),
        start_ms=np.maximum(starts[block], opens[trial]),
        end_ms=np.minimum(ends[block], closes[trial]),
        is_closed=pl.col("is_closed") | pl.Series(ends[block] > closes[trial]),
    )


def _timing(
    recording: Recording, blocks: pl.DataFrame, opens: Floats, closes: Floats
) -> pl.DataFrame:
    spans = blocks.group_by("trial").agg(
        clock_ms=pl.col("start_ms").min(),
        last_ms=pl.col("end_ms").max(),
        cut_short=~pl.col("is_closed").all(),
    )
    timing = pl.DataFrame({"trial": np.arange(len(opens), dtype=np.uint32)}).join(
        spans, on="trial", how="left", maintain_order="left"
    )
    times = np.append(recording.samples["time_ms"].to_numpy(), np.nan)
    first_sample = pl.Series(times[np.searchsorted(times[:-1], opens)]).fill_nan(None)
    clock = pl.coalesce(pl.when(first_sample < pl.Series(closes)).then(first_sample), "clock_ms")
    return timing.select(
        "trial",
        clock_ms=clock,
        recorded_ms=pl.col("last_ms") - clock,
        # A trial during which nothing was recorded is cut short too.
        cut_short=pl.col("cut_short").fill_null(True),
    )


def _as_laid_out(recording: Recording, trials: pl.DataFrame) -> Trials:
    tables = {
        name: table.with_columns(trial=pl.lit(None, pl.UInt32)).clear()
        for name, table in vars(recording).items()
        if isinstance(table, pl.DataFrame) and "trial" not in table.columns
    }
    recording = replace(recording, **tables)  # type: ignore[arg-type]
    ends = pl.concat(
        [
            recording.fixations.select("trial", recorded_ms="end_ms"),
            recording.samples.select("trial", recorded_ms="time_ms"),
        ]
    )
    timing = trials.select("trial", clock_ms=pl.lit(None, pl.Float64), cut_short=False).join(
        ends.group_by("trial").max(), on="trial", how="left", maintain_order="left"
    )
    return Trials(recording, timing.select("trial", "clock_ms", "recorded_ms", "cut_short"))
