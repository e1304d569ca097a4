"""Ranges of values: what a data file may contain, and which of a table's rows a commit replaces."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow.fs import LocalFileSystem

from dq.files.duckdb_sql import identifier, literal

MAX_VALUES = 200


@dataclass(frozen=True)
class Range:
    """The values of one column from `low` to `high`, which are None if it has only NULLs."""

    column: str
    low: Any
    high: Any
    has_nulls: bool
    values: tuple[Any, ...] = ()
    """Each of them, if they are few."""

    @classmethod
    def of(cls, column: str, values: Sequence[Any]) -> Range:
        known = sorted(set(values) - {None})
        low, high = (known[0], known[-1]) if known else (None, None)
        return cls(column, low, high, None in values, tuple(known) if len(known) <= MAX_VALUES else ())

    @classmethod
    def around(cls, ranges: Sequence[Range]) -> Range:
        """One that contains them all."""
        ends = [end for each in ranges for end in (each.low, each.high)]
        whole = cls.of(ranges[0].column, ends)
        is_listed = all(each.low == each.high for each in ranges)
        has_nulls = any(each.has_nulls for each in ranges)
        return cls(whole.column, whole.low, whole.high, has_nulls, whole.values if is_listed else ())

    @property
    def sql(self) -> str:
        """In SQL that both DuckDB and deltalake read."""
        name = identifier(self.column)
        tests = [f"{name} IS NULL"] if self.has_nulls else []
        if self.values:
            tests.append(f"{name} IN ({', '.join(map(_literal, self.values))})")
        elif self.low is not None:
            tests.append(f"{name} >= {_literal(self.low)} AND {name} <= {_literal(self.high)}")
        return f"({' OR '.join(tests)})"

    def expression(self, schema: pa.Schema) -> ds.Expression:
        """TRUE or FALSE for each row, and never NULL."""
        field, type = ds.field(self.column), schema.field(self.column).type
        if self.low is None:
            return field.is_null()
        inside = (field >= pa.scalar(self.low, type)) & (field <= pa.scalar(self.high, type))
        if self.values:
            inside &= field.isin(pa.array(self.values, type))
        return inside | field.is_null() if self.has_nulls else inside & field.is_valid()

    def guarantee(self, schema: pa.Schema) -> ds.Expression:
        """In the only forms from which Arrow draws conclusions."""
        field, type = ds.field(self.column), schema.field(self.column).type
        if self.low is None:
            return field.is_null()
        above, below = field >= pa.scalar(self.low, type), field <= pa.scalar(self.high, type)
        if self.has_nulls:
            return (above | field.is_null()) & (below | field.is_null())
        return field == pa.scalar(self.low, type) if self.low == self.high else above & below


Ranges = Sequence[Range]
"""The rows that are within each of the ranges. With none, every row."""


@dataclass(frozen=True)
class Region:
    """The rows that are in any of its parts."""

    parts: tuple[Ranges, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not self.parts

    @property
    def is_everything(self) -> bool:
        return not all(self.parts)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(each.column for part in self.parts for each in part))

    @property
    def sql(self) -> str:
        parts = (" AND ".join(each.sql for each in part) or "TRUE" for part in self.parts)
        return " OR ".join(f"({part})" for part in parts) or "FALSE"

    @property
    def sql_outside(self) -> str:
        return "TRUE" if self.is_empty else f"({self.sql}) IS NOT TRUE"

    def expression(self, schema: pa.Schema) -> ds.Expression:
        parts = (_all([each.expression(schema) for each in part]) for part in self.parts)
        return reduce(operator.or_, parts, ds.scalar(False))


EVERYTHING = Region(((),))


def is_ordered(type: pa.DataType) -> bool:
    """Whether DuckDB, Arrow and both formats agree on how such values compare and are written."""
    is_text = pa.types.is_string(type) or pa.types.is_large_string(type)
    is_time = pa.types.is_date(type) or (pa.types.is_timestamp(type) and type.unit == "us")
    return bool(is_text or is_time or pa.types.is_integer(type))


def columns_in(condition: ds.Expression | None, schema: pa.Schema) -> list[str]:
    """Those that the condition reads. Arrow shows it only as text, so each name in that text is tried out."""
    if condition is None:
        return []
    text, empty = str(condition), schema.empty_table()

    def is_read(name: str) -> bool:
        try:
            empty.drop_columns(name).filter(condition)
        except pa.ArrowInvalid:
            return True
        return False

    return [name for name in schema.names if name in text and is_read(name)]


def may_match(files: Sequence[Ranges], condition: ds.Expression, schema: pa.Schema) -> list[int]:
    """The indexes of the files whose ranges do not rule the condition out. No file is opened."""
    guarantees = [_all([each.guarantee(schema) for each in ranges]) for ranges in files]
    names = [f"/{index}" for index in range(len(files))]
    listed = ds.FileSystemDataset.from_paths(names, schema, ds.ParquetFileFormat(), LocalFileSystem(), guarantees)
    return [int(fragment.path[1:]) for fragment in listed.get_fragments(condition)]


def _all(conditions: Sequence[ds.Expression]) -> ds.Expression:
    return reduce(operator.and_, conditions) if conditions else ds.scalar(True)


def _literal(value: Any) -> str:
    if isinstance(value, int):
        return str(value)
    return literal(value if isinstance(value, str) else value.isoformat())
