"""Find a Piper voice's model and configuration: in the study, the local cache or the Hub."""

import re
from pathlib import Path

from builders.core.errors import InputError
from builders.core.files import require_file
from builders.core.progress import log

_REPO = "rhasspy/piper-voices"
_NAME = re.compile(r"(en_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")


def voice_files(voice: str, study_root: Path) -> tuple[Path, Path]:
    """The .onnx file and its .onnx.json."""
    if voice.lower().endswith(".onnx"):
        model = study_root / voice
        return require_file(model), require_file(model.with_name(f"{model.name}.json"))
    if not (name := _NAME.fullmatch(voice)):
        raise InputError(
            f"[speech] voice '{voice}' is neither the name of an English Piper voice, such as "
            "en_US-ljspeech-medium, nor the path of an .onnx file."
        )
    in_repo = "/".join(["en", *name.groups(), voice])
    return _from_hub(f"{in_repo}.onnx", voice), _from_hub(f"{in_repo}.onnx.json", voice)


def _from_hub(filename: str, voice: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # Even for a cached file, hf_hub_download asks the server first.
    if isinstance(cached := try_to_load_from_cache(_REPO, filename), str):
        return Path(cached)
    log.info("Downloading %s from %s. This is needed only once.", Path(filename).name, _REPO)
    try:
        return Path(hf_hub_download(_REPO, filename))
    except Exception as error:  # The client's transports share no narrower base class.
        raise InputError(
            f"[speech] voice '{voice}' could not be downloaded from the Hugging Face repository "
            f"{_REPO} ({type(error).__name__}). Check the name and the connection, or copy "
            f'{voice}.onnx and {voice}.onnx.json into the study and set voice = "{voice}.onnx".'
        ) from error
