"""Which column says when a table's rows arrive, and how long the table may go without one."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from sqlglot import exp

from dq.backends.base.session import Session
from dq.checks.profile import ColumnProfile
from dq.checks.profile_names import is_named
from dq.core.errors import BackendError
from dq.core.run import now
from dq.sql import build
from dq.sql.columns import MOMENTS, Column, Relation

_LIKELIEST_FIRST = ("loaded|load|ingested|synced|inserted|etl", "updated|modified", "created|event|occurred")
_NOT_ARRIVALS = "due|expir[a-z]*|valid|end|until|deleted|cancell?ed|closed|next"
_MAX_TRIED = 2
_RECENT_DAYS = 60
_MIN_DAYS = 5
_MIN_MOMENTS = 20
_OVER_A_WEEKEND = 3


@dataclass(frozen=True)
class Arrivals:
    column: str
    max_age_days: int


def arrivals(session: Session, table: Relation, columns: Sequence[ColumnProfile]) -> Arrivals | None:
    """None for a table that gets no new rows, or has too few to show a pace."""
    dated = (each for each in columns if each.column.kind in MOMENTS and not is_named(each.column.name, _NOT_ARRIVALS))
    for each in sorted(dated, key=_rank)[:_MAX_TRIED]:
        # A driver cannot read every date that its engine can store.
        with suppress(BackendError):
            days = _recent_days(session, table, each.column)
            has_pace = len(days) >= _MIN_DAYS or each.distinct is None or each.distinct >= _MIN_MOMENTS
            if days and has_pace and (limit := _max_age_days(days)):
                return Arrivals(each.column.name, limit)
    return None


def _rank(found: ColumnProfile) -> tuple[list[bool], int]:
    return [not is_named(found.column.name, words) for words in _LIKELIEST_FIRST], found.nulls


def _recent_days(session: Session, table: Relation, column: Column) -> list[date]:
    """The last days that have rows, newest first."""
    day = build.named(build.cast(column.sql, exp.DType.DATE), "dq_day")
    days = build.select([day], build.table(table.name), build.not_null(column.sql), distinct=True)
    newest = build.select([build.column("dq_day")], build.derived(days, "dq_days"), limit=_RECENT_DAYS)
    return [
        day for (day,) in session.query(newest.order_by(build.column("dq_day").desc())).rows if isinstance(day, date)
    ]


def _max_age_days(days: Sequence[date]) -> int | None:
    """Twice the longest recent gap and a day, beyond the age that the newest row has now."""
    gaps = [(later - earlier).days for later, earlier in pairwise(days)]
    if sum(gaps) < 7:
        gaps.append(_OVER_A_WEEKEND)
    # One stray date from long ago is not a gap between deliveries.
    usual = sorted(gaps)[len(gaps) // 2]
    allowed = 2 * max(gap for gap in gaps if gap <= 30 * usual) + 1
    age = (now().date() - days[0]).days
    # A zone east of UTC is up to a day ahead. Later dates are plans, not arrivals.
    return allowed + max(age, 0) if -1 <= age <= allowed else None
