"""How to read a table of samples in no known format."""

from typing import Literal

from builders.core.settings import Section

TimeUnit = Literal["s", "ms", "us"]


class ColumnMap(Section):
    time: str
    time_unit: TimeUnit
