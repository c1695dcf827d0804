"""`audit`: a release's own dataset gives the checks that are particular to it."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from builders.core.files import differences
from builders.pipeline.build import build_release
from builders.pipeline.registry import load_dataset_definition
from builders.pipeline.study import load_study
from builders.release.audit import audit_release
from builders.release.checks import Check, Report
from builders.release.folder import Release


def audit(release: str | os.PathLike[str], study: str | os.PathLike[str] | None = None) -> Report:
    """Check a release. The report's `ok` says whether every check passed.

    With its study, it is also built again and compared byte for byte.
    """
    opened = Release(Path(release))
    dataset = load_dataset_definition(opened.manifest["dataset"])
    story = dataset.importer.story if opened.is_imported and dataset.importer else dataset.story
    checks = list(dataset.checks)
    if study is not None:
        checks.append(_rebuild_check(Path(study), opened.manifest["dataset"]))
    return audit_release(opened, story, checks)


def _rebuild_check(path: Path, name: str) -> Check:
    dataset = load_dataset_definition(name)
    study = load_study(path, dataset.settings)

    def rebuilds(release: Release) -> Iterator[str]:
        """Building the study again gives the same bytes."""
        with tempfile.TemporaryDirectory(prefix="gazepack-") as scratch:
            fresh = build_release(
                dataset, study, Path(scratch) / "release", None, leave_trace=False
            )
            yield from differences(fresh.root, release.manifest["files"])
            for key, value in fresh.manifest.items():
                if key != "files" and release.manifest.get(key) != value:
                    yield f"The manifest's {key} differ."
            for added in sorted(fresh.manifest["files"].keys() - release.manifest["files"].keys()):
                yield f"The rebuild also has {added}."

    return rebuilds
