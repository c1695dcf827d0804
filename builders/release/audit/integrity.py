"""Checks that need only the manifest and the schemas."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import dataframely as dy
import polars as pl

from builders.core.errors import CheckFailed, listed, some
from builders.core.files import differences, files_in
from builders.core.workers import threads
from builders.release.folder import MANIFEST, UNASSIGNED, Release
from builders.release.schema import Column, Table

_BREACHES = {
    "nullability": "is null",
    "min": "is below its minimum",
    "max": "is above its maximum",
    "nan": "is not a number",
    "inf": "is infinite",
    "regex": "does not match its pattern",
    "check": "is not one of its choices",
}


def stray_files(release: Release) -> list[str]:
    return sorted(files_in(release.root) - {MANIFEST, *release.manifest["files"]})


def hashes(release: Release) -> Iterator[str]:
    """Every file is as the manifest lists it, and there is no other."""
    listed = release.manifest["files"]
    yield from differences(release.root, {n: listed[n] for n in listed if n not in release.audited})
    for name in stray_files(release):
        yield f"{name} is not in the manifest."


def schemas(release: Release) -> Iterator[str]:
    """Every table has its declared columns, types, ranges and key."""
    if missing := set(release.manifest["tables"]) - set(release.tables):
        yield f"There is no schema for {some(sorted(missing))}."
    for name, table in release.tables.items():
        parts = list(release.unaudited_parts(name))
        misshapen = [part for _, part in parts if part.collect_schema() != table.schema]
        if misshapen:
            yield from breaches(table, misshapen[0].clear().collect())
            continue
        with threads() as (pool, _):
            for found in [pool.submit(list, _part_faults(table, *each)) for each in parts]:
                yield from found.result()
        if not table.bulky:
            yield from breaches(table, release[name])


def _part_faults(table: Table, split: str, part: pl.LazyFrame) -> Iterator[str]:
    if table.bulky:
        yield from breaches(table, rows := part.collect())
        part = rows.lazy()
    if "split" in table.schema:
        misfiled = part.filter(pl.col("split").fill_null(UNASSIGNED) != split)
        if (rows := misfiled.select(table.key).collect()).height:
            which = name_rows(rows, table.key)
            yield f"{table.name}: the {split} files hold {which} of another split."


def references(release: Release) -> Iterator[str]:
    """Every id that points to another table is found there."""
    for name, table in release.tables.items():
        for reference in table.references:
            on = list(reference.columns)
            used = release.links(name).select(on).drop_nulls().unique()
            orphans = used.join(release.scan(reference.table), on=on, how="anti").sort(on).collect()
            if orphans.height:
                yield f"{name} points to {name_rows(orphans, on)} that {reference.table} lacks."


def ledger_sums(release: Release) -> Iterator[str]:
    """Counts in equal counts out at every step, and agree with the rows themselves."""
    ledger = release["ledger"]
    for unit in (name for name, table in release.tables.items() if "status" in table.schema):
        rows = release[unit]
        marked = dict(rows["reason"].value_counts().iter_rows())
        left = rows.height
        for step in ledger.filter(unit=unit).sort("step").iter_rows(named=True):
            removed = marked.pop(step["reason"], 0)
            found = (left, removed, left - removed)
            stated = (step["count_in"], step["removed"], step["count_out"])
            if stated != found:
                yield f"{unit}, {step['reason']}: in, removed and out are {found}, not {stated}."
            left -= removed
        if unlisted := sorted(marked.keys() - {None}):
            yield f"{unit} has reasons that the ledger lacks: {some(unlisted)}."
        torn = rows.filter((pl.col("status") == "kept") != pl.col("reason").is_null())
        if torn.height:
            yield f"{unit}: status and reason disagree in {name_rows(torn, release.tables[unit].key)}."


def open_intact(root: Path) -> Release:
    release = Release(root)
    if faults := differences(root, release.manifest["files"]):
        heading = f"{root} is not as its manifest lists it. Build or download it again."
        raise CheckFailed(listed(heading, faults[:10]))
    return release


def name_rows(rows: pl.DataFrame, key: Sequence[str]) -> str:
    """Which rows, for a message: their count and the first few keys."""
    keys = rows.select(pl.concat_str(key, separator="/", ignore_nulls=True)).to_series()
    return f"{rows.height:,} row{'s' * (rows.height != 1)} ({some(keys)})"


def breaches(table: Table, rows: pl.DataFrame) -> Iterator[str]:
    """A sentence for each constraint that some rows break."""
    if rows.schema != table.schema:
        wrong = set(rows.schema.items()) ^ set(table.schema.items())
        names = some(sorted({name for name, _ in wrong})) or "their order"
        yield f"{table.name}: the columns differ from the schema in {names}."
        return
    # Keys that only rise cannot repeat, and that is far quicker to tell.
    key = () if _keys_rise(rows, table.key) else table.key
    columns = [_without_met_rules(c, rows) if table.bulky else c for c in table.columns]
    failure = _failure(rows, columns, key)
    for rule in failure.counts():
        culprits = name_rows(failure.details().filter(pl.col(rule) == "invalid"), table.key)
        column, _, check = rule.rpartition("|")
        what = f"{column} {_BREACHES.get(check.removeprefix('inner_'), check)}"
        yield f"{table.name}: {what if column else 'the key is repeated'} in {culprits}."


def _failure(
    rows: pl.DataFrame, columns: Sequence[Column], key: Sequence[str] = ()
) -> dy.FailureInfo:
    # Names are aliases, so that a column called `filter` cannot hide a method.
    named = {f"c{i}": _validator(c, c.name in key) for i, c in enumerate(columns)}
    validator: type[dy.Schema] = type("Validator", (dy.Schema,), named)
    return validator.filter(rows.lazy()).failure


def _without_met_rules(column: Column, rows: pl.DataFrame) -> Column:
    """Beside samples, text comes in long runs, so one value of each run can show that it is right."""
    if column.dtype != pl.String or not (column.pattern or column.choices):
        return column
    runs = rows[column.name].rle().struct["value"].to_frame(column.name)
    is_met = not _failure(runs, [column]).counts()
    return replace(column, pattern=None, choices=()) if is_met else column


def _keys_rise(rows: pl.DataFrame, key: Sequence[str]) -> bool:
    """The last column tells most neighbours apart, which spares comparing their text."""
    is_tie = rows[key[-1]].eq_missing(rows[key[-1]].shift())
    ties = rows.select(key).filter(is_tie | is_tie.shift(-1, fill_value=False))
    return rows.is_sorted(*key) and not ties.is_duplicated().any()


def _validator(column: Column, is_key: bool) -> dy.Column:
    whole: dict[str, Any] = {"alias": column.name, "nullable": column.nullable}
    if column.is_list:
        return dy.List(_value_validator(column), **whole)
    return _value_validator(column, primary_key=is_key, **whole)


def _value_validator(column: Column, **options: Any) -> dy.Column:
    limits: dict[str, Any] = {"min": column.minimum, "max": column.maximum}
    match column.kind:
        case "integer":
            return dy.Int64(**limits, **options)
        case "number":
            return dy.Float64(**limits, **options)
        case "boolean":
            return dy.Bool(**options)
        case "string":
            check = (lambda value: value.is_in(column.choices)) if column.choices else None
            return dy.String(regex=column.pattern, check=check, **options)
    return dy.Struct({"bytes": dy.Binary(), "path": dy.String(nullable=True)}, **options)
