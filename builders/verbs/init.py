"""`init`: a study.toml with every setting and its explanation, from the settings themselves."""

import inspect
import json
import secrets
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from builders.core.errors import InputError
from builders.core.files import write_atomically
from builders.core.settings import Section
from builders.recipe.dataset import Dataset
from builders.study.freshness import STUDY_FILE


def init(dataset: Dataset[Any], root: Path) -> Path:
    if (file := root / STUDY_FILE).exists():
        raise InputError(f"{file} exists already. Edit it, or name another folder.")
    lists = {"seed": secrets.randbelow(10**12)}
    settings = dataset.settings.model_validate(template_of(dataset) | {"lists": lists})
    whose = ", with the paper's settings" if dataset.card.citation else ""
    write_atomically(
        file, study_toml(settings, f"A study for {dataset.card.title}{whose}.").encode()
    )
    (root / "recordings").mkdir(exist_ok=True)
    return file


def template_of(dataset: Dataset[Any]) -> dict[str, Any]:
    """The settings of a new study that have no default."""
    return {
        "release": {"name": dataset.name.replace("_", "-")},
        "screen": {"width_px": 1920, "height_px": 1080},
        "stimuli": {"table": "stimuli.csv"},
        **dataset.template,
    }


def study_toml(settings: Section, heading: str) -> str:
    lines = list(_comment(heading))
    for name, section in sorted(settings, key=lambda named: isinstance(named[1], dict)):
        if isinstance(section, dict):
            about = type(settings).model_fields[name].description or ""
            lines += ["", *_comment(about), f"[{name}]"]
            lines += [f"{key} = {toml_value(value)}" for key, value in section.items()]
            continue
        about = inspect.getdoc(type(section)) or ""
        lines += ["", *_comment(about), f"[{name}]"]
        for key, value in section:
            lines += _comment(type(section).model_fields[key].description or "")
            lines.append(f"# {key} =" if value is None else f"{key} = {toml_value(value)}")
    return "\n".join(lines) + "\n"


def toml_value(value: Any) -> str:
    if isinstance(value, Section):
        value = value.model_dump(by_alias=True, exclude_defaults=True)
    if isinstance(value, dict):
        return (
            "{ " + ", ".join(f"{k} = {toml_value(v)}" for k, v in value.items()) + " }"
            if value
            else "{}"
        )
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    if isinstance(value, str) and "\\" in value and "'" not in value:
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False)


def _comment(text: str) -> Iterator[str]:
    return (f"# {line}" for line in textwrap.wrap(" ".join(text.split()), 98))
