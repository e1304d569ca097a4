"""High-water marks: how far incremental checks have got."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import astuple
from datetime import date, datetime, timezone
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.errors import UsageError
from dq.core.high_water import HighWater, Mark, MarkKey
from dq.core.run import now
from dq.store.database import reading, writing
from dq.store.identity import digest
from dq.store.statements import lock, upsert
from dq.store.tables import marks

_LAST_MOMENT = datetime.max.replace(tzinfo=timezone.utc)
# A datetime is a date too, so it comes first.
_KINDS: dict[str, tuple[type, Callable[[str], Mark]]] = {
    "timestamp": (datetime, datetime.fromisoformat),
    "date": (date, date.fromisoformat),
    "integer": (int, int),
    "float": (float, float),
    "decimal": (Decimal, Decimal),
    "text": (str, str),
}


def read_mark(key: MarkKey) -> HighWater | None:
    """None before the first run."""
    with reading() as connection:
        return _read(connection, key)


def advance_mark(key: MarkKey, value: Mark, rows_at: int, *, restart: bool = False) -> None:
    """Call it after a run that did not fail.

    Runs may finish in any order, so a mark moves back only with `restart`, for a table that was replaced.
    """
    kind = next((name for name, (kind, _) in _KINDS.items() if isinstance(value, kind)), None)
    # No later row could exceed these values, so every later run would check nothing.
    if kind is None or value != value or value in (math.inf, date.max, datetime.max, _LAST_MOMENT):
        raise UsageError(
            f"incremental needs a finite number, date, timestamp or text, but {key.column} contains {value!r}."
        )
    with writing() as connection:
        lock(connection, f"mark {digest(astuple(key))}")
        if not restart and _is_past(_read(connection, key), value):
            return
        about = {"contract_id": key.contract_id, "contract_version": key.contract_version, "dataset": key.dataset}
        upsert(
            connection,
            marks,
            about | {"key": digest(astuple(key)), "value": [kind, str(value), rows_at], "moved_at": now()},
        )


def _read(connection: Connection, key: MarkKey) -> HighWater | None:
    stored = connection.execute(sa.select(marks.c.value).where(marks.c.key == digest(astuple(key)))).scalar()
    if not stored:
        return None
    kind, text, rows_at = stored
    return HighWater(_KINDS[kind][1](text), rows_at)


def _is_past(mark: HighWater | None, value: Any) -> bool:
    try:
        return bool(mark and mark.value > value)
    except TypeError:  # the column's type has changed
        return False
