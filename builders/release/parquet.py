"""Parquet files whose bytes, and so whose names, depend on their rows alone."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from builders.release.folder import SPLITS, UNASSIGNED
from builders.release.schema import Column, Table

_MEDIA = pa.struct({"bytes": pa.binary(), "path": pa.string()})
_ARROW = {
    "string": (pa.string(), {"_type": "Value", "dtype": "string"}),
    "integer": (pa.int64(), {"_type": "Value", "dtype": "int64"}),
    "number": (pa.float64(), {"_type": "Value", "dtype": "float64"}),
    "boolean": (pa.bool_(), {"_type": "Value", "dtype": "bool"}),
    "image": (_MEDIA, {"_type": "Image"}),
    "audio": (_MEDIA, {"_type": "Audio"}),
}


def data_files(table: Table, shards: Iterable[pl.DataFrame]) -> Iterator[tuple[str, bytes]]:
    """Each file's path in the release, and its bytes.

    The name holds the hash, so the card's YAML changes with the content. Otherwise `datasets`
    would serve the rows of an earlier build from its cache.
    """
    written: Counter[str] = Counter()
    for shard in shards:
        for split, part in _by_split(shard.select(table.schema.names()).cast(table.schema)):
            data = _encode(table, part.sort(table.key))
            digest = hashlib.sha256(data).hexdigest()[:16]
            yield f"data/{table.name}/{split}-{written[split]:05}-{digest}.parquet", data
            written[split] += 1


def _by_split(rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    split = pl.col("split").fill_null(UNASSIGNED) if "split" in rows.columns else pl.lit(SPLITS[0])
    names = rows.with_columns(_split=split)["_split"]
    return ((name, rows.filter(names == name)) for name in names.unique().sort())


def _encode(table: Table, rows: pl.DataFrame) -> bytes:
    types = {column.name: _arrow(column) for column in table.columns}
    features = {name: feature for name, (_, feature) in types.items()}
    schema = pa.schema(
        {name: arrow for name, (arrow, _) in types.items()},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    has_media = any(column.kind in ("image", "audio") for column in table.columns)
    sink = pa.BufferOutputStream()
    pq.write_table(
        rows.to_arrow().cast(schema).combine_chunks(),
        sink,
        row_group_size=100 if has_media else 250_000,
        # Pictures and sound do not compress, and gain nothing from a dictionary or statistics.
        compression="none" if has_media else "zstd",
        use_dictionary=not has_media,
        write_statistics=not has_media,
        write_page_index=True,
    )
    return bytes(sink.getvalue())


def _arrow(column: Column) -> tuple[Any, dict[str, Any]]:
    arrow, feature = _ARROW[column.kind]
    if column.is_list:
        return pa.list_(arrow), {"_type": "List", "feature": feature}
    return arrow, feature
