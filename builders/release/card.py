"""The dataset card. Its YAML is what makes `load_dataset` work."""

import json
import re
from collections.abc import Sequence
from typing import Any

import jinja2
import yaml

from builders.core.settings import flattened
from builders.release.folder import JUDGED_TABLES, Release
from builders.release.reporting import recording_conditions
from builders.release.story import Figure, Story


def render_card(release: Release, story: Story, figures: Sequence[Figure]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"plain": plain, "count": "{:,}".format, "setting": _setting}
    counts = {name: release.row_counts(name) for name in release.tables}
    return environment.get_template("card.md.jinja").render(
        header=yaml.safe_dump(_header(release, story), sort_keys=False, allow_unicode=True),
        manifest=release.manifest,
        about=release.settings["release"],
        settings=flattened(release.settings),
        story=story,
        facts=story.facts(release),
        conditions=recording_conditions(release),
        figures=figures,
        tables=[table for name, table in release.tables.items() if counts[name]],
        counts=counts,
        funnels={
            unit: release["ledger"].filter(unit=unit).sort("step").to_dicts()
            for unit in JUDGED_TABLES
            if unit in release["ledger"]["unit"]
        },
    )


def plain(text: object) -> str:
    """Users' text, such that Markdown shows it as it is, on one line."""
    return re.sub(r"([\\`*_\[\]<>|&$~#!])", r"\\\1", " ".join(str(text).split()))


def _setting(value: object) -> str:
    return plain(json.dumps(value, ensure_ascii=False)) if value is not None else "not set"


def _header(release: Release, story: Story) -> dict[str, Any]:
    about = release.settings["release"]
    configs = [
        {
            "config_name": name,
            "default": position == 0,
            "data_files": [{"split": split, "path": paths} for split, paths in files.items()],
        }
        for position, name in enumerate(release.tables)
        # A config or split with no rows would stop the others from loading.
        if (files := release.data_files(name))
    ]
    return {
        "pretty_name": f"{about['name']} {about['version']}",
        "license": about["license"] or "unknown",
        "language": ["en"],
        "tags": ["eye-tracking", "gaze", "gazepack", story.title]
        + ["synthetic"] * about["synthetic"],
        "configs": configs,
    }
