"""The sections of study.toml for speech that is played, and speech that is recorded."""

from pathlib import PureWindowsPath
from typing import Literal

from pydantic import Field, field_serializer

from builders.core.settings import Section

AlignerName = Literal["pocketsphinx"]


class SpeechSettings(Section):
    """How expressions are spoken, and how their words get times."""

    voice: str = "en_US-ljspeech-medium"
    """An English Piper voice: its name, or the path of an .onnx file with its .onnx.json."""

    speed: float = Field(1.0, ge=0.5, le=2.0)
    """Speaking rate; 1 is the voice's own."""

    aligner: AlignerName = "pocketsphinx"
    """The program that finds each word's start and end."""

    level_dbfs: float = Field(-23.0, ge=-40.0, le=-10.0)
    """RMS level of the speech, in dB below full scale; lowered for a clip that would distort."""

    lead_ms: int = Field(50, ge=0, le=2000)
    """Silence before the speech."""

    tail_ms: int = Field(100, ge=0, le=2000)
    """Silence after the speech."""

    @field_serializer("voice", when_used="json")
    def _without_folders(self, voice: str) -> str:
        """Settings reach the manifest, which holds no paths."""
        return PureWindowsPath(voice).name


class ListeningSettings(Section):
    """How recorded questions are found, transcribed and given word times."""

    silence_ms: int = Field(1500, ge=100, le=60_000)
    """A silence this long ends the question."""

    aligner: AlignerName = "pocketsphinx"
    """The program that finds each word's start and end."""

    transcribe: bool = True
    """Whether Whisper transcribes the questions that have no transcript in the log."""

    whisper_model: str = Field("small.en", min_length=1)
    """A Whisper model in CTranslate2's format: a size, a Hugging Face repository or a folder."""

    @field_serializer("whisper_model", when_used="json")
    def _without_folders(self, model: str) -> str:
        """A repository looks like a relative path, so it loses its owner too."""
        return PureWindowsPath(model).name
