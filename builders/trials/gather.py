"""From a study's recordings to one table of trials and one of fixations, as frames.py declares."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import starmap

import numpy as np
import polars as pl

from builders.core.errors import InputError, listed
from builders.core.matching import AmbiguousId, Ids, same_value, without_zeros
from builders.gaze.areas import off_screen
from builders.gaze.quality import corrected
from builders.release.parquet import shard_of
from builders.release.reuse import Batches, origin
from builders.study.folder import Study
from builders.study.settings import variable_column
from builders.trials.faults import diagnose, notes_on, unmeasured_limits
from builders.trials.frames import DRIFT, FIXATIONS, IDS, as_declared, trial_columns
from builders.trials.log import with_log
from builders.trials.moments import from_origin, with_moments
from builders.trials.naming import TrialFinder, trial_names
from builders.trials.people import Identified, Withdrawn, duplicate_recordings, identify
from builders.trials.register import Entered
from builders.trials.rules import Exclusion, read_exclusions, with_completeness, with_quality
from builders.trials.sessions import NO_NEEDS, Needs, Session, read_all, samples_in, stacked
from builders.trials.variables import Variables


@dataclass(frozen=True)
class Gathered:
    """Everything recorded, before any rule. Times count from picture onset.

    `trials` is in the order of recording. It holds private columns too, such as `label`; only
    those that a table declares are released. `frames.trial_columns` lists them all.
    """

    study: Study
    sessions: list[Session]
    trials: pl.DataFrame
    fixations: pl.DataFrame
    variables: Variables
    entered: Entered
    withdrawn: Withdrawn
    exclusions: list[Exclusion]
    problems: list[str]
    notes: list[str]

    @property
    def variables_and_ids(self) -> Variables:
        """The variables, with `stimulus_id` as the release spells it."""
        ids = self.trials.with_columns(name=pl.lit("stimulus_id"), value="stimulus_id")
        return self.variables.with_values(ids, overrule=True)


class CannotBuild(InputError):
    """Every problem at once."""

    def __init__(self, study: Study, problems: Sequence[str]) -> None:
        super().__init__(listed(f"{study.file} cannot be built:", problems))
        self.problems = list(problems)


def gather(
    study: Study,
    stimuli: pl.DataFrame,
    of_stimuli: pl.DataFrame | None = None,
    needs: Needs = NO_NEEDS,
) -> Gathered:
    """Read every recording, and tell whose each trial is, what it showed, when, and how well.

    `stimuli` needs `stimulus_id`, `split`, `reason` and `is_practice`. If it has no rows, whatever
    a trial names is a stimulus. `of_stimuli` gives variables by `stimulus_id`, `name` and `value`.
    """
    settings = study.settings
    sessions, problems = read_all(study, needs)
    try:
        people = identify(study, sessions)
        if sessions := people.sessions:
            problems += duplicate_recordings(sessions)
            trials, variables = _trials(study, people, stimuli, of_stimuli)
            exclusions = list(read_exclusions(study, TrialFinder(study, trials, people.withdrawn)))
    except InputError as error:
        raise CannotBuild(study, [*problems, str(error)]) from None
    if not sessions:
        raise CannotBuild(study, problems or ["Everyone has withdrawn."])
    by_hand = [place for exclusion in exclusions for place in exclusion.trials]
    trials = trials.with_columns(excluded_by_hand=pl.col("trial").is_in(by_hand))
    stretches = _from_onset(stacked(sessions, "stretches"), trials)
    fixations = _from_onset(stacked(sessions, "fixations"), trials)
    trials = with_quality(trials, stretches, fixations, settings)
    trials = as_declared(trials, trial_columns(settings))
    fixations = as_declared(_fixations(fixations, trials, study), FIXATIONS)
    problems += diagnose(settings, sessions, trials, variables, stimuli["stimulus_id"].to_list())
    problems = problems or list(unmeasured_limits(trials, settings))
    notes = list(notes_on(study, people, trials, variables))
    facts = people.entered, people.withdrawn, exclusions, problems, notes
    return Gathered(study, sessions, trials, fixations, variables, *facts)


def sample_shards(gathered: Gathered) -> Iterator[pl.DataFrame]:
    """Each session's samples, for every trial that has a picture onset.

    They come in the order of the pseudonyms, so a shard's bytes depend on its own people alone.
    """
    return (_samples(session.samples, facts) for _, session, facts in _placed(gathered))


def sample_batches(gathered: Gathered) -> Batches:
    """The same samples, in a batch for each shard."""
    shards, origins = defaultdict(list), defaultdict(list)
    for person, session, facts in _placed(gathered):
        # Not the session itself, whose tables would then be held while the release is written.
        read = partial(samples_in, session.entry, session.number)
        shards[shard_of(person)].append((read, facts))
        origins[shard_of(person)].append((session.origin, facts))
    return {origin(origins[shard]): starmap(_samples, own) for shard, own in shards.items()}


def _placed(gathered: Gathered) -> Iterator[tuple[str, Session, pl.DataFrame]]:
    """Each session, with whose it is and with all else that its released samples depend on."""
    placed = gathered.trials.drop_nulls("origin_ms").sort("participant_id", "session", "trial")
    facts = ["trial_id", "split", "origin_ms", *DRIFT, "trial"]
    own_number = pl.col("trial_index").cast(pl.UInt32)
    placed = placed.with_columns(trial=own_number).select("participant_id", "recording", *facts)
    for trials in placed.partition_by("recording"):
        person, recording = trials.row(0)[:2]
        yield person, gathered.sessions[recording], trials[facts]


def _samples(read: Callable[[], pl.DataFrame], facts: pl.DataFrame) -> pl.DataFrame:
    """Unlike a join, this copies no sample unless some are left out."""
    samples, time = read(), from_origin(pl.col("time_ms"), pl.col("origin_ms"))
    runs = samples["trial"].rle().struct.unnest()
    runs = runs.join(facts, left_on="value", right_on="trial", how="left", maintain_order="left")
    theirs = runs.drop("len", "value")[
        np.repeat(np.arange(runs.height, dtype=np.uint32), runs["len"])
    ]
    placed = samples.hstack(theirs).filter(theirs["origin_ms"].is_not_null())
    return placed.with_columns(time, *corrected())


def _trials(
    study: Study, people: Identified, stimuli: pl.DataFrame, of_stimuli: pl.DataFrame | None
) -> tuple[pl.DataFrame, Variables]:
    settings, sessions = study.settings, people.sessions
    trials, index = stacked(sessions, "trials"), pl.int_range(pl.len()).over("recording")
    trials = trials.hstack(people.whose[trials["recording"]]).with_columns(
        trial_index=index,
        trial_id=pl.format("{}-{}-{}", "participant_id", "session", index.cast(str).str.zfill(4)),
        unlogged=False,
    )
    own = trials.select("trial", name=pl.lit("participant"), value="label", recording="recording")
    variables = Variables(pl.concat([own, stacked(sessions, "variables")]), trials.height)
    if settings.recordings.log:
        variables, unlogged = with_log(variables, trials, study, settings.recordings.log)
        trials = trials.with_columns(unlogged=unlogged)
    trials = _with_stimuli(trials, variables.fill(settings.trial.stimulus), stimuli)
    if of_stimuli is not None:
        variables = _with_those_of_stimuli(variables, trials, of_stimuli, settings.columns_used)
    trials = with_moments(trials, stacked(sessions, "marks"), variables, settings.trial)
    released = {variable_column(name): variables.text(name) for name in settings.release.variables}
    return with_completeness(trials, settings).with_columns(**released), variables


def _from_onset(spans: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    onset = pl.lit(trials["origin_ms"][spans["trial"]])
    return spans.drop("recording").with_columns(from_origin(pl.col("start_ms", "end_ms"), onset))


def _fixations(fixations: pl.DataFrame, trials: pl.DataFrame, study: Study) -> pl.DataFrame:
    return (
        fixations.join(trials.select("trial", *IDS, *DRIFT), on="trial", maintain_order="left")
        .sort("trial", "start_ms", maintain_order=True)
        .with_columns(*corrected(), fixation_index=pl.int_range(pl.len()).over("trial"))
        .with_columns(off_screen=off_screen(study.screen))
    )


def _with_stimuli(trials: pl.DataFrame, named: pl.Series, stimuli: pl.DataFrame) -> pl.DataFrame:
    """Add each trial's stimulus. `named_stimulus` is spelt as in the table, where the table has it."""
    if stimuli.is_empty():
        # As in a table of stimuli, letter case tells no two apart.
        first = pl.col("name").min().over(pl.col("name").str.to_lowercase())
        found = named.to_frame("name").select(first).to_series()
        return trials.with_columns(
            named_stimulus=found,
            stimulus_id=found,
            split=pl.when(found.is_not_null()).then(pl.lit("train")),
            is_practice=False,
            stimulus_reason=pl.lit(None, pl.String),
        )
    ids = Ids(stimuli["stimulus_id"], inside_text=True)
    shown = trials.select("recording", name=named).drop_nulls()
    try:
        meant = _meant_ids(shown, ids)
    except AmbiguousId as error:
        raise InputError(f"The trials' stimuli do not fit the stimuli table: {error}") from None
    found = named.replace_strict(meant, default=None, return_dtype=pl.String)
    known = stimuli.select("stimulus_id", "split", "is_practice", stimulus_reason="reason")
    return trials.with_columns(named_stimulus=found.fill_null(named), stimulus_id=found).join(
        known, on="stimulus_id", how="left", maintain_order="left"
    )


