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
    people = kept["participant_id"].n_unique()
    screen = release.settings["screen"]
    shown = release["stimuli"].filter(KEPT).drop_nulls("picture_hash")
    flagged = quality["validation_flagged"].drop_nulls()
    releasable = shown.filter("picture_releasable")["picture_id"].n_unique()
    return {
        "Participants with a kept trial": f"{people:,} of {release['participants'].height:,}",
        "Stimuli with a kept trial": f"{kept['stimulus_id'].n_unique():,}",
        "Pictures that may be released": f"{releasable:,} of {shown['picture_id'].n_unique():,}",
        "Screen": f"{screen['width_px']} x {screen['height_px']} px",
        "Eye tracker": ", ".join(quality["tracker"].drop_nulls().unique().sort()) or "not stated",
        "Median validation error": median(quality["validation_mean_deg"], "degrees", 2),
        "Trials after a poor validation": f"{flagged.sum():,} of {len(flagged):,}"
        if len(flagged)
        else NOT_MEASURED,
    }
