"""What tells one mapped instance's input from another's, at every parse and after any clear."""

from __future__ import annotations

import dataclasses
import hashlib
import io
import os
from collections.abc import Mapping, Sequence, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from dq.airflow import compat
from dq.core.file import as_file
from dq.core.frames import frame_kind, to_arrow_unchanged
from dq.core.secrets import redact_url
from dq.core.table import as_table

_SCALARS = (str, bytes, int, float, Decimal, UUID, date, time, timedelta, type(None))
_TARGETS = ("output_table", "target_table")


class UnknownInput(Exception):
    """Its text is the name of the input's class."""


def described(arguments: Mapping[str, Any]) -> object:
    """An instance's expanded arguments as plain JSON. It is hashed into stored ids, so it must never change."""
    # An unnamed target gets another name at each parse.
    return _plain({name: value for name, value in arguments.items() if not _is_unnamed_target(name, value)})


def is_name(value: object) -> bool:
    """Whether the input stays the same when its data is corrected, as a path does and a frame does not."""
    if file := as_file(value):
        return "?" not in file.path
    if table := as_table(value):
        return not table.temp
    return compat.is_task_output(value) or isinstance(value, (*_SCALARS, Enum, os.PathLike))


def _is_unnamed_target(name: str, value: object) -> bool:
    table = as_table(value)
    return name in _TARGETS and table is not None and table.has_random_name


def _plain(value: Any) -> object:
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, _SCALARS):
        return value.isoformat() if isinstance(value, date | time) else str(value)
    if compat.is_task_output(value):
        return ["output", [[task.task_id, key] for task, key in value.iter_references()]]
    if frame_kind(value):
        return ["frame", _digest_of_frame(value)]
    if file := as_file(value):
        # A file is the same one when an option for reading it is corrected.
        return ["file", file.path, file.conn_id, getattr(file, "sheet", None)]
    if table := as_table(value):
        backend = redact_url(table.conn_id) if "://" in table.conn_id else table.conn_id
        return ["table", backend, table.metadata.database, table.metadata.schema, table.name]
    if isinstance(value, os.PathLike):
        return str(value)
    if isinstance(value, Mapping):
        return sorted(([_plain(key), _plain(item)] for key, item in value.items()), key=repr)
    if isinstance(value, Set):
        return sorted(map(_plain, value), key=repr)
    if isinstance(value, Sequence):
        return list(map(_plain, value))
    if dataclasses.is_dataclass(value):
        return _plain({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    if fields := getattr(value, "__attrs_attrs__", None):
        return _plain({field.name: getattr(value, field.name) for field in fields})
    if serialize := getattr(value, "serialize", None) or getattr(value, "model_dump", None):
        return _plain(serialize())
    raise UnknownInput(type(value).__name__)


def _digest_of_frame(frame: Any) -> str:
    import pyarrow.parquet as pq

    # Arrow's own buffers can differ for equal rows.
    pq.write_table(to_arrow_unchanged(frame).replace_schema_metadata().combine_chunks(), rows := io.BytesIO())
    return hashlib.sha256(rows.getvalue()).hexdigest()
