"""A study becomes a release."""

import re
import tempfile
from pathlib import Path
from typing import Any

from builders.core.errors import CheckFailed, InputError
from builders.core.files import sha256
from builders.core.progress import log
from builders.core.settings import flattened
from builders.core.table_rows import fold
from builders.curation.pseudonyms import PseudonymKey
from builders.curation.roster import roster, save_roster
from builders.pipeline.dataset import Dataset, Stimuli
from builders.pipeline.gather import CannotBuild, Gathered, Verdict, gather
from builders.pipeline.history import note_build
from builders.pipeline.study import Study
from builders.release.folder import Release
from builders.release.write import require_replaceable, write_release

_WITHHELD = "{withheld}"  # Still a valid pattern and template, so that an audit can read it.


def build_release(
    dataset: Dataset[Any],
    study: Study[Any],
    out: Path | None,
    jobs: int | None,
    *,
    leave_trace: bool = True,
) -> Release:
    about = study.settings.release
    out = out or Path("releases") / f"{about.name}-{about.version}"
    if study.file.resolve().is_relative_to(out.resolve()):
        raise InputError(f"{out} holds the study itself. Choose another place with --out.")
    key = study.withdrawals.key
    require_replaceable(out, key.study_id)
    stimuli = dataset.load_stimuli(study)
    with tempfile.TemporaryDirectory(prefix="gazepack-") as scratch:
        gathered = gather(study, stimuli.table, key, jobs, Path(scratch))
        contents = dataset.assemble(
            study, stimuli, gathered, _sound_verdict(dataset, stimuli, gathered)
        )
        if leave_trace:
            save_roster(study.root, key, gathered.trials["label"].unique())
            note_build(study.root, dataset.name, out)
        stimuli.media.report_left_out()
        identity = _identity(dataset, study, key, gathered) | {
            "inputs": _input_hashes(study, stimuli, gathered)
        }
        return write_release(out, identity, contents, dataset.story, dataset.checks)


def _sound_verdict(dataset: Dataset[Any], stimuli: Stimuli, gathered: Gathered) -> Verdict:
    verdict = dataset.judge(gathered.study, stimuli, gathered)
    problems, doubts = [*gathered.problems, *verdict.problems], gathered.doubts(verdict)
    if problems:
        raise CannotBuild(gathered.study, problems + doubts)
    for note in gathered.notes:
        log.warning(note)
    if doubts:
        raise CheckFailed(str(CannotBuild(gathered.study, doubts)))
    return verdict


def _identity(
    dataset: Dataset[Any], study: Study[Any], key: PseudonymKey, gathered: Gathered
) -> dict[str, Any]:
    about = study.settings.release
    settings = study.settings.model_dump(mode="json", by_alias=True)
    names = {
        *roster(study.root, key)["label"],
        *gathered.trials["label"],
        *(s.label for s in gathered.sessions),
    }
    own = study.settings.trial.model_dump(exclude_defaults=True)
    settings["trial"] |= _without(names, {name: settings["trial"][name] for name in own})
    paper, ours = flattened(dataset.paper_values(study.settings)), flattened(settings)
    return {
        "dataset": dataset.name,
        "name": about.name,
        "version": about.version,
        "synthetic": about.synthetic,
        "study_id": key.study_id,
        "withdrawn_participants": len(study.withdrawals),
        "settings": settings,
        "departures": {key: value for key, value in paper.items() if ours.get(key) != value},
    }


def _without(names: set[str], setting: Any) -> Any:
    """A marker can name a person, as in marking a pilot's trials as practice."""
    if isinstance(setting, dict):
        if fold(setting.get("variable") or "") in ("participant", "file"):
            return setting | {"equals": _WITHHELD}
        return {key: _without(names, value) for key, value in setting.items()}
    # A label that is a short number says nothing, and would match every "1".
    telling = (name for name in names if len(name) > 2)
    if isinstance(setting, str) and any(
        re.search(rf"(?i)\b{re.escape(n)}\b", setting) for n in telling
    ):
        return _WITHHELD
    return setting


def _input_hashes(study: Study[Any], stimuli: Stimuli, gathered: Gathered) -> dict[str, Any]:
    """By role, and sorted, because a file's name or place in the alphabet can give a person away."""
    frozen = stimuli.media.frozen
    return {
        "recordings": sorted(
            {digest for session in gathered.sessions for digest in session.files.values()}
        ),
        "frozen_stimuli": frozen and frozen.digest,
        "tables": sorted(map(sha256, study.tables_read)),
    }
