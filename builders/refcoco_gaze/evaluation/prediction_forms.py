"""The two forms of a predictions file: ours, and that which ART writes."""

from pathlib import Path
from typing import Annotated, Any, Self

import polars as pl
from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from builders.core.errors import InputError
from builders.core.files import read_json, require_file
from builders.refcoco_gaze.evaluation.scanpaths import SCHEMA

_Id = Annotated[str, BeforeValidator(lambda id_: str(id_) if type(id_) is int else id_)]
_Position = Annotated[float, Field(allow_inf_nan=False, strict=True)]
_Duration = Annotated[float, Field(ge=0, le=60_000, strict=True)]
_Pack = Annotated[int, Field(ge=0, le=10_000)]
_PICKLE_OR_ZIP = (b"\x80", b"PK", b"\x93NUMPY")


class _Ours(BaseModel):
    stimulus_id: _Id
    x: list[_Position]
    y: list[_Position]
    pack: list[_Pack]
    duration_ms: list[_Duration] | None = None
    pack_count: _Pack | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        lists = (self.x, self.y, self.pack, self.duration_ms)
        if len({len(values) for values in lists if values is not None}) > 1:
            raise ValueError("x, y, pack and duration_ms must be equally long")
        if self.pack != sorted(self.pack):
            raise ValueError("fixations must be in order, so pack may not go down")
        if self.pack_count is not None and self.pack and self.pack_count <= self.pack[-1]:
            raise ValueError("pack_count must be above the last pack, which counts from 0")
        return self

    def row(self) -> tuple[Any, ...]:
        count = self.pack_count or max(self.pack, default=-1) + 1
        return _row(self.stimulus_id, count, self.x, self.y, self.duration_ms, self.pack)


class _Art(BaseModel):
    REF_ID: _Id
    X: list[list[_Position]]
    Y: list[list[_Position]]
    T: list[list[_Duration]] | None = None
    TERMINATIONS: Annotated[int, Field(ge=-1)] = -1

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        lists = (self.X, self.Y, self.T)
        if len({tuple(map(len, packs)) for packs in lists if packs is not None}) > 1:
            raise ValueError("X, Y and T must have the same packs, equally long")
        return self

    def row(self) -> tuple[Any, ...]:
        packs = range(len(self.X))[: None if self.TERMINATIONS < 0 else self.TERMINATIONS]
        x, y, durations = (
            [value for pack in packs for value in values[pack]] if values else []
            for values in (self.X, self.Y, self.T)
        )
        pack = [pack for pack in packs for _ in self.X[pack]]
        return _row(self.REF_ID, len(packs), x, y, durations, pack)


def _row(
    id_: str,
    count: int,
    x: list[float],
    y: list[float],
    durations: list[float] | None,
    pack: list[int],
) -> tuple[Any, ...]:
    return id_, None, count, x, y, durations if durations else [None] * len(x), pack


def read_rows(file: Path) -> tuple[pl.DataFrame, bool]:
    """The scanpaths in the file's own coordinates, and whether the form is ART's."""
    with require_file(file).open("rb") as stream:
        if stream.read(6).startswith(_PICKLE_OR_ZIP):
            raise InputError(
                f"{file} is a pickle or an archive, which is not read, since a pickle can run "
                "code. Save the list with json.dump, as ART's inference.py does."
            )
    entries = read_json(file)
    if not (isinstance(entries, list) and entries and all(isinstance(e, dict) for e in entries)):
        raise InputError(
            f"{file} must be a JSON list with an object for each scanpath: stimulus_id, x, y and "
            "pack, or ART's REF_ID, X and Y."
        )
    is_art = "REF_ID" in entries[0]
    rows = []
    for number, entry in enumerate(entries, 1):
        try:
            rows.append((_Art if is_art else _Ours).model_validate(entry).row())
        except ValidationError as error:
            first = error.errors()[0]
            place = "".join(f"[{at}]" if isinstance(at, int) else f", {at}" for at in first["loc"])
            problem = first["msg"].removeprefix("Value error, ")
            raise InputError(f"{file}, scanpath {number}{place}: {problem}.") from error
    return pl.DataFrame(rows, SCHEMA, orient="row"), is_art
