"""Running every check on a release, with no access to its study."""

import inspect
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from builders.core.progress import track
from builders.release.audit import consistency, integrity, loading, privacy
from builders.release.audit.checks import Check, NotApplicable, Report, Result
from builders.release.card.croissant import croissant
from builders.release.card.render import card_check
from builders.release.card.text import CardText
from builders.release.folder import Release


def audit_release(release: Release, card_text: CardText, dataset_checks: Sequence[Check]) -> Report:
    checks = [
        integrity.hashes,
        integrity.schemas,
        integrity.references,
        integrity.ledger_sums,
        consistency.time_order,
        consistency.kept_rows,
        consistency.leakage,
        *dataset_checks,
        card_check(card_text),
        croissant,
        privacy.privacy,
        consistency.licences,
    ]
    with ThreadPoolExecutor(1) as aside:
        loaded = aside.submit(_run, loading.loads, release)
        results = [_run(check, release) for check in track(checks, "Auditing")]
        return Report((*results, loaded.result()))


def _run(check: Check, release: Release) -> Result:
    name, description = check.__name__, (inspect.getdoc(check) or "").partition("\n")[0]
    try:
        problems = tuple(check(release))
    except NotApplicable as why:
        return Result(name, description, "not applicable", (str(why),))
    except Exception as error:  # A damaged release can break a check in any way.
        cause = str(error).partition("\n")[0]
        return Result(name, description, "could not run", (f"{type(error).__name__}: {cause}",))
    return Result(name, description, "failed" if problems else "passed", problems)
