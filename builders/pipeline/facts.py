"""The numbers that every card gives, computed from the released tables."""

import numpy as np
import polars as pl

from builders.curation.rules import KEPT
from builders.release.folder import Release
from builders.release.story import NOT_MEASURED


def median(values: pl.Series, unit: str = "", digits: int = 0) -> str:
    known = values.drop_nulls().to_numpy()
    if not known.size:
        return NOT_MEASURED
    return f"{round(float(np.median(known)), digits or 1):,g} {unit}".strip()


def common_facts(release: Release) -> dict[str, str]:
    trials, quality = release["trials"], release["quality"]
    kept = trials.filter(KEPT)
    recordings = quality.join(trials, on="trial_id").unique(["participant_id", "session"])
    withdrawn = release.manifest.get("withdrawn_participants", 0)
    people = kept["participant_id"].n_unique()
    screen = release.settings["screen"]
    shown = release["stimuli"].filter(KEPT).drop_nulls("picture_hash")
    flagged = quality["validation_flagged"].drop_nulls()
    releasable = shown.filter("picture_releasable")["picture_id"].n_unique()
    return {
        "Participants with a kept trial": f"{people:,} of {release['participants'].height:,}",
        "Participants who withdrew, and are in no table": f"{withdrawn:,}",
        "Stimuli with a kept trial": f"{kept['stimulus_id'].n_unique():,}",
        "Pictures that may be released": f"{releasable:,} of {shown['picture_id'].n_unique():,}",
        "Screen": f"{screen['width_px']} x {screen['height_px']} px",
        "Eye tracker": ", ".join(quality["tracker"].drop_nulls().unique().sort()) or "not stated",
        "Median measured sampling rate": median(quality["rate_hz"], "Hz"),
        "Median data loss of a recording": median(recordings["recording_data_loss"] * 100, "%", 2),
        "Median precision, RMS sample to sample": median(
            quality["precision_rms_deg"], "degrees", 3
        ),
        "Median precision, standard deviation": median(quality["precision_sd_deg"], "degrees", 3),
        "Median error at drift checks": median(quality["drift_check_deg"], "degrees", 2),
        "Median drift at the fixation cross": median(quality["drift_deg"], "degrees", 2),
        "Trials corrected for drift": f"{quality['drift_corrected'].sum():,}",
        "Median validation error": median(quality["validation_mean_deg"], "degrees", 2),
        "Trials after a poor validation": f"{flagged.sum():,} of {len(flagged):,}"
        if len(flagged)
        else NOT_MEASURED,
    }