def _with_those_of_stimuli(
    variables: Variables, trials: pl.DataFrame, of_stimuli: pl.DataFrame, used: Sequence[str]
) -> Variables:
    """A variable that is used must not have one value in a trial and another for its stimulus."""
    rows = trials.select("trial", "recording", "stimulus_id").join(
        of_stimuli, on="stimulus_id", maintain_order="left"
    )
    joined, listed_first = (variables.with_values(rows, overrule=each) for each in (False, True))
    for name in used:
        recorded, tabled = joined.text(name), listed_first.text(name)
        pairs = pl.DataFrame({"recorded": recorded, "tabled": tabled}).with_row_index()
        differing = pairs.filter(recorded != tabled).unique(["recorded", "tabled"], keep="first")
        for at, ours, theirs in differing.sort("index").iter_rows():
            if not same_value(pl.Series([ours]), theirs).item():
                raise InputError(
                    f"{trial_names(trials)[at]}: {name} is '{ours}', but the table of stimuli says "
                    f"'{theirs}'. Mend the table, or rename its column."
                )
    return joined


def _meant_ids(shown: pl.DataFrame, ids: Ids) -> dict[str, str]:
    names = shown["name"].unique().sort()
    meant = {name: id_ for name in names if (id_ := ids.find(name))}
    spellings = defaultdict(list)
    for name, id_ in meant.items():
        spellings[id_].append(name)
        if name == without_zeros(name) and len(twins := ids.alike(name)) > 1:
            _refuse_merged(shown, name, twins)
    for id_, alike in spellings.items():
        if len({name.casefold() for name in alike}) > 1 and _occur_together(shown, alike):
            # As when practice items are 01 and 02, and the table's are 1 and 2.
            if id_.casefold() not in map(str.casefold, alike):
                raise AmbiguousId(id_, alike)
            for name in (name for name in alike if name.casefold() != id_.casefold()):
                del meant[name]
    return meant


def _occur_together(shown: pl.DataFrame, names: list[str]) -> bool:
    """One recording that has both 01 and 1 has lost no zeros, and means two things."""
    spellings = pl.col("name").str.to_lowercase().n_unique().over("recording")
    return bool(shown.filter(pl.col("name").is_in(names)).select((spellings > 1).any()).item())


def _refuse_merged(shown: pl.DataFrame, bare: str, twins: list[str]) -> None:
    """The table has both 097 and 97. A recording with two of 97 and no zeros has merged them."""
    name = pl.col("name")
    has_zeros = name.str.contains(r"(^|\D)0\d").any()
    merged = shown.filter((((name == bare).sum() > 1) & ~has_zeros).over("recording"))
    if merged.height:
        raise AmbiguousId(bare, twins)
