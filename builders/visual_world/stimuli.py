"""Stimuli from a table or from the trials alone, with their variables and their words."""

import polars as pl

from builders.core.errors import some
from builders.core.progress import log
from builders.core.table_rows import fold
from builders.curation.rules import KEPT, apply_rules
from builders.gaze.areas import BOX
from builders.recipe.stimuli import (
    VARIABLES,
    Loaded,
    StimulusRecipe,
    bare_stimuli,
    read_stimuli,
    shuffled_lists,
)
from builders.stimuli.own import file_paths
from builders.study.folder import Study
from builders.study.prepare.experiment import Plan
from builders.study.prepare.media import Stimuli
from builders.study.prepare.review import DROPPED_IN_REVIEW, with_review
from builders.study.words import aligned_words, given_words
from builders.trials.areas import table_layouts
from builders.visual_world.settings import Settings
from builders.visual_world.tables import EXPRESSION

_OWN_COLUMNS = ("stimulus_id", "image", "audio", "split", "license", "licence", "credit")
_NO_TEXT = pl.lit(None, pl.String)


def _of_table(study: Study[Settings], _: object) -> Loaded:
    table = study.table(study.settings.stimuli.table or "", _OWN_COLUMNS)
    stimuli = read_stimuli(study, [EXPRESSION]).with_columns(audio_path=_NO_TEXT)
    # Without its text, a clip is only a name, and need not be at hand.
    if stimuli["expression"].count() and not study.settings.stimuli.words:
        stimuli = stimuli.with_columns(audio_path=file_paths(table, "audio"))
    stimuli = apply_rules(with_review(stimuli, study), [DROPPED_IN_REVIEW])
    names = [name for name in table.frame.columns if name != table.find("stimulus_id")]
    # What was said is released as `transcript`, whatever [release] variables lists.
    released = [*study.settings.release.variables, study.settings.speech.transcript]
    used = set(map(fold, [*_OWN_COLUMNS, EXPRESSION.name, *filter(None, released)]))
    if left_out := [name for name in names if fold(name) not in used]:
        message = "Left out of %s, since [release] variables does not list them: %s."
        log.info(message, table.path.name, some(left_out, 20))
    cells = table.frame.select(names).with_columns(stimuli["stimulus_id"])
    variables = cells.unpivot(index="stimulus_id", variable_name="name").cast(pl.String)
    return _with_words(study, stimuli), {VARIABLES: variables}


def _of_ids(study: Study[Settings], ids: pl.Series) -> Loaded:
    stimuli = bare_stimuli(ids).with_columns(expression=_NO_TEXT, audio_path=_NO_TEXT)
    return _with_words(study, stimuli), {}


def _with_words(study: Study[Settings], stimuli: pl.DataFrame) -> pl.DataFrame:
    """Give each stimulus lists of its words and their times from audio onset."""
    own = study.settings.stimuli
    if own.words:
        words = given_words(study, own.words, stimuli, only_these=bool(own.table))
    else:
        audible = stimuli.filter(KEPT).drop_nulls(["expression", "audio_path"])
        words = aligned_words(study, audible, study.settings.speech)
    lists = words.group_by("stimulus_id").agg(
        words="word", word_start_ms="start_ms", word_end_ms="end_ms"
    )
    stimuli = stimuli.join(lists, on="stimulus_id", how="left", maintain_order="left")
    return stimuli.with_columns(pl.col("expression").fill_null(pl.col("words").list.join(" ")))


def _plan(study: Study[Settings], stimuli: Stimuli) -> Plan:
    """Everyone sees every stimulus. A list has the columns of the table of stimuli too."""
    shown = stimuli.table.filter(KEPT).select("stimulus_id").with_columns(block=pl.lit("main"))
    lists = shuffled_lists(study, lambda _: shown)
    if (cells := stimuli.extras.get(VARIABLES)) is not None and cells.height:
        own = cells.pivot("name", index="stimulus_id").drop(
            "list", "block", "trial_index", strict=False
        )
        lists = lists.join(own, on="stimulus_id", maintain_order="left")
    name = study.settings.areas.table
    layouts = table_layouts(study, name, shown["stimulus_id"].to_list()) if name else {}
    rows = [(id_, a.name, *a.outline[:5]) for id_, layout in layouts.items() for a in layout]
    texts = dict.fromkeys(["stimulus_id", "label", "shape"], pl.String)
    return Plan(lists, pl.DataFrame(rows, texts | dict.fromkeys(BOX, pl.Float64), orient="row"))


STIMULI = StimulusRecipe(
    needs_freezing=lambda _: False,
    load=_of_table,
    of_ids=_of_ids,
    plan=_plan,
)
