"""Freezing the audio of stimuli, and the times of their words."""

from pathlib import Path

import polars as pl

from builders.core.files import file_stem, sha256
from builders.pipeline.frozen import Freezer
from builders.pipeline.media import audio_name
from builders.speech.settings import SpeechSettings
from builders.speech.sound import read_sound
from builders.stimuli.word_times import WORDS

CLIPS = pl.Schema({"stimulus_id": pl.String, "audio_ms": pl.Float64, "speech_flag": pl.String})


def freeze_speech(
    freezer: Freezer, stimuli: pl.DataFrame, settings: SpeechSettings, study_root: Path
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Clips and words for these stimuli. One with an `audio_path` is not spoken again."""
    clips, words, reused, to_speak = [CLIPS.to_frame()], [WORDS.to_frame()], [], {}
    for id_, expression, own in stimuli.select(
        "stimulus_id", "expression", "audio_path"
    ).iter_rows():
        recipe = sha256(Path(own)) if own else [expression, settings.model_dump(mode="json")]
        if freezer.reuse(audio_name(id_), recipe):
            reused.append(id_)
        elif own:
            sound = read_sound(Path(own))
            (freezer.root / audio_name(id_)).write_bytes(sound.wav_bytes())
            clips.append(pl.DataFrame([(id_, sound.duration_ms, None)], CLIPS, orient="row"))
        else:
            to_speak[id_] = expression
    if freezer.previous and reused:
        is_reused = pl.col("stimulus_id").is_in(reused)
        clips.append(freezer.previous.table("stimuli").filter(is_reused))
        words.append(freezer.previous.table("words").filter(is_reused))
    if to_speak:
        from builders.speech.stage import speak_and_align

        ids = {file_stem(id_): id_ for id_ in to_speak}
        texts = {stem: to_speak[id_] for stem, id_ in ids.items()}
        spoken = speak_and_align(texts, freezer.root / "audio", settings, study_root)
        clips.append(spoken.clips.with_columns(pl.col("stimulus_id").replace_strict(ids)))
        words.append(spoken.words.with_columns(pl.col("stimulus_id").replace_strict(ids)))
    return (
        pl.concat(part.select(CLIPS.names()).cast(CLIPS) for part in clips),
        pl.concat(part.cast(WORDS) for part in words).sort("stimulus_id", "word_index"),
    )
