"""Checks of what the shared stages work out."""

from collections.abc import Iterator

import polars as pl

from builders.core.screen import Screen
from builders.curation.rules import KEPT
from builders.gaze.areas import off_screen
from builders.gaze.drift import corrected
from builders.pipeline.packs import word_packs
from builders.release.consistency import mismatches
from builders.release.folder import Release


def positions(release: Release) -> Iterator[str]:
    """Positions differ from the recorded ones only by the stated drift, and are flagged off screen."""
    screen = Screen(release.settings["screen"]["width_px"], release.settings["screen"]["height_px"])
    fixations = release["fixations"]
    if not release.is_imported:
        drift = release["quality"].select("trial_id", "^drift_.*$")
        recorded = fixations.with_columns(x="original_x", y="original_y").join(
            drift, on="trial_id", how="left"
        )
        fixations = recorded.with_columns(corrected())
    fixations = fixations.with_columns(off_screen=off_screen(screen))
    yield from mismatches(release, "fixations", fixations, ["x", "y", "off_screen"])


def pack_rows(release: Release, trials: pl.DataFrame) -> Iterator[str]:
    """`trials` are the kept ones that have `words` and `edges_ms`."""
    fixations = release["fixations"].filter(KEPT).sort("trial_id", "fixation_index")
    yield from mismatches(release, "packs", word_packs(trials, fixations))
