"""The sections of study.toml for speech that is played, and speech that is recorded."""

from pathlib import PureWindowsPath
from typing import Literal, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from builders.core.settings import Section


class AlignerSettings(Section):
    """How words get their times."""

    aligner: Literal["pocketsphinx", "mfa"] = "pocketsphinx"
    """What finds each word's start and end: pocketsphinx, or mfa (Montreal Forced Aligner)."""

    mfa_model: str = Field("english_us_arpa", min_length=1)
    """MFA's acoustic model: the name of one that MFA has downloaded, or the path of a .zip."""

    mfa_dictionary: str = Field("english_us_arpa", min_length=1)
    """The dictionary that belongs to that model: a name or a path, likewise."""

    mfa_program: str = Field("mfa", min_length=1, exclude=True)
    """MFA's program: its name on PATH, or its path."""

    @field_serializer("mfa_model", "mfa_dictionary", when_used="json")
    def _file_name_only(self, path: str) -> str:
        """Settings reach the manifest, which holds no paths."""
        return PureWindowsPath(path).name


class SpeechSettings(AlignerSettings):
    """How expressions are spoken, and how their words get times."""

    voice: str = "en_US-ljspeech-medium"
    """An English Piper voice (a name, or the path of an .onnx file), or gtts for Google's."""

    speed: float = Field(1.0, ge=0.5, le=2.0)
    """Speaking rate; 1 is the voice's own."""

    level_dbfs: float = Field(-23.0, ge=-40.0, le=-10.0)
    """RMS level of the speech, in dB below full scale; lowered for a clip that would distort."""

    lead_ms: int = Field(50, ge=0, le=2000)
    """Silence before the speech."""

    tail_ms: int = Field(100, ge=0, le=2000)
    """Silence after the speech."""

    @field_validator("voice")
    @classmethod
    def _gtts_in_any_case(cls, voice: str) -> str:
        return "gtts" if voice.casefold() == "gtts" else voice

    @model_validator(mode="after")
    def _has_a_possible_speed(self) -> Self:
        if self.voice == "gtts" and self.speed != 1:
            raise ValueError("the voice gtts has one speed. Remove speed, or use a Piper voice.")
        return self

    @field_serializer("voice", when_used="json")
    def _without_folders(self, voice: str) -> str:
        return PureWindowsPath(voice).name


class ListeningSettings(AlignerSettings):
    """How recorded questions are found, transcribed and given word times."""

    silence_ms: int = Field(1500, ge=100, le=60_000)
    """A silence this long ends the question."""

    transcribe: bool = True
    """Whether Whisper transcribes the questions that have no transcript in the log."""

    whisper_model: str = Field("small.en", min_length=1)
    """A Whisper model in CTranslate2's format: a size, a Hugging Face repository or a folder."""

    @field_serializer("whisper_model", when_used="json")
    def _without_folders(self, model: str) -> str:
        """A repository looks like a relative path, so it loses its owner too."""
        return PureWindowsPath(model).name
