"""The base of every section of study.toml."""

from collections.abc import Mapping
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


def flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys, such as `rules.min_fixation_ms`."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        is_nested = isinstance(value, Mapping)
        flat |= flattened(value, f"{prefix}{key}.") if is_nested else {f"{prefix}{key}": value}
    return flat
