"""A write mode as JSON. Ledgers store the classes' names, so a renamed class must keep its key."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dq.writes.existing_sql.modes import DeleteThenInsert, Recreate
from dq.writes.modes.append import Append
from dq.writes.modes.base import WriteMode
from dq.writes.modes.dbt import AppendRows, DeleteInsert, MergeRows, Rebuild
from dq.writes.modes.merge import Merge
from dq.writes.modes.replace import Refill, Replace
from dq.writes.modes.slice import ReplaceSlice

MODES: dict[str, type[WriteMode]] = {
    mode.__name__: mode
    for mode in (
        *(Append, Merge, Refill, Replace, ReplaceSlice),
        *(DeleteThenInsert, Recreate),
        *(AppendRows, DeleteInsert, MergeRows, Rebuild),
    )
}


def mode_as_json(mode: WriteMode) -> dict[str, Any]:
    return {"mode": type(mode).__name__} | vars(mode)


def mode_from_json(stored: Mapping[str, Any]) -> WriteMode:
    stated = {name: tuple(value) if name == "keys" else value for name, value in stored.items() if name != "mode"}
    return MODES[stored["mode"]](**stated)
