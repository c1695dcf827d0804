"""From gathered trials to the tables of a release: ratings, folds, people and samples."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from builders.core.errors import some
from builders.core.matching import same_value
from builders.core.numbers import floats
from builders.curation.dealing import deal_folds
from builders.curation.pseudonyms import saved_folds
from builders.curation.rules import KEPT
from builders.foil_disagreement.features import PUPILS, compute_features, summarise
from builders.foil_disagreement.settings import Settings, Trial
from builders.foil_disagreement.tables import FOLDS
from builders.gaze.detection.sampling import Runs, even_grids, period_ms
from builders.recipe.dataset import Kept, Observed
from builders.recordings.recording import SAMPLES
from builders.release.audit.consistency import participant_counts
from builders.release.write import Rows
from builders.study.folder import Study
from builders.trials.gather import Gathered, sample_batches, sample_shards
from builders.trials.naming import trial_names

_SAMPLE_VALUES = ["x", "y", *(name for name in SAMPLES if name != "time_ms")]


def observe(study: Study[Settings], gathered: Gathered, trials: pl.DataFrame) -> Observed:
    """Add each trial's rating, and its person's fold."""
    ratings, faults = _read_ratings(gathered, study.settings.trial)
    trials = trials.with_columns(
        ratings, viewing_ms=pl.min_horizontal("response_ms", "recorded_ms")
    )
    return Observed(trials.with_columns(_folds_of(trials, study)), faults)


def assemble(kept: Kept[Settings]) -> dict[str, Rows]:
    stimuli, trials = kept.stimuli, kept.trials.filter(KEPT)
    pupils = on_even_grid(sample_shards(kept.gathered), PUPILS)
    batches = sample_batches(kept.gathered)
    foil_words = stimuli.table.select("stimulus_id", "foil_word_indices")
    return {
        "judgements": kept.scanpaths.join(foil_words, on="stimulus_id"),
        "features": compute_features(trials, kept.kept_fixations, stimuli.extras["areas"], pupils),
        "participants": describe_participants(kept.trials),
        "samples": {origin: on_even_grid(shards) for origin, shards in batches.items()},
    }


def _read_ratings(gathered: Gathered, settings: Trial) -> tuple[pl.Series, list[str]]:
    """`agree`, `disagree` or null for each trial, and what is wrong with the variable."""
    given = gathered.variables.text(settings.rating)
    agrees, disagrees, skipped = (
        _is_any_of(given, spellings)
        for spellings in (settings.agree, settings.disagree, settings.no_rating)
    )
    problems = []
    if not gathered.variables.recordings_with(settings.rating):
        problems.append(f"For [trial] rating, {gathered.variables.absence(settings.rating)}")
    meanings = agrees.cast(pl.Int8) + disagrees + skipped
    faults = {
        "none": (meanings == 0) & given.str.len_chars().fill_null(0).cast(pl.Boolean),
        "more than one": meanings > 1,
    }
    for lists, is_bad in faults.items():
        if is_bad.any():
            first = trial_names(gathered.trials).filter(is_bad)[0]
            values = (f"'{value}'" for value in given.filter(is_bad).unique(maintain_order=True))
            problems.append(
                f"{first} and on: "
                f"{settings.rating} is {some(values)}, which is in {lists} of [trial] agree, "
                "disagree and no_rating. List each value once."
            )
    rating = pl.when(agrees).then(pl.lit("agree")).when(disagrees).then(pl.lit("disagree"))
    return pl.select(rating=rating).to_series(), problems


def _is_any_of(given: pl.Series, spellings: tuple[str, ...]) -> pl.Series:
    found = pl.repeat(False, len(given), eager=True)
    for spelling in spellings:
        found |= same_value(given, spelling).fill_null(False)
    return found


def _folds_of(trials: pl.DataFrame, study: Study[Settings]) -> pl.Series:
    """Each trial's fold. A person's group is that of most of their captions."""
    group = pl.col("group").drop_nulls().mode().sort().first()
    groups = dict(trials.group_by("participant_id").agg(group).iter_rows())
    folds = deal_folds(groups, saved_folds(study.root, FOLDS), study.withdrawals.key, FOLDS)
    return trials["participant_id"].replace_strict(folds, return_dtype=pl.Int64).alias("fold")


def describe_participants(trials: pl.DataFrame) -> pl.DataFrame:
    groups = pl.col("group").filter(KEPT).drop_nulls()
    correct = pl.col("is_correct").filter(KEPT)
    people = trials.group_by("participant_id").agg(
        pl.first("fold"),
        group=pl.when(groups.n_unique() == 1).then(groups.first()),
        gaze_robustness=(1 - pl.first("participant_data_loss")).round(4),
        accuracy=(correct.sum() / correct.count()).fill_nan(None).round(6),
        response_median_ms=pl.col("response_ms").filter(KEPT).median().round(3),
    )
    rows = people.select("participant_id").with_row_index("row")
    kept = trials.filter(KEPT).join(rows, on="participant_id", maintain_order="left")
    times = summarise(kept["row"].to_numpy(), kept["response_ms"].to_numpy(), people.height)
    return people.with_columns(
        pl.Series(f"response_{name}_ms", np.round(times[name], 3), nan_to_null=True)
        for name in ("mean", "sd")
    ).join(participant_counts(trials), on="participant_id")


def on_even_grid(
    shards: Iterable[pl.DataFrame], names: Sequence[str] = _SAMPLE_VALUES
) -> Iterator[pl.DataFrame]:
    """The named columns of each trial, at even steps from its first sample."""
    for shard in shards:
        if period := period_ms(shard["time_ms"]):
            # At a whole number of Hz, so that 4.0001 ms is the tracker's 4.
            yield _evened(shard, names, 1000 / max(1, round(1000 / period)))


def _evened(shard: pl.DataFrame, names: Sequence[str], period: float) -> pl.DataFrame:
    rows = shard.with_row_index().group_by("trial_id", maintain_order=True).agg("index")["index"]
    shard = shard.select("trial_id", "split", "time_ms", *names)[rows.explode()]
    ends = rows.list.len().to_numpy().cumsum(dtype=np.intp)
    trials = Runs(np.append(0, ends[:-1]), ends - 1)
    columns = {name: floats(shard[name]) for name in names}
    trial, grid, even = even_grids(floats(shard["time_ms"]), columns, period, trials)
    return shard.select("trial_id", "split")[trials.first][trial].with_columns(
        pl.Series(name, values.round(3) + 0.0, nan_to_null=True)
        for name, values in ({"time_ms": grid} | even).items()
    )
