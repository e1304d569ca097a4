"""Moving rows between tables, frames, XCom and files as tasks do, and comparing what arrives with what left."""

import json
import uuid
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

import dq
from dq.core.frames import to_arrow, to_frame
from dq.core.run import RunContext
from dq.files.reader import ReadOptions
from dq.service import reading
from dq.service.xcom_frames import XComFrame, for_xcom


def frame_of(**columns):
    return pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in columns.items()})


def published(source, warehouse, name=None, **options):
    return dq.publish(source, dq.Table(name or f"t_{uuid.uuid4().hex}", warehouse.url), **options).table


def rows_of(data, declared=()):
    if isinstance(data, dq.Table):
        return reading.table_rows(data)[0]
    if isinstance(data, dq.File):
        return reading.file_rows(data, ReadOptions(dict.fromkeys(declared, "")))
    return to_arrow(data)


def as_frame(data, library="pandas"):
    return to_frame(rows_of(data), library)


def exported(data, path):
    reading.export(data, dq.File(path), overwrite=True)
    return dq.File(path)


def through_xcom(frame):
    stored = json.dumps(for_xcom(frame, RunContext()).serialize())
    return XComFrame.deserialize(json.loads(stored), XComFrame.__version__)


def strict_json(text):
    """With every digit, and without the NaN and Infinity that Python's parser allows."""

    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(text, parse_float=Decimal, parse_constant=refuse)


def cells(data):
    """Each column's values in plain Python, with JSON parsed."""
    table = rows_of(data)
    return {field.name: [_plain(v, field.type) for v in table[field.name].to_pylist()] for field in table.schema}


def _plain(value, type):
    if value is None:
        return None
    if isinstance(type, pa.JsonType):
        return strict_json(value)
    if pa.types.is_struct(type):
        return {field.name: _plain(value[field.name], field.type) for field in type}
    if pa.types.is_map(type):
        return {key: _plain(item, type.item_type) for key, item in value}
    if pa.types.is_interval(type):
        assert not value.months
        return timedelta(value.days, microseconds=value.nanoseconds // 1000)
    return [_plain(item, type.value_type) for item in value] if isinstance(value, list) else value


def is_same(sent, got):
    """Equal in value. A time may arrive as its ISO text, which is the only form that JSON has for it."""
    if isinstance(sent, Mapping):
        return isinstance(got, Mapping) and sent.keys() == got.keys() and all(is_same(sent[k], got[k]) for k in sent)
    if isinstance(sent, list):
        return isinstance(got, list | np.ndarray) and len(sent) == len(got) and all(map(is_same, sent, got))
    if isinstance(sent, date | time) and isinstance(got, str):
        got = type(sent).fromisoformat(_padded(got))
    if isinstance(sent, float | Decimal) and isinstance(got, int | float | Decimal) and type(sent) is not type(got):
        return float(got) == sent if isinstance(sent, float) else Decimal(str(got)) == sent
    same_kind = all(isinstance(sent, kind) == isinstance(got, kind) for kind in (bool, datetime))
    return same_kind and sent == got


def _padded(text):
    """Python 3.10 reads only whole offsets and six decimals."""
    text, zone = (text[:-3], "+00:00") if text.endswith("+00") else (text, "")
    whole, point, fraction = text.partition(".")
    return whole + point + fraction.ljust(6 if point else 0, "0") + zone
