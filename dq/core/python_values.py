"""The Python objects in a pandas column as an Arrow array, and back, with every value unchanged.

Arrow's own conversions guess: they add keys to dicts, cut a datetime among dates, and make floats of a list's integers.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

MAX_DECIMAL_DIGITS = 38

_LISTS = (list, tuple, set, frozenset, np.ndarray)
_MISSING = {type(None), type(pd.NA), type(pd.NaT)}


class JsonText(str):
    """A JSON value in a pandas frame. It is text, but is written to a table or a file as the JSON that it was."""

    __slots__ = ()


# A subclass comes before its base.
_FAMILIES: dict[str, type | tuple[type, ...]] = {
    "json": JsonText,
    "text": str,
    "boolean": (bool, np.bool_),
    "duration": (timedelta, np.timedelta64),
    "integer": (int, np.integer),
    "float": (float, np.floating),
    "decimal": Decimal,
    "timestamp": (datetime, np.datetime64),
    "date": date,
    "time": time,
    "binary": (bytes, bytearray, memoryview),
    "object": Mapping,
    "list": _LISTS,
}


class Unstorable(Exception):
    """Its text says what the value is."""


class _NoCommonType(Exception):
    pass


def to_array(values: Sequence[Any], *, exact: bool, fill_keys: bool = False) -> pa.Array:
    """An array of the values' common type. With none, lists and dicts become JSON and other values text.

    Args:
        values: A column's cells. `None`, `NaN`, `NaT` and `NA` are NULL, at any depth.
        exact: Whether a value that has no such form raises `Unstorable`. If not, its `str` stands for it.
        fill_keys: Whether dicts with different keys become one struct, with NULL for a key that one lacks.
    """
    try:
        return _typed(values, fill_keys)
    except (_NoCommonType, pa.ArrowException, OverflowError, TypeError):
        values = [None if _is_missing(value) else value for value in values]
    if _families(values) & {"object", "list"}:
        return pa.array([None if value is None else _json(value, exact) for value in values], pa.json_())
    return pa.array([None if value is None else _text(value, exact) for value in values], pa.string())


def from_array(array: pa.Array) -> list[Any]:
    """The cells for a pandas column. A list is a NumPy array, as Arrow gives it, but NULL in it stays `None`."""
    kind, is_valid = array.type, array.is_valid().to_pylist()
    if pa.types.is_struct(kind):
        fields = {field.name: from_array(values) for field, values in zip(kind, array.flatten(), strict=True)}
        return [{name: each[n] for name, each in fields.items()} if valid else None for n, valid in enumerate(is_valid)]
    if pa.types.is_map(kind):
        pairs = array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        return [None if row is None else dict(pair.values() for pair in row) for row in from_array(pairs)]
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        items, lengths = _items(array.flatten()), array.value_lengths().fill_null(0).to_pylist()
        rows = zip(accumulate(lengths), lengths, is_valid, strict=True)
        return [items[end - length : end] if valid else None for end, length, valid in rows]
    if isinstance(kind, pa.JsonType):
        return [None if text is None else JsonText(text) for text in array.to_pylist()]
    if pa.types.is_interval(kind):
        return _intervals(array)
    if pa.types.is_time(kind):
        # `to_pylist` would turn 24:00 into midnight, where this raises.
        return list(array.to_pandas())
    return list(array.to_pylist())


def _intervals(array: pa.Array) -> list[Any]:
    """Durations, unless one has months, whose length varies."""
    values = array.to_pylist()
    if any(value and value.months for value in values):
        return list(array.to_pandas())
    return [value and timedelta(value.days, microseconds=value.nanoseconds // 1000) for value in values]


def _items(array: pa.Array) -> Any:
    is_plain = pa.types.is_integer(array.type) or pa.types.is_floating(array.type) or pa.types.is_boolean(array.type)
    if is_plain and not array.null_count:
        return array.to_numpy(zero_copy_only=False, writable=True)
    return np.fromiter(from_array(array), dtype=object, count=len(array))


def _is_missing(value: Any) -> bool:
    if isinstance(value, Decimal):
        return value.is_nan()
    return type(value) in _MISSING or (isinstance(value, float | np.floating | np.datetime64) and value != value)


def _families(values: Sequence[Any]) -> set[str]:
    return {_family(kind) for kind in set(map(type, values)) - _MISSING}


def _family(kind: type) -> str:
    return next((family for family, bases in _FAMILIES.items() if issubclass(kind, bases)), repr(kind))


def _typed(values: Sequence[Any], fill_keys: bool) -> pa.Array:
    families = _families(values)
    if "float" in families and len(families) > 1:
        values = [None if _is_missing(value) else value for value in values]
        families = _families(values)
    if families == {"object"}:
        return _objects(values, fill_keys)
    if families == {"list"}:
        return _lists(values, fill_keys)
    if families == {"json"}:
        return pa.array(values, pa.string(), from_pandas=True).cast(pa.json_())
    if families == {"json", "text"}:
        return pa.array(values, pa.string(), from_pandas=True)
    if families == {"integer"}:
        return _integers(values)
    if families in ({"timestamp"}, {"timestamp", "date"}, {"duration"}):
        return _moments(values)
    if len(families) > 1 and families not in ({"integer", "float"}, {"integer", "decimal"}):
        raise _NoCommonType
    if families == {"time"} and any(getattr(value, "tzinfo", None) for value in values):
        raise _NoCommonType
    array = pa.array(values, from_pandas=True)
    if pa.types.is_decimal256(array.type):
        raise _NoCommonType
    return array


def _integers(values: Sequence[Any]) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except OverflowError:
        wide = [None if _is_missing(value) else int(value) for value in values]
        return pa.array(wide, pa.decimal128(MAX_DECIMAL_DIGITS, 0))


def _moments(values: Sequence[Any]) -> pa.Array:
    """Timestamps, with any dates among them, or durations."""
    values = [datetime.combine(value, time()) if type(value) is date else value for value in values]
    present = [value for value in values if not _is_missing(value)]
    if len({getattr(value, "tzinfo", None) is None for value in present}) > 1:
        raise _NoCommonType
    array = pa.array(values, from_pandas=True)
    if any(getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0) for value in present):
        finer = pa.duration("ns") if pa.types.is_duration(array.type) else pa.timestamp("ns", array.type.tz)
        return pa.array(values, finer, from_pandas=True)
    return array


def _lists(values: Sequence[Any], fill_keys: bool) -> pa.Array:
    rows = [value for value in values if isinstance(value, _LISTS)]
    dtypes = {getattr(row, "dtype", None) if getattr(row, "ndim", 0) == 1 else None for row in rows}
    if len(dtypes) == 1 and getattr(dtypes.pop(), "kind", "O") in "biuf":
        return pa.array(values, from_pandas=True)
    items = _typed([item for row in rows for item in row], fill_keys)
    return pa.ListArray.from_arrays(_offsets(values), items, mask=_null_mask(values))


def _objects(values: Sequence[Any], fill_keys: bool) -> pa.Array:
    rows = [value for value in values if isinstance(value, Mapping)]
    keys = list(dict.fromkeys(key for row in rows for key in row))
    if keys and _families(keys) <= {"integer", "date", "boolean"} and None not in keys:
        own_keys = _typed([key for row in rows for key in row], fill_keys)
        items = _typed([item for row in rows for item in row.values()], fill_keys)
        return pa.MapArray.from_arrays(_offsets(values), own_keys, items, mask=_null_mask(values))
    # DuckDB wants a struct's keys to differ by more than their case.
    names = {key.lower() for key in keys if isinstance(key, str) and key}
    if not keys or len(names) < len(keys) or not (fill_keys or all(len(row) == len(keys) for row in rows)):
        raise _NoCommonType
    filled = [value if isinstance(value, Mapping) else {} for value in values]
    fields = [_typed([row.get(key) for row in filled], fill_keys) for key in keys]
    return pa.StructArray.from_arrays(fields, keys, mask=_null_mask(values))


def _offsets(values: Sequence[Any]) -> pa.Array:
    return pa.array([0, *accumulate(0 if type(value) in _MISSING else len(value) for value in values)], pa.int32())


def _null_mask(values: Sequence[Any]) -> pa.Array:
    return pa.array([type(value) in _MISSING for value in values], pa.bool_())


def _json(value: Any, exact: bool) -> str:
    if _is_missing(value):
        return "null"
    match _family(type(value)):
        case "json":
            return str(value)
        case "object":
            members = {_text(key, exact): _json(item, exact) for key, item in value.items()}
            if exact and len(members) < len(value):
                raise Unstorable("a dict with two keys that are the same as text")
            return "{" + ",".join(f"{_quoted(key)}:{item}" for key, item in members.items()) + "}"
        case "list":
            return "[" + ",".join(_json(item, exact) for item in value) + "]"
        case "boolean":
            return "true" if value else "false"
        case "integer":
            return str(int(value))
        case "float" | "decimal":
            if value.is_finite() if isinstance(value, Decimal) else math.isfinite(value):
                return str(value)
            if exact:
                raise Unstorable("an infinite number among values that only JSON can store")
    return _quoted(_text(value, exact))


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _text(value: Any, exact: bool) -> str:
    if isinstance(value, str):
        return str.__str__(value)
    family = _family(type(value))
    has_only_repr = family not in _FAMILIES and not any("__str__" in vars(base) for base in type(value).__mro__[:-1])
    if exact and (family == "binary" or has_only_repr):
        raise Unstorable(f"a value of type {type(value).__name__}, which can be stored neither as it is nor as text")
    return str(value)
