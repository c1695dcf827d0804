"""A model's scanpaths, checked against the stimuli that they are to be scored on."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from builders.core.errors import InputError, listed, some
from builders.core.screen import Screen
from builders.refcoco_gaze.evaluation.prediction_forms import read_rows
from builders.refcoco_gaze.evaluation.scanpaths import GRID, LISTS, Scanpaths, on_screen
from builders.refcoco_gaze.evaluation.split import Split
from builders.refcoco_gaze.evaluation.strings import BIN_MS

_MOST_OUTSIDE = 0.02
_MOST_FIXATIONS = 1000


def read_predictions(file: Path, split: Split) -> tuple[Scanpaths, list[str]]:
    """With notes that name whatever was left out."""
    rows, is_art = read_rows(file)
    extra = _ids(rows.join(split.stimuli, on="stimulus_id", how="anti"))
    rows = rows.join(split.stimuli, on="stimulus_id", maintain_order="left")
    fixations = rows.filter(pl.col("x").list.len() > 0).explode(LISTS)
    canvas = GRID if is_art else split.screen
    outside = fixations.filter(~on_screen(canvas))
    problems = [
        *_coverage_problems(rows, extra, split),
        *_position_problems(fixations, outside, canvas, split),
        *_duration_problems(fixations),
    ]
    if problems:
        raise InputError(listed(f"{file} cannot be scored on the {split.name} split:", problems))

    notes = []
    if extra:
        notes.append(f"Predictions left out, being of no stimulus in this split: {some(extra)}.")
    if outside.height:
        notes.append(
            f"Predicted fixations left out, being off the screen: {outside.height:,}, in "
            f"{some(_ids(outside))}."
        )
    samples = rows["stimulus_id"].unique_counts()
    if samples.n_unique() > 1:
        notes.append(
            f"Stimuli have from {samples.min()!s} to {samples.max()!s} predictions. Those with more "
            "weigh more, except in CC_pack and NSS_pack."
        )
    predicted = Scanpaths.of(_on_the_screen(rows, split.screen) if is_art else rows, split.screen)
    if not predicted.has_durations:
        notes.append("The predictions have no durations, so measures of duration are n/a for them.")
    return predicted, notes


def _coverage_problems(rows: pl.DataFrame, extra: list[str], split: Split) -> Iterator[str]:
    if missing := _ids(split.stimuli.join(rows, on="stimulus_id", how="anti")):
        hint = f" The file also has {some(extra)}; if those are meant, set --split." * bool(extra)
        yield f"No prediction for {len(missing):,} of its stimuli: {some(missing)}.{hint}"
    if late := _ids(rows.filter(pl.col("pack_count") > pl.col("all_packs"))):
        yield f"L words have the packs 0 to L + 1, but there are more in {some(late)}."
    if long := _ids(rows.filter(pl.col("x").list.len() > _MOST_FIXATIONS)):
        yield f"A scanpath may have {_MOST_FIXATIONS:,} fixations, but has more in {some(long)}."


def _position_problems(
    fixations: pl.DataFrame, outside: pl.DataFrame, canvas: Screen, split: Split
) -> Iterator[str]:
    def share_within(rows: pl.DataFrame, corner: Screen) -> float:
        inside = (pl.col("x") <= corner.width_px) & (pl.col("y") <= corner.height_px)
        return float(rows.select(inside.mean()).item() or 0)

    expected = (
        f"This form takes pixels of {canvas.width_px} x {canvas.height_px}, from the top left."
    )
    if outside.height > _MOST_OUTSIDE * fixations.height:
        yield (
            f"{outside.height:,} of {fixations.height:,} fixations are off the screen, in "
            f"{some(_ids(outside))}. {expected}"
        )
    elif share_within(fixations, Screen(1, 1)) > 1 - _MOST_OUTSIDE:
        yield f"Positions lie between 0 and 1, like shares of the screen. {expected}"
    elif (
        canvas != GRID
        and share_within(fixations, GRID) > 1 - _MOST_OUTSIDE
        and share_within(split.human.fixations, GRID) < 0.9
    ):
        yield f"Positions lie within ART's 512 x 320, and people's do not. {expected}"


def _duration_problems(fixations: pl.DataFrame) -> Iterator[str]:
    untimed = fixations.filter(pl.col("duration_ms").is_null())
    if 0 < untimed.height < fixations.height:
        yield f"Give durations for all scanpaths or for none. They lack in {some(_ids(untimed))}."
    elif untimed.height < fixations.height and (fixations["duration_ms"] < BIN_MS).all():
        yield f"Every duration is under {BIN_MS}. Give them in ms."


def _on_the_screen(rows: pl.DataFrame, screen: Screen) -> pl.DataFrame:
    """A pixel of the grid stands for its middle."""
    middle = pl.element().floor() + 0.5
    return rows.with_columns(
        pl.col("x").list.eval(middle * (screen.width_px / GRID.width_px)),
        pl.col("y").list.eval(middle * (screen.height_px / GRID.height_px)),
    )


def _ids(rows: pl.DataFrame) -> list[str]:
    return rows["stimulus_id"].unique().sort().to_list()
