"""The tracker wraps every blink in a saccade, which is no movement of the eye."""

import numpy as np
import polars as pl

from builders.recordings.recording import SACCADES


def mark_blinks(events: pl.DataFrame, blinks: pl.DataFrame) -> pl.DataFrame:
    """The saccades, with `holds_blink`."""
    holds_blink = np.zeros(events.height, np.bool_)
    for (eye,), own in blinks.partition_by("eye", as_dict=True).items():
        begun = np.searchsorted(np.sort(own["start_ms"]), events["end_ms"], side="right")
        over = np.searchsorted(np.sort(own["end_ms"]), events["start_ms"])
        holds_blink |= (begun > over) & (events["eye"] == eye).to_numpy()
    return events.with_columns(holds_blink=holds_blink).select(SACCADES.names())
