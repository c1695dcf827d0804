"""Sample lines. Time and each eye's x, y and pupil come first, whatever columns follow."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from builders.core.workers import ahead
from builders.recordings.eyelink.asc_blocks import Block
from builders.recordings.eyelink.asc_lines import Chunk, Mask, Outline, parse_numbers
from builders.recordings.lost_gaze import without_loss_codes
from builders.recordings.recording import SAMPLES
from builders.recordings.source import Source

_DECIMAL = r"[0-9]{1,20}(\.[0-9]+)?"


class _Layout(NamedTuple):
    eyes: tuple[str, ...]
    has_pixels: bool
    repeats_times: bool

    @property
    def columns(self) -> list[str]:
        return ["time_ms", *(f"{eye}_{part}" for eye in self.eyes for part in ("x", "y", "pupil"))]


def read_samples(outline: Outline, blocks: list[Block], warnings: list[str]) -> pl.DataFrame:
    parts, last_time, backwards = [], -math.inf, []
    has_dots = False
    for chunk, chosen, text, layout in ahead(_stretches(outline, blocks)):
        frame = _parse(chunk, chosen, text, layout.columns, outline.source)
        has_dots = has_dots or any(column.has_nulls() for column in frame)
        times = frame["time_ms"].to_numpy()
        steps = np.diff(times, prepend=last_time)
        last_time = times[-1]
        if steps.min() < 0:
            backwards.append(chunk.first_line + np.flatnonzero(chosen)[np.argmax(steps < 0)])
        if layout.repeats_times:
            frame = frame.with_columns(time_ms=times + 0.5 * (steps == 0))
        parts.append(_standard_columns(frame, layout))
    if backwards:
        warnings.append(f"Sample times run backwards, first at line {backwards[0]}.")
    samples = pl.concat(parts, rechunk=False)
    if not has_dots:  # edf2asc -miss writes a number in place of every dot.
        samples, codes = without_loss_codes(samples)
        warnings.extend(codes)
    pupils = pl.col("left_pupil", "right_pupil")
    return samples.with_columns(pl.when(pupils != 0).then(pupils))


def _stretches(
    outline: Outline, blocks: list[Block]
) -> Iterator[tuple[Chunk, Mask, bytes, _Layout]]:
    """Samples by chunk and layout. Blocks that are alike go together, as each parse has a cost."""
    alike = itertools.groupby(
        blocks, lambda block: _Layout(block.eyes, block.has_pixels, (block.rate_hz or 0) > 1000)
    )
    firsts = [(next(group).line, layout) for layout, group in alike]
    for chunk in outline.chunks():
        cuts = [max(line - chunk.first_line, 0) for line, _ in firsts]
        for (_, layout), start, stop in zip(firsts, cuts, [*cuts[1:], None], strict=True):
            if chunk.is_sample[start:stop].any():
                chosen = np.zeros_like(chunk.is_sample)
                chosen[start:stop] = chunk.is_sample[start:stop]
                yield chunk, chosen, chunk.take(chosen), layout


def _parse(
    chunk: Chunk, chosen: Mask, text: bytes, columns: list[str], source: Source
) -> pl.DataFrame:
    """Parse leniently, which is quick, then prove that every null stood for a dot."""
    frame = pl.read_csv(
        text,
        has_header=False,
        separator="\t",
        quote_char=None,
        schema=dict.fromkeys(columns, pl.Float64),
        ignore_errors=True,
        truncate_ragged_lines=True,
        extra_columns="ignore",
        missing_columns="insert",
    )
    is_whole = frame.select(pl.sum_horizontal(pl.all(), ignore_nulls=False).is_finite())
    doubtful = chosen.copy()
    doubtful[chosen] = ~is_whole.to_series().fill_null(False).to_numpy()
    if not doubtful.any():
        return frame
    sound = rf"^{_DECIMAL}(\t *(-?{_DECIMAL}|\.)){{{len(columns) - 1}}}(\t|$)"
    if _lines(chunk, doubtful).str.contains(sound).all():
        return frame
    return _parse_strictly(chunk, chosen, columns, source)


def _parse_strictly(chunk: Chunk, chosen: Mask, columns: list[str], source: Source) -> pl.DataFrame:
    """The slow way, which takes spaces for tabs and NaN for a dot, and names a bad value."""
    words = _lines(chunk, chosen).str.extract_all(r"\t *\t|[^\t ]+")
    lines = pl.DataFrame({"line": np.flatnonzero(chosen) + chunk.first_line, "words": words})
    fields = {
        name: pl.col("words").list.get(place, null_on_oob=True).str.strip_chars()
        for place, name in enumerate(columns)
    }
    return parse_numbers(lines, fields, source, may_lack=columns[1:]).select(columns)


def _lines(chunk: Chunk, chosen: Mask) -> pl.Series:
    return pl.read_lines(chunk.take(chosen).decode("ascii", "replace").encode()).to_series()


def _standard_columns(frame: pl.DataFrame, layout: _Layout) -> pl.DataFrame:
    def column(name: str) -> pl.Expr:
        if name not in frame.columns or (name.endswith(("_x", "_y")) and not layout.has_pixels):
            return pl.lit(None, pl.Float64)
        return pl.col(name)

    return frame.select(column(name).alias(name) for name in SAMPLES)
