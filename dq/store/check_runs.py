"""One check over all its stored runs: a page of them, and since when it has been failing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.store.database import reading
from dq.store.results import CheckPoint, Shown, check_points
from dq.store.statements import equal_to
from dq.store.tables import results, runs

_NEWEST_FIRST = runs.c.data_time.desc(), runs.c.executed_at.desc(), runs.c.number.desc()
_PASSED = results.c.status == "pass"
_PARTIAL_PASS = _PASSED & (runs.c.selection != "")

Conditions = list[sa.ColumnElement[bool]]


@dataclass(frozen=True)
class Streak:
    """The runs in a row in which a check did not pass, up to one that nothing has replaced."""

    first: CheckPoint
    runs: int
    follows_a_pass: bool
    """If not, it may have begun in runs that are pruned."""


@dataclass(frozen=True)
class CheckRuns:
    items: list[CheckPoint]
    total: int
    partial_passes: int
    """How many times it passed in a run of only some checks. 0 if it never ran in any other kind."""
    streak: Streak | None


def check_runs(
    contract_id: str,
    check_name: str,
    *,
    version: int | None = None,
    limit: int = 60,
    offset: int = 0,
    partial_passes: bool = True,
    shown: Shown | None = None,
) -> CheckRuns:
    """Newest first, by the time that their data is for."""
    own = [runs.c.contract_id == contract_id, results.c.check_name == check_name]
    own += equal_to((runs.c.contract_version, version))
    full, passed_in_part = (sa.func.count(sa.case((which, 1))) for which in (runs.c.selection == "", _PARTIAL_PASS))
    counted = sa.select(sa.func.count(), full, passed_in_part).join_from(runs, results).where(*own)
    with reading() as connection:
        total, in_full_runs, partial = connection.execute(counted).one()
        partial = partial if in_full_runs else 0
        left_out = 0 if partial_passes else partial
        listed = [*own, ~_PARTIAL_PASS] if left_out else own
        items = check_points(connection, listed, _NEWEST_FIRST, limit, offset, shown)
        return CheckRuns(items, total - left_out, partial, _streak(connection, own, shown))


def _streak(connection: Connection, own: Conditions, shown: Shown | None) -> Streak | None:
    """A pass of a gate, of a mapped sibling or on another table does not end it."""
    known = _of_results(runs.c.data_time, runs.c.executed_at, runs.c.selection, runs.c.map_index, runs.c.target)
    latest_first = known.where(*own).order_by(*_NEWEST_FIRST)
    last = connection.execute(latest_first.where(runs.c.standing == sa.true(), ~_PASSED).limit(1)).first()
    if not last:
        return None
    alike = [runs.c.selection == last.selection, runs.c.map_index.in_((last.map_index, -1)), ~_after(last)]
    if last.target:
        alike.append((runs.c.target == last.target) | runs.c.target.is_(None))
    last_pass = connection.execute(latest_first.where(*alike, _PASSED).limit(1)).first()
    since = [*own, *alike, *([_after(last_pass)] if last_pass else [])]
    first = check_points(connection, since, (runs.c.data_time, runs.c.executed_at), 1, 0, shown)
    length = connection.execute(_of_results(sa.func.count()).where(*since)).scalar_one()
    return Streak(first[0], length, last_pass is not None) if first else None


def _after(run: Any) -> sa.ColumnElement[bool]:
    ran_later = (runs.c.data_time == run.data_time) & (runs.c.executed_at > run.executed_at)
    return sa.or_(runs.c.data_time > run.data_time, ran_later)


def _of_results(*columns: Any) -> sa.Select[Any]:
    return sa.select(*columns).select_from(runs.join(results))
