"""Parquet files whose bytes, and so whose names, depend on their rows alone."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from builders.core.files import sha256
from builders.core.workers import ahead
from builders.release.folder import PART_STARTS, SPLITS, UNASSIGNED
from builders.release.schema import Column, Table

# Few enough that replacing every table of gaze stays within the 100 files that the Hub advises for
# a commit, which counts the deleted ones too.
SHARDS = 6
_MEDIA_FILE_BYTES = 500_000_000
# Each part has a cost to write and to audit, so small ones are joined.
_FEWEST_ROWS_A_PART, _MOST_ROWS_A_GROUP = 200_000, 500_000

_MEDIA = pa.struct({"bytes": pa.binary(), "path": pa.string()})
_ARROW = {
    "string": (pa.string(), {"_type": "Value", "dtype": "string"}),
    "integer": (pa.int64(), {"_type": "Value", "dtype": "int64"}),
    "number": (pa.float64(), {"_type": "Value", "dtype": "float64"}),
    "boolean": (pa.bool_(), {"_type": "Value", "dtype": "bool"}),
    "image": (_MEDIA, {"_type": "Image"}),
    "audio": (_MEDIA, {"_type": "Audio"}),
}


def shard_of(participant_id: str) -> int:
    """The number of the files that hold this person's samples, whoever else takes part."""
    return int.from_bytes(hashlib.sha256(participant_id.encode()).digest()) % SHARDS


def write_table(
    root: Path, table: Table, parts: Iterable[pl.DataFrame], trials: pl.DataFrame | None = None
) -> dict[str, str]:
    """Write a table's files a part at a time. Gives each one's hash by its path in the release.

    With `trials`, rows of trials go to their person's shard. Pictures and sound instead fill one
    file after another.
    """
    shards = None
    if trials is not None and "trial_id" in table.key and not _has_media(table):
        people = trials.select("trial_id", "participant_id").iter_rows()
        shards = {trial_id: shard_of(person) for trial_id, person in people}
    files: dict[tuple[str, int], _File] = {}
    filled: Counter[str] = Counter()
    with ExitStack() as closing:
        # A part is made while the one before it is encoded.
        pieces = ahead(list(_sorted_out(table, part, shards)) for part in parts)
        closing.callback(pieces.close)
        for split, shard, rows in chain.from_iterable(pieces):
            place = split, shard + filled[split]
            if place not in files:
                stem = "data/{}/{}-{:05}".format(table.name, *place)
                files[place] = _File(root, stem, table)
                closing.callback(files[place].close)
            files[place].add(rows)
            if _has_media(table) and files[place].size >= _MEDIA_FILE_BYTES:
                filled[split] += 1
    return dict(file.named() for file in files.values())


def _sorted_out(
    table: Table, part: pl.DataFrame, shards: dict[str, int] | None
) -> Iterator[tuple[str, int, pl.DataFrame]]:
    rows = part.select(table.schema.names()).cast(table.schema)
    if not rows.is_sorted(*table.key):
        rows = rows.sort(table.key)
    split = pl.col("split").fill_null(UNASSIGNED) if "split" in rows.columns else pl.lit(SPLITS[0])
    shard = pl.lit(0)
    if shards and rows.height:
        # A trial that `trials` lacks is for the audit to report.
        runs = rows["trial_id"].rle().struct.unnest()
        numbers = [shards.get(trial_id, 0) for trial_id in runs["value"]]
        shard = pl.lit(pl.Series(np.repeat(numbers, runs["len"])))
    places = rows.with_columns(_split=split, _shard=shard).select("_split", "_shard")
    for name, number in product(
        *(column.rle().struct["value"].unique().sort() for column in places)
    ):
        if (is_here := (places["_split"] == name) & (places["_shard"] == number)).any():
            yield name, number, rows.filter(is_here)


class _File:
    """A Parquet file that grows on disk, and notes in its footer where each part begins."""

    def __init__(self, root: Path, stem: str, table: Table) -> None:
        self._root, self._stem, self._table = root, stem, table
        self._edges, self.size = [0], 0
        self._waiting: list[pl.DataFrame] = []
        types = {column.name: _arrow(column) for column in table.columns}
        features = {name: feature for name, (_, feature) in types.items()}
        self._schema = pa.schema(
            {name: arrow for name, (arrow, _) in types.items()},
            metadata={"huggingface": json.dumps({"info": {"features": features}})},
        )
        (root / stem).parent.mkdir(parents=True, exist_ok=True)
        has_media = _has_media(table)
        self._sink = (root / stem).open("wb")
        self._writer = pq.ParquetWriter(
            self._sink,
            self._schema,
            # Pictures and sound do not compress, and gain nothing from a dictionary or statistics.
            compression="none" if has_media else "zstd",
            use_dictionary=not has_media and _repeating(table),
            write_statistics=not has_media,
            write_page_index=True,
        )

    def add(self, rows: pl.DataFrame) -> None:
        self._waiting.append(rows)
        if _has_media(self._table) or sum(map(len, self._waiting)) >= _FEWEST_ROWS_A_PART:
            self._write_part()

    def _write_part(self) -> None:
        rows, self._waiting = pl.concat(self._waiting), []
        self._writer.write_table(
            # Unlike `to_arrow`, this hands text over as it is, so that it is converted only once.
            pa.table(rows).cast(self._schema).combine_chunks(),
            row_group_size=100 if _has_media(self._table) else _MOST_ROWS_A_GROUP,
        )
        self._edges.append(self._edges[-1] + rows.height)
        self.size = self._sink.tell()

    def close(self) -> None:
        with self._sink, self._writer:
            if self._waiting:
                self._write_part()
            if later := self._edges[1:-1]:
                self._writer.add_key_value_metadata({PART_STARTS: json.dumps(later)})

    def named(self) -> tuple[str, str]:
        """Give the closed file its name, which holds its hash.

        So the card's YAML changes with the content. Otherwise `datasets` would serve the rows of
        an earlier build from its cache.
        """
        digest = sha256(self._root / self._stem)
        name = f"{self._stem}-{digest[:16]}.parquet"
        (self._root / self._stem).rename(self._root / name)
        return name, digest


def _repeating(table: Table) -> bool | list[str]:
    """The columns that get a dictionary. Sample times are smaller and quicker to write without."""
    return [name for name in table.schema if name != "time_ms"] if table.bulky else True


def _has_media(table: Table) -> bool:
    return any(column.kind in ("image", "audio") for column in table.columns)


def _arrow(column: Column) -> tuple[Any, dict[str, Any]]:
    arrow, feature = _ARROW[column.kind]
    if column.is_list:
        return pa.list_(arrow), {"_type": "List", "feature": feature}
    return arrow, feature
