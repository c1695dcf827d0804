"""The authors' RefCOCO-Gaze files as the tables of a release."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from builders.core.errors import InputError
from builders.core.screen import Screen
from builders.curation.rules import Rule, apply_rules
from builders.gaze.areas import BOX, off_screen
from builders.recipe import tables as shared
from builders.recipe.importing import Imported, Importer, judged_tables
from builders.recipe.packs import PACKS, word_packs
from builders.refcoco_gaze import tables
from builders.refcoco_gaze.published import files as read
from builders.refcoco_gaze.published.card import CARD_TEXT, SOURCE, TABLE_CHANGES
from builders.refcoco_gaze.published.stimuli import picture_of, read_screen, stimuli_of, words_of
from builders.refcoco_gaze.rules import with_word_times
from builders.release.audit.consistency import participant_counts
from builders.release.schema import Table
from builders.release.write import Rows
from builders.study.prepare.media import media_shards, read_audio

_NO_SCANPATH = Rule(
    "no_scanpath", "It has word times, but no scanpath in these files", pl.col("split").is_null()
)
_TEXT, _NUMBER = pl.String(), pl.Float64()
_FIELDS: dict[str, tuple[str, pl.DataType]] = {
    "REF_ID": ("stimulus_id", pl.Int64()),
    "REF_GAZE_ID": ("trial_id", _TEXT),
    "REFCOCO_SPLIT": ("source_split", _TEXT),
    "REFCOCO_GAZE_SPLIT": ("split", _TEXT),
    "SUBJECT_ID": ("participant_id", _TEXT),
    "NATIVE_SPEAKER": ("native_speaker", pl.Boolean()),
    "TRIAL_ID": ("trial_index", pl.Int64()),
    "IMAGEFILE": ("screen_file", _TEXT),
    "IMG_URL": ("picture_url", _TEXT),
    "SOUNDFILE": ("audio_file", _TEXT),
    "REF_SENTENCE": ("expression", _TEXT),
    "REF_WORDS": ("words", pl.List(_TEXT)),
    "TARGET_CATEGORY": ("category", _TEXT),
    "TARGET": ("target_word", _TEXT),
    "BBOX": ("box", pl.List(_NUMBER)),
    "SOUND_ON": ("audio_onset_ms", _NUMBER),
    "SOUND_OVER": ("audio_end_ms", _NUMBER),
    "TARGET_SPOKEN_PERIOD": ("target_period", pl.List(_NUMBER)),
    "BUTTON_PRESS_TIME": ("response_ms", _NUMBER),
    "FIX_X": ("x", pl.List(_NUMBER)),
    "FIX_Y": ("y", pl.List(_NUMBER)),
    "FIX_START": ("start_ms", pl.List(_NUMBER)),
    "FIX_DURATION": ("duration_ms", pl.List(_NUMBER)),
    "FIX_IN_BBOX": ("on_target", pl.List(pl.Boolean)),
    "text": ("published_record", _TEXT),
}
_LISTS = ["x", "y", "start_ms", "duration_ms", "pack", "on_target"]


def _read(folder: Path, _scratch: Path, publishable: bool = False) -> Imported:
    files = read.find_files(folder)
    every_record, every_timing = read.read_records(files.scanpaths), read.read_timings(files.timing)
    records = [record for record in every_record if record.REFCOCO_GAZE_SPLIT != "test"]
    if not records:
        raise InputError(
            f"{folder} holds no train or val scanpath. The authors withdrew the test split, so it "
            "is never imported. Add refcocogaze_train_correct.json or refcocogaze_val_correct.json."
        )
    recorded = {record.REF_ID for record in records}
    withdrawn = {record.REF_ID for record in every_record} - recorded
    timings = [
        timing
        for timing in every_timing
        if timing.ref_id in recorded or not (publishable or timing.ref_id in withdrawn)
    ]
    trials = _trials(records, timings)
    stimuli = apply_rules(stimuli_of(trials, timings, files), [_NO_SCANPATH])
    counts = (len(every_record) - len(records), len(every_timing) - len(timings))
    media = pl.concat([stimuli["audio_path"], stimuli["picture_path"]]).drop_nulls()
    return Imported(
        _tables(trials, stimuli),
        gaze_files=files.scanpaths,
        other_files=[*files.timing, *files.coco, *map(Path, media)],
        left_out=list(_left_out(*counts, files, stimuli)),
        options={"publishable": publishable},
        picture_of=partial(picture_of, stimuli),
        publishing_barred=_barred(stimuli["split"].null_count()),
    )


def _barred(unrecorded: int) -> str | None:
    if not unrecorded:
        return None
    return (
        f"It has word times but no scanpath for {unrecorded:,} of its stimuli, which may be those "
        "of the withdrawn test split. Import with --publishable to leave them out."
    )


def _left_out(
    tests: int, timings: int, files: read.RefcocoFiles, stimuli: pl.DataFrame
) -> Iterator[str]:
    unshown = stimuli.filter(~pl.col("picture_releasable"))["screen_file"].count()
    counted = {
        "Scanpaths of the test split, which the authors withdrew": tests,
        "Word times of stimuli with no train or val scanpath": timings,
        "Files at the model's size of 512 x 320": len(files.rescaled),
        "Screens whose picture is absent, or whose licence is unknown or forbids a copy": unshown,
    }
    return (f"{what}: {count:,} left out." for what, count in counted.items() if count)


def _trials(records: list[read.ScanpathRecord], timings: list[read.Timing]) -> pl.DataFrame:
    columns = [
        pl.Series(name, [getattr(record, field) for record in records], dtype)
        for field, (name, dtype) in _FIELDS.items()
    ]
    timing_of = {timing.ref_id: timing for timing in timings}
    packs = pl.Series(
        "pack",
        [_packs(r, _word_ends(r, timing_of.get(r.REF_ID))) for r in records],
        pl.List(pl.Int64),
    )
    return (
        pl.DataFrame([*columns, packs])
        .with_row_index("record_index")
        .with_columns(
            *(pl.col("box").list.get(at).alias(side) for at, side in enumerate(BOX)),
            pl.col("stimulus_id").cast(pl.String),
            pl.col("split").replace("val", "validation"),
            target_start_ms=pl.col("target_period").list.first(),
            target_end_ms=pl.col("target_period").list.last(),
        )
    )


def _word_ends(record: read.ScanpathRecord, timing: read.Timing | None) -> dict[int, float]:
    """When words end on the trial's clock, by pack. The record itself times only its target."""
    words = record.REF_WORDS
    if timing and len(timing.word_end) == len(words):
        return {pack: record.SOUND_ON + end for pack, end in enumerate(timing.word_end, 1)}
    target = (record.TARGET or "").split()
    packs = [at + len(target) for at in range(len(words)) if words[at : at + len(target)] == target]
    period = record.TARGET_SPOKEN_PERIOD
    return {packs[0]: period[1]} if target and period and len(packs) == 1 else {}


