"""Running a task's SQL under its contracts, in the safest form that keeps its meaning."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from dq.airflow.attempt import attempt_of
from dq.airflow.contracts.running import check_now
from dq.airflow.guards.targets import Target
from dq.airflow.publish import id_of_call
from dq.airflow.writing import write_table
from dq.backends.base.backend import Backend
from dq.backends.base.session import Login, Session
from dq.core.errors import BackendError, CheckError, ContractViolation, UsageError
from dq.core.names import TableName
from dq.core.table import as_table
from dq.service.check_before_commit import TableCheck, check_before_commit
from dq.sql import build
from dq.writes.existing_sql.changes import changes_schema, may_change_catalog
from dq.writes.existing_sql.parameters import SqlCall
from dq.writes.existing_sql.plain_write import PlainWrite
from dq.writes.existing_sql.script import Script
from dq.writes.existing_sql.staged_write import StagedWrite
from dq.writes.existing_sql.transaction import obstacle_to_transaction, without_wrapping
from dq.writes.existing_sql.unstageable import Unstageable

if TYPE_CHECKING:
    from dq.airflow.compat import Context

log = logging.getLogger("airflow.task.dq")


class SqlRunner(ABC):
    """How a task runs its SQL. In every form it is the task that does so, with its own driver and parameters."""

    conn_id: str
    """By which dq's own sessions reach the database. It is right once `session` has been opened."""
    shares_connection = True
    """Whether `session` is on the connection that runs the SQL. It too is right once that has been opened."""
    session_differs: str | None = None
    """What may set the SQL's session apart from dq's in ways that dq cannot see."""
    changes_catalog = False
    """Whether that includes the catalog in which a table is looked for."""
    reads_row_counts = False
    """Whether the task's result may be made from the number of rows that a statement affected."""

    @abstractmethod
    def session(self) -> AbstractContextManager[Session]: ...

    @abstractmethod
    def run(self, calls: Sequence[SqlCall]) -> Any:
        """The task's result. Within a transaction of `session` it commits nothing, or raises `RanElsewhere`."""


class RanElsewhere(Exception):
    """The SQL has run, but not on the connection that it was given."""

    def __init__(self, result: Any) -> None:
        self.result = result


def run_guarded(runner: SqlRunner, script: Script, targets: Sequence[Target], context: Context) -> Any:
    try:
        return _staged(runner, script, targets, context)
    except Unstageable as reason:
        not_staged, fix = f"The SQL was not staged, because {reason}.", reason.fix
    log.info("%s", f"{not_staged} {fix}".strip())
    no_holding = f"{not_staged} So no rows can be held. {fix}".strip()

    with runner.session() as session:
        if not (obstacle := _obstacle_to_transaction(runner, session, script, targets)):
            try:
                return _in_transaction(runner, session, script, targets, context, no_holding)
            except RanElsewhere as ran:
                log.warning("The hook did not use dq's transaction, so the table is checked afterwards.")
                finished = [ran.result]
            except Exception as error:
                if isinstance(error, ContractViolation | CheckError) or not session.needs_no_transaction(error):
                    raise
                obstacle = "the engine refused to run it in a transaction"
    if obstacle:
        log.warning("The table is checked after the SQL has committed, because %s.", obstacle)
        _require_same_place(runner, script, targets)
        finished = [runner.run(script.edited([]))]
    check_afterwards(runner, script, targets)
    return finished[0]


def check_afterwards(runner: SqlRunner, script: Script, targets: Sequence[Target]) -> None:
    _require_same_place(runner, script, targets)
    with runner.session() as session:
        tables = [table for target in targets for table in _tables_of(target, session, runner.conn_id)]
    for target, table in tables:
        guard = replace(target.guard, options=replace(target.guard.options, backend=runner.conn_id))
        check_now(table, guard, committed=True)


def _tables_of(target: Target, session: Session, conn_id: str) -> list[tuple[Target, Any]]:
    """dq's own sessions may look a dataset's name up in another schema, so each is found on the SQL's."""
    each = [replace(target, table=name) for name in target.names] if target.table is None else [target]
    return [(one, one.located(session, conn_id)) for one in each]


