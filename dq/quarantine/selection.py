"""From a choice of held rows, made in the store's terms, to where those rows are in the warehouse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from dq.backends.base.backend import Backend
from dq.backends.base.session import Session
from dq.backends.resolve import resolve_backend
from dq.core.names import TableName
from dq.core.report import TableRef
from dq.quarantine.failed_checks import broke
from dq.quarantine.table import REPORT_ID, ROW_ID, QuarantineTable, equals
from dq.sql import build
from dq.sql.build import Sql
from dq.store import held
from dq.store.held import WAITING, HeldFilter, HeldRow, HeldRun
from dq.store.holding import HeldState

Which = Sequence[int] | HeldFilter
"""Rows by their ids in the store, or every row that a filter matches, whether the store lists it or not."""


_PAGE = 1000


@dataclass(frozen=True)
class Part:
    """The chosen rows of one run."""

    table: TableRef | None
    """None for a frame's or a file's, which only the store keeps."""
    report_id: str
    in_store: Which
    condition: Sql


def backend_of(table: TableRef, instead: str | None) -> Backend:
    return resolve_backend(instead or table.backend).for_database(table.catalog)


def quarantine_table(session: Session, table: TableRef) -> QuarantineTable:
    return QuarantineTable(session, TableName(table.name, table.schema, table.catalog))


def parts(which: Which, states: Collection[HeldState]) -> list[Part]:
    if not isinstance(which, HeldFilter):
        return _by_ids(listed_rows(which, states))
    waiting = [state for state in WAITING if state in states]
    found = {run.report_id: _waiting(which, run, waiting) for run in held.runs_holding(which) if waiting}
    for row in listed_rows(which, [state for state in states if state not in WAITING]):
        found[row.report_id] = [_whole(replace(which, report_id=row.report_id), row.quarantine_table)]
    return [part for of_run in found.values() for part in of_run]


def listed_rows(which: Which, states: Collection[HeldState]) -> Iterator[HeldRow]:
    if not isinstance(which, HeldFilter):
        yield from (row for row in held.held_by_id(which) if row.state in states)
        return
    for offset in count(0, _PAGE) if states else ():
        page = held.find_held(which, states=list(states), limit=_PAGE, offset=offset)
        yield from page.items
        if offset + _PAGE >= page.total:
            return


def _waiting(which: HeldFilter, run: HeldRun, states: Collection[HeldState]) -> list[Part]:
    """Only the store knows a resolved row from an open one."""
    which = replace(which, report_id=run.report_id)
    whole, groups = _whole(which, run.quarantine_table), held.held_groups(which)
    unwanted = [group for group in groups if group.state in WAITING and group.state not in states]
    if not unwanted:
        return [whole]
    wanted = list(listed_rows(which, states))
    if any(group.total > group.stored for group in unwanted):
        return _by_ids(wanted)
    others = build.negated(_has_id(listed_rows(which, {group.state for group in unwanted})))
    return [replace(whole, in_store=_ids(wanted), condition=build.all_of([whole.condition, others]))]


def _whole(which: HeldFilter, table: TableRef | None) -> Part:
    conditions = [equals(REPORT_ID, which.report_id or ""), *([broke(which.check)] if which.check else [])]
    return Part(table, which.report_id or "", which, build.all_of(conditions))


def _by_ids(rows: Iterable[HeldRow]) -> list[Part]:
    runs: dict[str, list[HeldRow]] = defaultdict(list)
    for row in rows:
        runs[row.report_id].append(row)
    return [Part(own[0].quarantine_table, run, _ids(own), _has_id(own)) for run, own in runs.items()]


def _ids(rows: Iterable[HeldRow]) -> list[int]:
    return [row.quarantine_id for row in rows]


def _has_id(rows: Iterable[HeldRow]) -> Sql:
    return build.one_of(build.column(ROW_ID), [build.text(row.row_id) for row in rows if row.row_id])
