"""`prepare`: make the stimuli, freeze them once nothing about them is in doubt, and deal lists."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from builders.core.errors import CheckFailed, InputError, listed
from builders.curation.rules import ledger
from builders.recipe.dataset import Dataset
from builders.recipe.examining import examine_design
from builders.study.cache import open_cache
from builders.study.folder import Study
from builders.study.freshness import Step, last_prepare, recorded_messages
from builders.study.prepare import experiment
from builders.study.prepare.frozen import FOLDER, Frozen, freezing, is_intact
from builders.study.prepare.media import Stimuli
from builders.verbs.check import check


def prepare(dataset: Dataset[Any], study: Study[Any], top_up: bool) -> pl.DataFrame:
    began_ns, recipe, further = time.time_ns(), dataset.stimuli, None
    if top_up and not recipe.top_up:
        raise InputError(
            "Here everyone sees every picture. To add lists, raise [lists] participants."
        )
    with open_cache(study.root, "use") as cache, recorded_messages() as messages:
        study = replace(study, cache=cache)
        stimuli = prepare_stimuli(dataset, study)
        if stimuli.table.is_empty():
            raise InputError(
                f"{study.file} names no stimuli to deal into lists. Set [stimuli] table. If the "
                "experiment has been run, go straight to `check` or `build`."
            )
        if recipe.write_review_page:
            recipe.write_review_page(study, stimuli)
        if top_up and recipe.top_up:
            if not (found := check(dataset, study)).ok:
                raise CheckFailed(listed("Mend these before topping up:", found.problems))
            further = recipe.top_up(study, stimuli, found.quota)
        write_lists(dataset, study, stimuli, further)
        counts = ledger("stimuli", stimuli.table, recipe.rules(study.settings))
        if not top_up:
            last_prepare(dataset.name, study.file).note(
                counts.to_dict(as_series=False),
                paths=[study.file, *study.inputs.paths],
                patterns=study.inputs.patterns,
                folders=filter(Path.is_dir, study.inputs.paths),
                outputs=[study.root / FOLDER, study.root / experiment.FOLDER],
                began_ns=began_ns,
                messages=messages,
            )
    return counts


def prepare_stimuli(dataset: Dataset[Any], study: Study[Any]) -> Stimuli:
    """With a cache, stimuli are not frozen again after a change that cannot alter them."""
    recipe, own = dataset.stimuli, dataset.stimulus_columns
    if not recipe.needs_freezing(study.settings):
        return _examined(dataset, study)
    began_ns, step = time.time_ns(), _last_freezing(dataset, study)
    if study.cache.folder and is_intact(study) and (noted := step.recall()):
        study.inputs.paths.update(map(Path, noted["paths"]))
        for pattern in noted["patterns"]:
            study.matches(pattern)
        return _examined(dataset, study)
    # Once recordings exist, what was frozen can no longer be mended, so it is examined first.
    with freezing(study, recipe.frozen_settings) as freezer:
        with recorded_messages() as messages:
            recipe.freeze_into(study, freezer, own)
            record = freezer.seal([c.name for c in own] if recipe.fixed is None else recipe.fixed)
        paths = list(study.inputs.paths)
        recordings = study.settings.recordings.files
        patterns = {p: found for p, found in study.inputs.patterns.items() if p not in recordings}
        stimuli = _examined(dataset, replace(study, staged=freezer.root))
    if study.cache.folder:
        step.note(
            {"paths": list(map(str, paths)), "patterns": list(patterns)},
            paths=paths,
            patterns=patterns,
            folders=filter(Path.is_dir, paths),
            outputs=[study.root / FOLDER],
            began_ns=began_ns,
            messages=messages,
        )
    return replace(
        stimuli, media=replace(stimuli.media, frozen=Frozen(study.root / FOLDER, record))
    )


def _last_freezing(dataset: Dataset[Any], study: Study[Any]) -> Step:
    """Of the recordings, it matters only whether there are any."""
    settings, names = study.settings, ("stimuli", "screen", *dataset.stimuli.frozen_settings)
    # As text, since a dump is for manifests, and leaves out the paths of the sources.
    used = [repr(getattr(settings, name)) for name in names]
    reading = [settings.release.language, settings.recordings.encoding]
    arguments = [dataset.name, used, reading, study.has_recordings()]
    return Step("freezing", study.file, arguments, passed_over=None)


def write_lists(
    dataset: Dataset[Any], study: Study[Any], stimuli: Stimuli, further: pl.DataFrame | None = None
) -> None:
    experiment.write_experiment(study, stimuli.media, dataset.stimuli.plan(study, stimuli), further)


def _examined(dataset: Dataset[Any], study: Study[Any]) -> Stimuli:
    stimuli = dataset.load_stimuli(study)
    examine_design(dataset, study, stimuli).require_sound("prepared")
    return stimuli
