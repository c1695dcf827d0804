"""A study becomes a release."""

import tempfile
from pathlib import Path
from typing import Any

from builders.core.errors import InputError
from builders.core.files import sha256
from builders.core.settings import flattened
from builders.curation.pseudonyms import PseudonymKey
from builders.pipeline.dataset import Dataset, Stimuli
from builders.pipeline.gather import Gathered, gather
from builders.pipeline.study import Study
from builders.release.folder import Release
from builders.release.write import require_replaceable, write_release


def build_release(
    dataset: Dataset[Any], study: Study[Any], out: Path | None, jobs: int | None
) -> Release:
    about = study.settings.release
    out = out or Path("releases") / f"{about.name}-{about.version}"
    if study.file.resolve().is_relative_to(out.resolve()):
        raise InputError(f"{out} holds the study itself. Choose another place with --out.")
    key = PseudonymKey.of_study(study.root)
    require_replaceable(out, key.study_id)
    stimuli = dataset.load_stimuli(study)
    with tempfile.TemporaryDirectory(prefix="gazepack-") as scratch:
        gathered = gather(study, stimuli.table, key, jobs, Path(scratch))
        contents = dataset.assemble(study, stimuli, gathered)
        gathered.save_pseudonyms(key)
        stimuli.media.report_left_out()
        identity = _identity(dataset, study, key) | {
            "inputs": _input_hashes(study, stimuli, gathered)
        }
        return write_release(out, identity, contents, dataset.story, dataset.checks)


def _identity(dataset: Dataset[Any], study: Study[Any], key: PseudonymKey) -> dict[str, Any]:
    about = study.settings.release
    settings = study.settings.model_dump(mode="json", by_alias=True)
    paper, ours = flattened(dataset.paper_values(study.settings)), flattened(settings)
    return {
        "dataset": dataset.name,
        "name": about.name,
        "version": about.version,
        "synthetic": about.synthetic,
        "study_id": key.study_id,
        "settings": settings,
        "departures": {key: value for key, value in paper.items() if ours.get(key) != value},
    }


def _input_hashes(study: Study[Any], stimuli: Stimuli, gathered: Gathered) -> dict[str, Any]:
    """By role, and sorted, because a file's name or place in the alphabet can give a person away."""
    frozen = stimuli.media.frozen
    return {
        "recordings": sorted(
            {digest for session in gathered.sessions for digest in session.hashes}
        ),
        "frozen_stimuli": frozen and frozen.digest,
        "tables": sorted(map(sha256, study.tables_read)),
    }
