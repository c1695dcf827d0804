"""Running every check on a release, with no access to its study."""

import inspect
from collections.abc import Sequence

from builders.core.progress import track
from builders.release import integrity, loading
from builders.release.checks import Check, Report, Result
from builders.release.folder import Release

_FOR_EVERY_RELEASE: tuple[Check, ...] = (
    integrity.hashes,
    integrity.schemas,
    integrity.references,
    integrity.ledger_sums,
    loading.loads,
)


def audit_release(release: Release, dataset_checks: Sequence[Check]) -> Report:
    checks = [*_FOR_EVERY_RELEASE, *dataset_checks]
    return Report(tuple(_run(check, release) for check in track(checks, "Auditing")))


def _run(check: Check, release: Release) -> Result:
    name, description = check.__name__, (inspect.getdoc(check) or "").partition("\n")[0]
    try:
        problems = tuple(check(release))
    except Exception as error:  # A damaged release can break a check in any way.
        cause = str(error).partition("\n")[0]
        return Result(name, description, "could not run", (f"{type(error).__name__}: {cause}",))
    return Result(name, description, "failed" if problems else "passed", problems)
