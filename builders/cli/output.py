"""Results on the terminal. Users' text is printed as it is, never read as markup."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from builders.core.errors import listed, some

if TYPE_CHECKING:
    import polars as pl

    from builders.release.audit.checks import Report
    from builders.release.diff import Diff, TableDiff
    from builders.release.evaluation import Evaluation
    from builders.release.hub.upload import Publication
    from builders.verbs.check import Checkup
    from builders.verbs.withdraw.run import Withdrawal

_BAR_WIDTH = 24


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box, console, table, text

    rows = list(rows)
    grid = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for at, heading in enumerate(headings):
        is_numeric = any(isinstance(row[at], int | float) for row in rows)
        grid.add_column(
            text.Text(heading), justify="right" if is_numeric else "left", overflow="fold"
        )
    for row in rows:
        grid.add_row(*(text.Text(_cell(value)) for value in row))
    console.Console().print(grid, "")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)


def show_funnel(ledger: "pl.DataFrame") -> None:
    from builders.release.folder import JUDGED_TABLES

    for unit in JUDGED_TABLES:
        steps = ledger.filter(unit=unit).sort("step")
        if steps.is_empty():
            continue
        total = steps["count_in"][0]
        rows = [("all", None, total), *steps.select("reason", "removed", "count_out").iter_rows()]
        show_table(
            [unit, "removed", "left", ""],
            [(*row, "#" * round(_BAR_WIDTH * row[2] / max(total, 1))) for row in rows],
        )


def show_prepared(ledger: "pl.DataFrame", as_json: bool) -> None:
    if as_json:
        return show_json({"ledger": ledger.to_dicts()})
    show_funnel(ledger)
    return print(f"Prepared the experiment. Stimuli that are ready: {ledger['count_out'][-1]:,}.")


def show_checkup(found: "Checkup", as_json: bool) -> None:
    if as_json:
        return show_json(vars(found) | {"ok": found.ok, "quota": found.quota.to_dicts()})
    _show_some(["trials", "count"], list(found.outcomes.items()))
    short = found.quota.filter(found.quota["short"] > 0)
    missing = short["short"].sum()
    print(
        f"{short.height:,} of {found.quota.height:,} stimuli are short of what [lists] plans, "
        f"by {missing:,} trials."
    )
    _show_some(["stimulus", "planned", "kept", "short"], short.rows(), most=10)
    for heading, lines in (
        ("Worth a look:", found.notes),
        ("These would stop a build:", found.problems),
    ):
        if lines:
            print(listed(heading, lines))
    return print("Nothing would stop a build.") if found.ok else None


def show_release(folder: Path, as_json: bool) -> None:
    from builders.release.audit.loading import is_misread
    from builders.release.folder import Release

    ledger = Release(folder)["ledger"]
    if as_json:
        return show_json({"release": folder, "ledger": ledger.to_dicts()})
    show_funnel(ledger)
    print(f"Built and audited {folder}")
    if is_misread(folder):
        return print("To load it with `datasets`, copy it to a path that has no [, *, ? or ::.")
    return print(
        f"Load it with datasets.load_dataset({json.dumps(folder.as_posix(), ensure_ascii=False)})"
    )


def show_written(path: Path, as_json: bool) -> None:
    from builders.release.folder import MANIFEST

    if (path / MANIFEST).exists():
        return show_release(path, as_json)
    return show_json({"out": path}) if as_json else print(f"Wrote {path}")


def show_report(report: "Report", as_json: bool) -> None:
    if as_json:
        return show_json({"ok": report.ok, "checks": [asdict(result) for result in report.results]})
    show_table(["check", "result", ""], [(r.name, r.status, r.description) for r in report.results])
    for problem in report.problems:
        print(problem)
    return print("Passed." if report.ok else "Failed.")


def show_publication(done: "Publication", as_json: bool) -> None:
    if as_json:
        return show_json(asdict(done))
    access = ("public" if done.public else "private") + (", gated" if done.gated else "")
    verb = "Would publish" if done.dry_run else "Published"
    print(f"{verb} version {done.version} to {done.url} ({access}).")
    if done.added:
        print(f"One commit: {len(done.added):,} files written, {len(done.deleted):,} deleted.")
    else:
        print("Its files were there already.")
    return print("This was a dry run, so nothing was changed.") if done.dry_run else None


def show_evaluation(evaluation: "Evaluation", as_json: bool) -> None:
    if as_json:
        return show_json(evaluation.to_json())
    for table in (table for table in evaluation.tables if table.rows and table.printed):
        print(table.title)
        # An interval goes under its value, so that many measures fit across.
        rows = [
            [str(c).replace(" [", "\n[") if hasattr(c, "low") else c for c in row.values()]
            for row in table.rows
        ]
        _show_some(list(table.rows[0]), rows)
    for note in evaluation.notes:
        print(note)
    return print(f"Results are in {evaluation.folder}")


def show_withdrawal(done: "Withdrawal", as_json: bool) -> None:
    from builders.verbs.withdraw.run import HUB_HISTORY

    if as_json:
        return show_json(asdict(done))
    print(f"Built and audited {done.release}, without {done.participant_id}.")
    if done.purged:
        print(f"Published it to {done.purged}, and erased the earlier versions there.")
    print("Their data is still in these, and in any copy that others have downloaded.")
    for kind, places in done.still_held.items():
        print(listed(f"{kind[0].upper()}{kind[1:]}:", places))
    if HUB_HISTORY in done.still_held:
        print("To erase a repository's history for good, repeat this with --purge-hub OWNER/NAME.")
    return None


def show_recordings(summaries: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        return show_json(summaries)
    for found in summaries:
        facts = {
            "format": found["format"],
            "tracker": found["tracker"] or "not logged",
            "eyes": ", ".join(found["eyes"]) or "not logged",
            "rate": ", ".join(f"{rate:g} Hz" for rate in found["rates_hz"]) or "not logged",
            "screen": "{} x {} px".format(*found["screen_px"])
            if found["screen_px"]
            else "not logged",
            "trials": _cell(found["trials"] or "not marked by TRIALID in order; see [trial] start"),
            "rows": ", ".join(f"{count:,} {name}" for name, count in found["counts"].items()),
            "buttons": ", ".join(f"{b} ({n:,} presses)" for b, n in found["buttons"].items())
            or "none",
            **{k: "not measured" if v is None else _cell(v) for k, v in found["quality"].items()},
        }
        show_table(
            ["recording", found["label"]],
            [*facts.items(), *(("warning", w) for w in found["warnings"])],
        )
        _show_some(
            ["message", "times", "the first"], [list(kind.values()) for kind in found["messages"]]
        )
        for kind in ("variable", "column"):
            rows = [(v["name"], v["distinct"], ", ".join(v["examples"])) for v in found[f"{kind}s"]]
            _show_some([kind, "values", "such as"], rows)
    return None


def _show_some(headings: Sequence[str], rows: Sequence[Sequence[object]], most: int = 40) -> None:
    if rows:
        show_table(headings, rows[:most])
    if len(rows) > most:
        print(f"--json lists {len(rows) - most:,} more.\n")


def show_diff(found: "Diff", as_json: bool) -> None:
    if as_json:
        return show_json(asdict(found))
    if found.identical:
        return print("The releases are identical.")
    for note in found.notes:
        print(note)
    if found.tables:
        show_table(
            ["table", "in A", "in B", "added", "removed", "changed"],
            [
                (n, t.rows_a, t.rows_b, t.added, t.removed, t.changed)
                for n, t in found.tables.items()
            ],
        )
    elif not found.notes:
        print("No row differs.")
    sections = {
        **{name: list(_details(table)) for name, table in found.tables.items()},
        "Verdicts": [
            f"{m.table}, {m.before} -> {m.after}: {m.count:,}. Cause: {m.cause or 'cannot be shown'}."
            for m in found.moves
        ],
        "Settings": [_change(name, pair) for name, pair in found.settings.items()],
        "Inputs": [
            f"{role}: {len(hashes['added'])} added, {len(hashes['removed'])} removed"
            for role, hashes in found.inputs.items()
        ],
        "Libraries": [_change(name, pair) for name, pair in found.libraries.items()],
        "Other files": found.other_files,
        "Causes": found.causes,
    }
    for heading, lines in sections.items():
        if lines:
            print(listed(f"{heading}:", lines))
    return None


def _details(table: "TableDiff") -> Iterator[str]:
    yield from table.notes
    for kind in ("added", "removed"):
        if keys := table.examples.get(kind):
            yield f"{kind}, such as {', '.join(map(_key, keys))}"
    if table.of_participants:
        yield f"{table.of_participants:,} of those rows are of people in one release only"
    if table.columns:
        yield "changed in " + some((f"{name} ({n:,})" for name, n in table.columns.items()), 12)
    for row in table.examples.get("changed", ()):
        yield f"{_key(row['key'])}: {some((_change(*pair) for pair in row['values'].items()), 3)}"


def _key(key: dict[str, Any]) -> str:
    return "/".join(map(str, key.values()))


def _change(name: str, pair: Any) -> str:
    texts = (json.dumps(value, ensure_ascii=False) for value in pair)
    return f"{name} " + " -> ".join(t if len(t) <= 60 else f"{t[:57]}..." for t in texts)
