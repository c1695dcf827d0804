"""Drift: how far from the fixation cross the tracker put gaze when the picture appeared."""

import polars as pl

from builders.core.screen import Screen

# The eye cannot have left the cross for the picture sooner than this.
_REACTION_MS = 80
_STALE_MS = 500


def measure_drift(
    fixations: pl.DataFrame, cross: tuple[float, float], screen: Screen
) -> pl.DataFrame:
    """`trial`, `drift_x`, `drift_y` and `drift_deg`, from the last fixation on the cross.

    Times must count from picture onset.
    """
    last = (
        fixations.filter(pl.col("start_ms") <= _REACTION_MS, pl.col("end_ms") >= -_STALE_MS)
        .drop_nulls(["x", "y"])
        .sort("trial", "start_ms")
        .unique("trial", keep="last")
    )
    angles = screen.degrees_between(last["x"].to_numpy(), last["y"].to_numpy(), *cross)
    return last.select(
        "trial",
        drift_x=(pl.col("x") - cross[0]).round(3),
        drift_y=(pl.col("y") - cross[1]).round(3),
        drift_deg=pl.Series(angles).round(4),
    )


def corrected() -> list[pl.Expr]:
    """`x` and `y` less the drift where `drift_corrected`, with the originals beside them."""
    moved = pl.when("drift_corrected")
    return [
        expression
        for axis in ("x", "y")
        for expression in (
            pl.col(axis).alias(f"original_{axis}"),
            moved.then((pl.col(axis) - pl.col(f"drift_{axis}")).round(3))
            .otherwise(axis)
            .alias(axis),
        )
    ]
