"""The authors' disagreement files as the tables of a release.

Captions and areas come from their AOI files, as far as those can be believed.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from builders.core.errors import InputError
from builders.core.screen import Screen
from builders.curation.rules import KEPT, Rule, apply_rules
from builders.foil_disagreement import tables
from builders.foil_disagreement.areas import AREA_ROWS, completed, placements
from builders.foil_disagreement.assemble import describe_participants
from builders.foil_disagreement.features import compute_features
from builders.foil_disagreement.published import files as read
from builders.foil_disagreement.published.card import (
    CARD_TEXT,
    SOURCE,
    TABLE_CHANGES,
    features_table,
)
from builders.foil_disagreement.published.files import (
    GROUP,
    INFERRED_TRUE,
    NAMED,
    RATINGS,
    STIMULUS_ID,
    interpreted,
    listed_trials,
)
from builders.foil_disagreement.published.gaze import Gaze, read_gaze
from builders.recipe import tables as shared
from builders.recipe.importing import Imported, Importer, judged_tables
from builders.release.schema import Table
from builders.release.write import Rows
from builders.trials.rules import UNPLACED

_BARE_WORD = pl.col("text").str.to_lowercase().str.replace_all(r"\W", "")

_LISTS = ["x", "y", "start_ms", "duration_ms", "area"]
_UNKNOWN = pl.lit(None, pl.Float64)
# The lists of `judgements` can hold no null. The rows themselves stay in `fixations`.
_APPLIED = [UNPLACED, Rule("untimed", "It has no duration", pl.col("duration_ms").is_null())]
# Empty lists would say that nobody fixated anything.
_JUDGEMENTS_WITHOUT_GAZE = replace(
    tables.JUDGEMENTS,
    columns=tuple(column for column in tables.JUDGEMENTS.columns if column.name not in _LISTS),
)


def stimuli_and_areas(
    files: read.DisagreementFiles, trials: pl.DataFrame, labelled: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`labelled` is every trial that the source names, with a file here or not."""
    ids, foil, boxes = ["stimulus_id", "picture_id", "group"], pl.col("is_foil"), _boxes(files)
    stimuli = pl.concat([trials.select(ids), boxes.select(ids)]).unique()
    doubted = pl.col("stimulus_id").is_in(_doubted(boxes.filter(kind="word"), labelled).implode())
    boxes = boxes.filter(~doubted | (pl.col("kind") != "word"))
    labels = trials.group_by("stimulus_id").agg(pl.when(foil.n_unique() == 1).then(foil.first()))
    words = boxes.filter(kind="word")
    captions = words.group_by("stimulus_id").agg(caption=pl.col("text").str.join(" "))
    for known in (labels, captions, placements(boxes), _swapped_words(words)):
        stimuli = stimuli.join(known, on="stimulus_id", how="left")
    stimuli = apply_rules(stimuli, []).with_columns(
        pl.col("foil_word_indices").fill_null([]),
        caption_in_doubt=doubted,
        split=pl.lit(None, pl.String),
        picture_releasable=False,
    )
    return stimuli, completed(boxes.select(AREA_ROWS.names()), stimuli)


def _boxes(files: read.DisagreementFiles) -> pl.DataFrame:
    each = (
        read.read_areas(path).with_columns(picture_id=pl.lit(picture), group=pl.lit(group))
        for (picture, group), path in files.areas.items()
    )
    none = pl.DataFrame(schema=AREA_ROWS | dict.fromkeys(["picture_id", "group"], pl.String))
    return pl.concat([none, *each], how="diagonal").with_columns(stimulus_id=STIMULUS_ID)


def _doubted(words: pl.DataFrame, labelled: pl.DataFrame) -> pl.Series:
    """The stimuli whose AOI file may hold another caption than was shown.

    One caption cannot be both a foil and correct. A picture has one of each, so a caption in both
    groups' files is believed only if the groups are known to have had the same ground truth.
    """
    truths = labelled.with_columns(group=GROUP).select(
        "ground_truth_rating", stimulus_id=STIMULUS_ID
    )
    truth = pl.col("ground_truth_rating")
    is_unsettled = truth.has_nulls() | (truth.n_unique() > 1)
    return (
        words.group_by("stimulus_id", "picture_id")
        .agg(wording=_BARE_WORD.str.join(" "))
        .join(truths.unique(), on="stimulus_id", how="left")
        .filter(((pl.len() > 1) & is_unsettled).over("picture_id", "wording"))
        .get_column("stimulus_id")
    )


def _swapped_words(words: pl.DataFrame) -> pl.DataFrame:
    """Where a picture's two captions differ in just one word, case and punctuation aside."""
    differing = (
        words.with_columns(
            place=pl.int_range(pl.len()).over("stimulus_id"), length=pl.len().over("stimulus_id")
        )
        .filter(
            pl.col("length").n_unique().over("picture_id") == 1,
            _BARE_WORD.n_unique().over("picture_id", "place") > 1,
        )
        .group_by("stimulus_id")
        .agg(foil_word_indices="place")
    )
    return differing.filter(pl.col("foil_word_indices").list.len() == 1)


