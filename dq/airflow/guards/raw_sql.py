"""`run_raw_sql` on tables that are bound to contracts."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from dq.airflow.contracts.bound_contract import guard_of
from dq.airflow.contracts.failures import under_guards
from dq.airflow.guards.forms import SqlRunner, run_guarded
from dq.airflow.guards.targets import Target
from dq.airflow.tasks.sql import statements
from dq.backends.base.session import Rows, Session
from dq.core.names import TableName
from dq.core.table import Table
from dq.writes.existing_sql.changes import may_break
from dq.writes.existing_sql.parameters import SqlCall
from dq.writes.existing_sql.script import Script

if TYPE_CHECKING:
    from dq.airflow.compat import Context


class _SessionRunner(SqlRunner):
    def __init__(self, session: Session, conn_id: str, max_rows: int | None) -> None:
        self._session = session
        self._max_rows = max_rows
        self.conn_id = conn_id

    def session(self) -> AbstractContextManager[Session]:
        return nullcontext(self._session)

    def run(self, calls: Sequence[SqlCall]) -> Rows:
        with self._session.in_own_zone():
            return statements.run_all(self._session, [(call.sql, call.parameters) for call in calls], self._max_rows)


def run_on_bound_tables(
    template: statements.Script, conn_id: str | None, max_rows: int | None, context: Context
) -> tuple[Rows, list[Table]]:
    """The last statement's rows, and the bound tables that the SQL wrote. Those that it only reads are not checked."""
    with statements.opened(template, conn_id) as (session, bound):
        calls = [SqlCall(*statement) for statement in bound]
        runner = _SessionRunner(session, conn_id or session.backend.name, max_rows)
        runner.session_differs = "its query_modifier" if template.before else None
        script = Script(calls, session.backend)
        written = {
            table: guard.rendered(context)
            for table in template.read
            if (guard := guard_of(table)) and may_break(script, session, TableName(table.name, table.metadata.schema))
        }
        if not written:
            return runner.run(calls), []
        with under_guards(written.values(), context, next(iter(written)) if len(written) == 1 else None):
            targets = [Target.of(guard, table) for table, guard in written.items()]
            return run_guarded(runner, script, targets, context), list(written)