def _packs(record: read.ScanpathRecord, word_ends: dict[int, float]) -> list[int]:
    """A fixation that begins on no word goes with the last word known to have been heard."""
    last = len(record.REF_WORDS) + 1
    named = {read.NO_WORD: None, read.AFTER_SPEECH: last}
    published = [named.get(index, index + 1) for index in record.FIX_WORDINDEX]
    packs, pack = [], 0
    for at, (given, start) in enumerate(zip(published, record.FIX_START, strict=True)):
        if given is None:
            ended = max((word for word, end in word_ends.items() if end <= start), default=0)
            # Where the times and the authors' indices are at odds, the indices hold.
            pack = max(pack, min(ended, next(filter(None, published[at:]), last)))
        else:
            pack = given
        packs.append(pack)
    return packs


def _with_times(trials: pl.DataFrame, words: pl.DataFrame) -> pl.DataFrame:
    """Unknown times are null as whole lists, but there is still an edge for each pack."""
    timed = with_word_times(trials.drop("words"), words)
    lists = pl.col("word_start_ms", "word_end_ms")
    return timed.with_columns(
        pl.when(pl.col("speech_end_ms").is_not_null()).then(lists).name.keep()
    )


def _tables(trials: pl.DataFrame, stimuli: pl.DataFrame) -> dict[Table, Rows]:
    words = words_of(stimuli)
    trials = apply_rules(_with_times(trials, words), [])
    ids = trials.select("trial_id", "participant_id", "stimulus_id", "split")
    fixations = (
        ids.hstack(trials.select(_LISTS))
        .filter(pl.col("x").list.len() > 0)
        .explode(_LISTS)
        .with_columns(
            fixation_index=pl.int_range(pl.len()).over("trial_id"),
            off_screen=off_screen(Screen(**SOURCE.screen)),
        )
    )
    people = participant_counts(trials.with_columns(session=None))
    judged = {
        tables.TRIALS: (trials, []),
        tables.FIXATIONS: (apply_rules(fixations, []), []),
        tables.STIMULI: (stimuli, [_NO_SCANPATH]),
    }
    rows_of: dict[Table, Rows] = {
        tables.SCANPATHS: trials,
        PACKS: word_packs(trials, fixations),
        tables.WORDS: words,
        tables.OBJECTS: pl.DataFrame(schema=tables.OBJECTS.schema),
        tables.AUDIO: media_shards(stimuli.filter("audio_releasable"), "audio", read_audio),
        **judged_tables(judged),
        shared.PARTICIPANTS: people,
        shared.QUALITY: ids,
    }
    if (shown := stimuli.filter("picture_releasable")).height:
        rows_of[shared.IMAGES] = media_shards(shown, "image", read_screen)
    return rows_of


IMPORTER = Importer(SOURCE, CARD_TEXT, TABLE_CHANGES, _read)
