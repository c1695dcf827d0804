"""Lists for participants: each stimulus in as many as it needs, and no picture twice in one."""

import math
import random

import numpy as np
import polars as pl

from builders.core.errors import InputError
from builders.curation.shuffle import lottery

_NEEDS = pl.col("needs")


def deal_lists(stimuli: pl.DataFrame, lists: int | None, length: int, seed: int) -> pl.DataFrame:
    """`list` (from 1), `trial_index` and `stimulus_id`, in a shuffled order.

    `stimuli` has `stimulus_id`, `picture`, `category` and `needs`. Without a number of lists, there
    are as few as keep each within `length`.
    """
    stimuli = stimuli.filter(_NEEDS > 0).with_columns(demand=_NEEDS.sum().over("picture"))
    fewest = stimuli.select(pl.max("demand")).item() or 0
    count = lists or max(math.ceil(stimuli["needs"].sum() / length), fewest)
    if count < fewest:
        raise InputError(
            f"The stimuli of one picture need {fewest} people between them, since nobody may see a "
            f"picture twice, but there are {count}. In [lists], raise participants or lower views."
        )
    # Crowded pictures go first, while there is most room to keep them apart.
    stimuli = stimuli.with_columns(lottery(stimuli["stimulus_id"], seed, "lists")).sort(
        -pl.col("demand").max().over("category"), "category", -pl.col("demand"), "ticket"
    )
    rng, sizes = random.Random(seed), np.zeros(count)
    shows = {picture: np.zeros(count, bool) for picture in stimuli["picture"]}
    dealt: list[tuple[int, str]] = []
    for category in stimuli.partition_by("category"):
        held = np.zeros(count)
        for id_, picture, needs in category.select("stimulus_id", "picture", "needs").iter_rows():
            luck = np.array([rng.random() for _ in range(count)])
            chosen = np.lexsort((luck, sizes, held, shows[picture]))[:needs]
            held[chosen] += 1
            sizes[chosen] += 1
            shows[picture][chosen] = True
            dealt += [(int(at) + 1, id_) for at in chosen]
    rows = pl.DataFrame(dealt, {"list": pl.Int64, "stimulus_id": pl.String}, orient="row")
    places = rows.select(pl.format("{}/{}", "list", "stimulus_id")).to_series()
    return rows.sort("list", lottery(places, seed, "order")).select(
        "list", trial_index=pl.int_range(pl.len()).over("list"), stimulus_id="stimulus_id"
    )
