"""One check over all its stored runs: a page of them, and since when it has been failing."""

from __future__ import annotations

from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.store.database import reading
from dq.store.results import CheckPoint, Shown, check_points
from dq.store.statements import equal_to
from dq.store.streaks import NEWEST_FIRST, PLACE, runs_up_to, span_of
from dq.store.tables import results, runs

_PASSED = results.c.status == "pass"
_PARTIAL_PASS = _PASSED & (runs.c.selection != "")

Conditions = list["sa.ColumnElement[bool]"]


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
        items = check_points(connection, listed, NEWEST_FIRST, limit, offset, shown)
        return CheckRuns(items, total - left_out, partial, _streak(connection, check_name, own, shown))


def _streak(connection: Connection, check_name: str, own: Conditions, shown: Shown | None) -> Streak | None:
    standing = sa.select(*PLACE).join_from(runs, results).where(*own, runs.c.standing == sa.true(), ~_PASSED)
    last = connection.execute(standing.order_by(*NEWEST_FIRST).limit(1)).first()
    if not (span := span_of(connection, check_name, runs_up_to(connection, last)) if last else None):
        return None
    in_first = runs.c.number == span.first.number, results.c.check_name == check_name
    first = check_points(connection, in_first, (), 1, 0, shown)
    return Streak(first[0], span.runs, span.follows_a_pass) if first else None
