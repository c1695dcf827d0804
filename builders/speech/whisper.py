"""Machine-made transcripts, from faster-whisper."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from faster_whisper import WhisperModel, download_model

from builders.core.errors import InputError
from builders.core.files import require_file
from builders.core.language import ENGLISH, common_code
from builders.core.network import download
from builders.speech.sound import Sound

_RATE = 16_000
_MOST_THREADS = 4
_TO_DO_WITHOUT = " To do without it, give every question a transcript, or set transcribe = false."


def transcribe(
    readers: Sequence[Callable[[], Sound]], model: str, study_root: Path, language: str = ENGLISH
) -> Iterator[str | None]:
    """The text of each sound, in order, or None. A sound is read when its turn comes."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    whisper = _load(_folder(model, study_root, _TO_DO_WITHOUT), threads)
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(partial(_text, whisper, _code(whisper, model, language)), readers)


def transcriber(model: str, study_root: Path, language: str) -> Callable[[Sound], str | None]:
    """Load a model that gives all its threads to one sound at a time, as when a person waits."""
    spare_cores = min(max((os.cpu_count() or 1) - 1, 1), _MOST_THREADS)
    whisper = _load(_folder(model, study_root), 1, spare_cores)
    code = _code(whisper, model, language)
    return lambda sound: _text(whisper, code, lambda: sound)


def _code(whisper: WhisperModel, model: str, language: str) -> str:
    # Asked for a language that it lacks, an English model would write English.
    if (code := common_code(language)) not in whisper.supported_languages:
        raise InputError(
            f"whisper_model '{model}' does not know '{language}'. Choose a model that does, give "
            "every question a transcript, or set transcribe = false."
        )
    return code


def _text(whisper: WhisperModel, language: str, read: Callable[[], Sound]) -> str | None:
    # With its default list of temperatures, Whisper falls back on random sampling.
    segments, _ = whisper.transcribe(
        read().at_rate(_RATE).floats,
        language=language,
        beam_size=1,
        temperature=0,
        without_timestamps=True,
        condition_on_previous_text=False,
    )
    return " ".join(segment.text.strip() for segment in segments).strip() or None


def _load(folder: Path, clips: int, threads_each: int = 1) -> WhisperModel:
    # Without this file, faster-whisper would fetch another model's from the Hub.
    require_file(folder / "tokenizer.json")
    try:
        # One thread a clip keeps the arithmetic the same on any number of cores.
        return WhisperModel(
            str(folder),
            device="cpu",
            compute_type="int8",
            cpu_threads=threads_each,
            num_workers=clips,
        )
    except Exception as error:  # The tokenizer raises plain exceptions.
        raise InputError(
            f"{folder} is not a Whisper model in CTranslate2's format ({error}). "
            "Download or convert it again."
        ) from error


def _folder(model: str, study_root: Path, advice: str = "") -> Path:
    if (folder := study_root / model).is_dir():
        return folder
    # Even for a cached model, a plain download asks the server first.
    with suppress(OSError, ValueError):
        cached = Path(download_model(model, local_files_only=True))
        if all((cached / name).exists() for name in ("model.bin", "tokenizer.json")):
            return cached
    return download(
        f"whisper_model '{model}'",
        partial(download_model, model),
        f"It is not a folder in {study_root} either.{advice}",
    )
