"""From a choice of held rows, made in the store's terms, to where those rows are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from dq.backends.base.backend import Backend
from dq.backends.base.session import Session
from dq.backends.resolve import resolve_backend
from dq.core.errors import DqError
from dq.core.names import TableName
from dq.core.report import TableRef
from dq.quarantine.failed_checks import broke
from dq.quarantine.states import in_states
from dq.quarantine.table import REPORT_ID, ROW_ID, QuarantineTable, among_values
from dq.sql import build
from dq.sql.build import Sql
from dq.store import held
from dq.store.held import HeldFilter, Which
from dq.store.holding import HeldState, table_key


class RowsGone(DqError):
    """The rows that were chosen are no longer held."""


class TableGone(RowsGone):
    """The warehouse answers, and has no such quarantine table."""


def backend_of(table: TableRef, instead: str | None) -> Backend:
    return resolve_backend(instead or table.backend).for_database(table.catalog)


def existing_table(session: Session, ref: TableRef) -> QuarantineTable:
    table = QuarantineTable(session, TableName(ref.name, ref.schema, ref.catalog))
    if table.relation is None:
        raise TableGone(f"{session.backend.description} has no quarantine table {table.name}.")
    return table


def in_tables(which: Which, states: Collection[HeldState]) -> dict[TableRef, Sql]:
    """For each quarantine table that has some of the rows, the condition on them."""
    if isinstance(which, HeldFilter):
        spared = [row.row_id for row in held.held_by_id(which.except_ids) if row.row_id]
        common = [in_states(states), build.negated(among_values(ROW_ID, spared))]
        common += [broke(which.check)] if which.check else []
        runs = held.runs_by_table(which, states)
        return {ref: build.all_of([among_values(REPORT_ID, ids), *common]) for ref, ids in runs.items()}
    row_ids = defaultdict(set)
    for row in held.held_by_id(which):
        if row.quarantine_table and row.row_id and row.state in states:
            row_ids[row.quarantine_table].add(row.row_id)
    return {ref: build.all_of([among_values(ROW_ID, ids), in_states(states)]) for ref, ids in row_ids.items()}


def of_table(which: Which, table: TableRef | None) -> Which:
    """The chosen rows of one table. With None, those that only the store keeps, such as a frame's or a file's."""
    if not isinstance(which, HeldFilter):
        return [row.quarantine_id for row in held.held_by_id(which) if row.quarantine_table == table]
    return replace(which, table=table_key(table)) if which.table in (None, table_key(table)) else []


def count_chosen(which: Which, states: Collection[HeldState]) -> int:
    if isinstance(which, HeldFilter):
        return held.count_rows(which, states)
    return sum(row.state in states for row in held.held_by_id(which))