def _staged(runner: SqlRunner, script: Script, targets: Sequence[Target], context: Context) -> Any:
    plain = PlainWrite.of(script, [TableName(target.table.name) for target in targets if target.table])
    if len(targets) > 1:
        raise Unstageable("a table is published under one contract, and it has several")
    if runner.reads_row_counts and plain.counts_other_rows:
        raise Unstageable("its handler may read how many rows it affected")
    [target] = targets
    with runner.session() as session:
        backend, login, count_column = session.backend, session.login(), session.count_column
        if runner.session_differs:
            raise Unstageable(f"{runner.session_differs} may change its session")
    try:
        if login != _own_login(backend):
            raise Unstageable("its connection has another database, role or time zone than dq's")
        with runner.session() as session:
            staged = StagedWrite(session, plain)
            table = target.located(session, runner.conn_id)
            if not (table and TableName(table.name, table.metadata.schema).could_be(staged.destination)):
                raise Unstageable(f"it writes {staged.destination}, which is not the contract's table")
            stage = staged.open_stage(session)
    except BackendError as error:
        raise Unstageable(f"dq could not make a staging table ({error})") from None

    log.info("The SQL writes to %s, whose rows are then checked and published to %s.", stage.name, staged.destination)
    try:
        result = runner.run(plain.sent_to(backend.dialect.render(build.table(stage.name)), count_column))
        with backend.writing() as session:
            staged.require_same_outcome(session, stage)
        write = staged.write(runner.conn_id)
        write_table(write, target.guard, stage.fill, context, id_of_call(write, context))
    finally:
        stage.drop(backend)
    return result


def _own_login(backend: Backend) -> Login | None:
    with backend.writing() as session:
        return session.login()


def _obstacle_to_transaction(
    runner: SqlRunner, session: Session, script: Script, targets: Sequence[Target]
) -> str | None:
    if not runner.shares_connection:
        return f"dq cannot check on an operator's own connection to {session.backend.kind}"
    others = [other for target in targets for other in (target.guard.options.tables or {}).values()]
    if not all(isinstance(other, str) or as_table(other) for other in others):
        return "`tables` has a frame or a file"
    return obstacle_to_transaction(session, script)


def _in_transaction(
    runner: SqlRunner, session: Session, script: Script, targets: Sequence[Target], context: Context, no_holding: str
) -> Any:
    if changes_schema(script, after_a_write=True):
        _require_full_names(targets, "The SQL changes its schema as it goes", may_change_catalog(script))
    attempt = attempt_of(context["task"])
    checks = [
        TableCheck(
            partial(target.located, conn_id=runner.conn_id),
            target.contract,
            target.guard.options,
            attempt.run_context(context),
            [no_holding] if target.guard.options.on_fail == "quarantine" else [],
        )
        for target in targets
    ]
    result, reports = check_before_commit(session, partial(runner.run, without_wrapping(session, script)), checks)
    for report in reports:
        attempt.keep(report)
    return result


def _require_same_place(runner: SqlRunner, script: Script, targets: Sequence[Target]) -> None:
    """A check on another connection than the SQL's must not find another table of the same name."""
    if changes_schema(script):
        _require_full_names(targets, "The SQL changes its schema", may_change_catalog(script))
    with runner.session() as session:
        backend, login = session.backend, session.login()
    if runner.session_differs and not runner.shares_connection:
        _require_full_names(targets, f"{runner.session_differs} may change the SQL's schema", runner.changes_catalog)
    if login and (own := _own_login(backend)) and own.database != login.database:
        raise UsageError(
            f"The SQL runs in another database than {backend.description}, so its table cannot be checked there. "
            "Pass dq.contract the backend that has the table."
        )


def _require_full_names(targets: Sequence[Target], cause: str, with_catalog: bool) -> None:
    for target in targets:
        if unclear := [name for name in target.names if not (name.catalog if with_catalog else name.schema)]:
            table = f"dq.Table({unclear[0].name!r}, metadata=dq.Metadata(schema, database))"
            raise UsageError(
                f"{cause}, so dq cannot tell which {unclear[0]} it writes. Write the table's full name in the SQL, or "
                f"tell dq.contract where it is: tables={{{target.contract.datasets[0].name!r}: {table}}}."
            )
