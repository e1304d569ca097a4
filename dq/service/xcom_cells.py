"""The Python objects in a pandas frame as tagged JSON, so that each comes out of XCom as it went in.

Parquet alone would give a column one type: a dict would gain the other rows' keys, and 1 beside None become 1.0.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from dq.core.errors import UsageError
from dq.core.python_values import JsonText

_KEPT_BY_PARQUET: tuple[set[type], ...] = ({str}, {bytes}, {date}, {bool}, set())
_OFFSET_PARTS = {"years", "months", "weeks", "days", "hours", "minutes", "seconds", "microseconds", "nanoseconds"}
# Each tag has a type, how a value is written, and how it is read. A subclass comes before its base.
_TAGS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "json": (JsonText, str, JsonText),
    "NA": (type(pd.NA), lambda _: None, lambda _: pd.NA),
    "NaT": (type(pd.NaT), lambda _: None, lambda _: pd.NaT),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "bytearray": (bytearray, bytearray.hex, bytearray.fromhex),
    "Timestamp": (pd.Timestamp, pd.Timestamp.isoformat, pd.Timestamp),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "Timedelta": (pd.Timedelta, str, pd.Timedelta),
    "timedelta": (timedelta, lambda v: [v.days, v.seconds, v.microseconds], lambda parts: timedelta(*parts)),
    "Period": (pd.Period, lambda v: [str(v), v.freqstr], lambda parts: pd.Period(*parts)),
    "dict": (Mapping, lambda v: [_tagged(list(pair)) for pair in v.items()], dict),
    "tuple": (tuple, lambda v: _tagged(list(v)), tuple),
    "set": (set, lambda v: _tagged(list(v)), set),
    "frozenset": (frozenset, lambda v: _tagged(list(v)), frozenset),
}


def with_cells_as_text(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[int]]:
    """A copy in which the columns that Parquet would change are text, and the positions of those."""
    plain, positions = frame.copy(deep=False), []
    for position, (name, series) in enumerate(frame.items()):
        if series.dtype != object or _is_kept_by_parquet(series.to_numpy()):
            continue
        try:
            texts = [json.dumps(_tagged(cell)) for cell in series]
        except TypeError as error:
            raise UsageError(
                f"The frame cannot be passed on: its column {name!r} has a value of type {error}. "
                "Convert it to text, numbers, dates, lists or dicts."
            ) from None
        plain.isetitem(position, np.array(texts, dtype=object))
        positions.append(position)
    return plain, positions


def restore_cells(frame: pd.DataFrame, positions: Iterable[int]) -> None:
    """Undo `with_cells_as_text`, in place."""
    for position in positions:
        cells = (json.loads(text, object_hook=_untagged) for text in frame.iloc[:, position])
        restored: Any = pd.Series(np.fromiter(cells, dtype=object), index=frame.index, dtype=object)
        frame.isetitem(position, restored)


def _is_kept_by_parquet(cells: Any) -> bool:
    types = set(map(type, cells)) - {type(None)}
    if types != {np.ndarray}:
        return types in _KEPT_BY_PARQUET
    shapes = {(cell.dtype, cell.ndim) for cell in cells if cell is not None}
    return len(shapes) == 1 and all(dtype.kind in "biuf" and depth == 1 for dtype, depth in shapes)


def _tagged(value: Any) -> Any:
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, list):
        return list(map(_tagged, value))
    if isinstance(value, np.ndarray | np.generic):
        items = value.ravel().astype(str) if value.dtype.kind in "mM" else value.ravel()
        return {"numpy": [value.dtype.str, value.shape, _tagged(items.tolist())]}
    if type(value) is pd.DateOffset and value.kwds.keys() <= _OFFSET_PARTS:
        return {"DateOffset": [value.n, _tagged(value.kwds)]}
    for tag, (kind, write, _) in _TAGS.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    if isinstance(value, str | int | float):
        return value
    raise TypeError(type(value).__name__)


def _untagged(tagged: dict[str, Any]) -> Any:
    [(tag, written)] = tagged.items()
    if tag == "numpy":
        dtype, shape, items = written
        array = np.fromiter(items, dtype=object).astype(dtype).reshape(shape)
        return array if shape else array[()]
    if tag == "DateOffset":
        return pd.DateOffset(n=written[0], **written[1])
    return _TAGS[tag][2](written)
