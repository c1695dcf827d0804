"""Which eye stands for a trial, and how well it was calibrated."""

from dataclasses import replace

import numpy as np
import polars as pl

from builders.recordings.eyelink.messages import recalibrations
from builders.recordings.recording import Eye, Recording

_EYE = pl.col("eye")
_BOTH = pl.lit(["left", "right", "both"], pl.List(Eye))
GAZE = ("x", "y")


def with_voided_validations(recording: Recording) -> Recording:
    """With a row of null errors wherever an eye was calibrated again."""
    if recording.calibrations.is_empty():
        return recording
    rows = pl.concat([recalibrations(recording.messages), recording.calibrations], how="diagonal")
    return replace(recording, calibrations=rows.sort("time_ms", maintain_order=True))


def wanted_eye(recording: Recording, setting: str) -> str:
    """The eye to use wherever both were tracked. "both" is their average."""
    if setting != "best":
        return "both" if setting == "average" else setting

    def rank(eye: str) -> tuple[float, float]:
        """With no validation to go by, the eye that was fixating for longer, so was lost less."""
        own = recording.calibrations.filter(eye=eye)
        in_force = np.searchsorted(own["time_ms"], recording.blocks["start_ms"], side="right") - 1
        errors = own["mean_error_deg"][in_force[in_force >= 0]].drop_nulls().to_numpy()
        fixating = recording.fixations.filter(eye=eye)["duration_ms"].to_numpy().sum()
        return (errors.mean() if errors.size else float("inf")), -fixating

    ranks = {eye: rank(eye) for eye in ("left", "right")}
    if set(ranks.values()) == {(float("inf"), 0)}:
        return "both"
    return min(ranks, key=ranks.__getitem__)


def eye_at(times: pl.Series, blocks: pl.DataFrame, wanted: str) -> pl.Expr:
    """The wanted eye, but in a stretch where only one was tracked, that one."""
    eyes = blocks["eye"].fill_null("both").replace("both", wanted)
    if eyes.n_unique() <= 1:
        return pl.lit(eyes.first() or wanted, Eye)
    block = np.searchsorted(blocks["start_ms"].to_numpy(), times.to_numpy(), side="right") - 1
    return pl.lit(eyes[block.clip(0)])


def with_gaze(recording: Recording, wanted: str) -> pl.DataFrame:
    """The samples, with the chosen `eye` and its `x` and `y`."""
    samples = recording.samples
    if recording.trials is None:
        eye = eye_at(samples["time_ms"], recording.blocks, wanted)
    else:
        eye = pl.lit(choose_eyes(recording, wanted)["eye"][samples["trial"]])
    return samples.with_columns(*gaze_of(eye), eye=eye)


def gaze_of(eye: pl.Expr) -> list[pl.Expr]:
    """`x` and `y` of samples. An average falls back on either eye."""
    return [
        pl.when(eye == "left")
        .then(f"left_{axis}")
        .when(eye == "right")
        .then(f"right_{axis}")
        .otherwise(pl.mean_horizontal(f"left_{axis}", f"right_{axis}"))
        .alias(axis)
        for axis in GAZE
    ]


def choose_eyes(recording: Recording, wanted: str) -> pl.DataFrame:
    """`trial` and `eye`: the wanted eye where both were tracked, or else the one that was."""
    assert recording.trials is not None
    tracked = [recording.fixations.select("trial", "eye")]
    if "trial" in recording.blocks.columns:
        tracked.append(recording.blocks.select("trial", _EYE.replace("both", wanted)))
    chosen = (
        pl.concat(tracked)
        .group_by("trial")
        .agg(
            # A vendor's fixations of both eyes together leave no choice.
            pl.when((_EYE == "both").any())
            .then(pl.lit("both", Eye))
            .when((_EYE == wanted).any())
            .then(pl.lit(wanted, Eye))
            .otherwise(_EYE.min())
            .alias("eye")
        )
    )
    trials = recording.trials.select("trial")
    return trials.join(chosen, on="trial", how="left", maintain_order="left")


def of_chosen_eye(events: pl.DataFrame, eyes: pl.DataFrame) -> pl.DataFrame:
    return events.filter((_EYE == eyes["eye"][events["trial"]]) | _EYE.is_null())


def with_accuracy(eyes: pl.DataFrame, recording: Recording) -> pl.DataFrame:
    """Add the errors of the latest validation before each trial, and of its own drift check."""
    validations = recording.calibrations.select(
        "trial", "eye", validation_mean_deg="mean_error_deg", validation_max_deg="max_error_deg"
    )
    checks = recording.drift_checks.select("trial", "eye", drift_check_deg="offset_deg")
    checks = checks.unique(["trial", "eye"], keep="last")
    # An average of the eyes is as doubtful as the worse one.
    each_eye = eyes.select(
        "trial", pl.when(_EYE == "both").then(_BOTH).otherwise(pl.concat_list("eye")).alias("eye")
    ).explode("eye")
    worst = (
        each_eye.join_asof(validations, on="trial", by="eye", check_sortedness=False)
        .join(checks, on=["trial", "eye"], how="left")
        .group_by("trial")
        .agg(pl.max("validation_mean_deg", "validation_max_deg", "drift_check_deg"))
    )
    return eyes.join(worst, on="trial", how="left", maintain_order="left")
