"""Which eye stands for a trial, and how well it was calibrated."""

import polars as pl

from builders.recordings.recording import Eye, Recording


def choose_eyes(recording: Recording, preference: str) -> pl.DataFrame:
    """`trial` and `eye`: the preferred eye where both were tracked, or else the one that was."""
    assert recording.trials is not None
    wanted = _better_validated(recording) if preference == "best" else preference
    eye = pl.col("eye")
    tracked = pl.concat(
        [
            recording.fixations.select("trial", "eye"),
            recording.blocks.select("trial", eye.replace("both", wanted)),
        ]
    )
    chosen = tracked.group_by("trial").agg(
        pl.when((eye == wanted).any()).then(pl.lit(wanted, Eye)).otherwise(eye.min()).alias("eye")
    )
    return recording.trials.select("trial").join(
        chosen, on="trial", how="left", maintain_order="left"
    )


def _better_validated(recording: Recording) -> str:
    """With no validation to go by, the eye that was fixating for longer, so was lost less."""

    def rank(eye: str) -> tuple[float, float]:
        errors = recording.calibrations.filter(eye=eye)["mean_error_deg"].drop_nulls().to_numpy()
        fixating = recording.fixations.filter(eye=eye)["duration_ms"].to_numpy().sum()
        return (errors.mean() if errors.size else float("inf")), -fixating

    return min(("left", "right"), key=rank)


def validations_in_force(recording: Recording, eyes: pl.DataFrame) -> pl.DataFrame:
    """`eyes`, with the errors of that eye's latest validation before each trial."""
    validations = recording.calibrations.select(
        "trial", "eye", validation_mean_deg="mean_error_deg", validation_max_deg="max_error_deg"
    )
    return eyes.join_asof(validations, on="trial", by="eye", check_sortedness=False)