def _read(folder: Path, scratch: Path, true_means: str | None = None) -> Imported:
    if true_means not in (None, *RATINGS):
        raise InputError(f"True can mean agree or disagree, not '{true_means}'.")
    files, meaning = read.find_files(folder), true_means or INFERRED_TRUE
    gaze = read_gaze(files.trials, Screen(**SOURCE.screen), scratch) if files.trials else None
    features = _features(files) if files.features else None
    labelled = _labelled(files, features)
    trials = _trials(labelled, gaze, meaning)
    stimuli, areas = stimuli_and_areas(files, trials, labelled)
    rows_of = _tables(trials, stimuli, areas, gaze)
    if features is not None:
        rows_of[features_table(features.columns)] = features
    return Imported(
        rows_of,
        gaze_files=[trial.path for trial in files.trials] or list(files.features.values())[:1],
        other_files=[*files.areas.values(), *files.features.values()],
        left_out=list(_left_out(files, stimuli)),
        options={"true_means": meaning, "true_means_inferred": true_means is None},
        without_gaze=gaze is None,
    )


def _left_out(files: read.DisagreementFiles, stimuli: pl.DataFrame) -> Iterator[str]:
    found = f" (tables of it in the folder: {files.facial:,})" if files.facial else ""
    yield f"Facial data is left out{found}."
    yield "The authors' heatmaps and scanpath drawings are left out, and so are COCO's pictures."
    if doubted := stimuli.filter("caption_in_doubt")["picture_id"].n_unique():
        yield (
            f"Captions and word areas are left out for {doubted:,} of the pictures, where the AOI "
            "files cannot say which caption a person saw."
        )
    if not files.trials:
        yield (
            "The folder held no trial files, so there are no scanpaths, fixations or samples, and "
            "no features but the authors' own."
        )


def _features(files: read.DisagreementFiles) -> pl.DataFrame:
    each = (
        read.read_features(path).with_columns(window=pl.lit(window))
        for window, path in files.features.items()
    )
    return pl.concat(each, how="diagonal")


def _labelled(files: read.DisagreementFiles, features: pl.DataFrame | None) -> pl.DataFrame:
    """Each trial that the source names, with the labels of its file or else of its first table."""
    named = [pl.DataFrame({name: [getattr(file, name) for file in files.trials] for name in NAMED})]
    if features is not None:
        named.append(listed_trials(features).select(NAMED))
    return (
        pl.concat(named, how="vertical_relaxed").unique("trial_id", keep="first").sort("trial_id")
    )


def _trials(labelled: pl.DataFrame, gaze: Gaze | None, true_means: str) -> pl.DataFrame:
    trials = (
        labelled.join(gaze.measures, on="trial_id", maintain_order="left")
        if gaze
        else labelled.with_columns(data_loss=_UNKNOWN)
    )
    return apply_rules(interpreted(trials, true_means), []).with_columns(
        participant_data_loss=pl.mean("data_loss").over("participant_id").round(4)
    )


def _tables(
    trials: pl.DataFrame, stimuli: pl.DataFrame, areas: pl.DataFrame, gaze: Gaze | None
) -> dict[Table, Rows]:
    trials = trials.join(
        stimuli.select("stimulus_id", "caption", "caption_in_doubt", "foil_word_indices"),
        on="stimulus_id",
        maintain_order="left",
    )
    fixations = (
        _fixations(gaze.fixations, trials) if gaze else pl.DataFrame(schema=tables.FIXATIONS.schema)
    )
    judged = {
        tables.TRIALS: (trials, []),
        tables.FIXATIONS: (fixations, _APPLIED),
        tables.STIMULI: (stimuli, []),
    }
    people = describe_participants(trials.with_columns(session=None, response_ms=_UNKNOWN))
    common: dict[Table, Rows] = {
        tables.AREAS: areas,
        **judged_tables(judged),
        tables.PARTICIPANTS: people,
        shared.QUALITY: trials,
    }
    if not gaze:
        return {_JUDGEMENTS_WITHOUT_GAZE: trials, **common}
    paths = fixations.filter(KEPT).group_by("trial_id").agg(_LISTS)
    return {
        tables.JUDGEMENTS: trials.join(paths, on="trial_id", how="left").with_columns(
            pl.col(_LISTS).fill_null([])
        ),
        tables.FEATURES: compute_features(trials, fixations.filter(KEPT), areas, gaze.samples()),
        **common,
        tables.SAMPLES: gaze.samples(),
    }


def _fixations(fixations: pl.DataFrame, trials: pl.DataFrame) -> pl.DataFrame:
    swapped, doubted = pl.col("foil_word_indices"), pl.col("caption_in_doubt")
    shown = trials.select("trial_id", "participant_id", "stimulus_id", "split", swapped, doubted)
    return apply_rules(
        fixations.join(shown, on="trial_id", maintain_order="left"), _APPLIED
    ).with_columns(
        # The authors took each fixation's word from the AOI file.
        pl.when(~doubted).then(pl.col("word_index", "aoi")).name.keep(),
        on_foil_word=pl.when(swapped.list.len() > 0, pl.col("area").is_not_null()).then(
            swapped.list.contains(pl.col("word_index")).fill_null(False)
        ),
    )


IMPORTER = Importer(SOURCE, CARD_TEXT, TABLE_CHANGES, _read)
