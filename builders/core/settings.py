"""The base of every section of study.toml."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from builders.core.errors import suggestion


class Section(BaseModel):
    """Immutable settings. A field's docstring is its comment in study.toml and in the docs."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if isinstance(given, dict) and (unknown := [key for key in given if key not in known]):
            others = f" The keys here are: {', '.join(known)}."
            raise ValueError(
                " ".join(
                    f"unknown key '{key}'.{suggestion(key, known) or others}" for key in unknown
                )
            )
        return given
