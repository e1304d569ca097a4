"""Pages of rows that are stored in counted groups, found without reading the rows before them."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

import sqlalchemy as sa
from sqlalchemy.engine import Connection, Result

T = TypeVar("T")

# From this offset on, adding up whole days costs less than walking their groups.
DEEP = 2000


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    total: int


@dataclass(frozen=True)
class Window:
    """The groups that a page touches, in order, and how many rows of the first come before the page."""

    groups: list[int]
    skip: int
    total: int


def window(
    connection: Connection,
    groups: sa.Select[Any, Any],
    limit: int,
    offset: int,
    newest_first_by: sa.ColumnElement[datetime] | None = None,
) -> Window:
    """`groups` is ordered, and has the columns `number` and `size`. `newest_first_by` speeds up deep pages."""
    size = groups.selected_columns.size
    if newest_first_by is not None and offset > DEEP:
        groups, offset, total = _from_its_day(connection, groups, offset, newest_first_by)
    else:
        total = int(connection.execute(groups.with_only_columns(sa.func.sum(size)).order_by(None)).scalar() or 0)
    touched = []
    skip = offset
    passed = 0
    if limit and offset < total:
        with connection.execute(groups.where(size > 0).limit(min(offset + limit, total))) as walked:
            for number, rows in walked:
                passed += rows
                if passed <= offset:
                    skip -= rows
                    continue
                touched.append(number)
                if passed >= offset + limit:
                    break
    return Window(touched, skip, total)


def _from_its_day(
    connection: Connection, groups: sa.Select[Any, Any], offset: int, time: sa.ColumnElement[datetime]
) -> tuple[sa.Select[Any, Any], int, int]:
    """The groups from the day on which the page starts, its offset among them, and the total of all days."""
    by_day = groups.with_only_columns(sa.func.max(time), sa.func.sum(groups.selected_columns.size)).order_by(None)
    days = [(last, int(rows)) for last, rows in connection.execute(by_day.group_by(sa.func.date(time)))]
    total = sum(rows for _, rows in days)
    left = offset
    for last, rows in sorted(days, reverse=True):
        if left < rows:
            return groups.where(time <= last), left, total
        left -= rows
    return groups, offset, total


def among(column: sa.ColumnElement[int], numbers: list[int]) -> sa.ColumnElement[bool]:
    """`IN` for the store's own numbers, written out since there may be more than a statement has parameters."""
    return column.in_(sa.bindparam(None, numbers, expanding=True, literal_execute=True))


def as_dicts(result: Result[Any]) -> list[dict[str, Any]]:
    """Several times quicker than `mappings()` where each value is read."""
    names = list(result.keys())
    return [dict(zip(names, row, strict=True)) for row in result.all()]
