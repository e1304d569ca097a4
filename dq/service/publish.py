"""Write, audit, publish: the way by which every task of dq's writes a table."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dq.backends.base.backend import Backend
from dq.backends.base.session import Session
from dq.core import options as known_options
from dq.core import settings
from dq.core.check_options import CheckOptions
from dq.core.errors import UsageError, suggest
from dq.core.names import TableName
from dq.core.report import Report
from dq.core.run import RunContext
from dq.core.table import Table
from dq.service.auditing import publish_audited
from dq.service.policy import conclude
from dq.service.tables import find_table, located, require_table
from dq.service.targets import Target, contract_for
from dq.sql import build
from dq.writes.commit import Landing
from dq.writes.commit import Write as Write
from dq.writes.ledger import write_id
from dq.writes.stage import Stage as Stage
from dq.writes.stage import staged

log = logging.getLogger(__name__)

Fill = Callable[[Stage], object]

_OUTSIDE_AIRFLOW = RunContext()


@dataclass(frozen=True)
class Published:
    table: Table
    """With its backend and schema filled in."""
    report: Report | None
    rows: int
    """How many of the batch's rows are in the table."""


def publish(
    backend: Backend,
    write: Write,
    fill: Fill,
    *,
    contract: Any = None,
    options: CheckOptions | None = None,
    run: RunContext = _OUTSIDE_AIRFLOW,
) -> Published:
    """Have `fill` create a staging table, check it if there is a contract, and publish it in one transaction.

    The report is recorded. Raises `ContractViolation` or `CheckError` as the policy says, with the target as it was.
    """
    options = options or CheckOptions()
    target = None if contract is None else _target(backend, write.table, contract, options)
    backend = target.backend if target else backend
    with backend.writing() as session, staged(session, _destination(session, write), audited=bool(target)) as stage:
        if stage.target:
            stage.writer.require_writable(stage.target, replacing=write.mode == "replace")
        fill(stage)
        landing, report = Landing(stage, write, write_id(run)), None
        if target:
            report = publish_audited(stage, landing, target.located(session, target.job(run)))
        else:
            landing.recall("", None)
            landing.prepare()
            with stage.writer.atomically():
                landing.land()
    table = located(write.table, session, stage.destination)
    if report:
        report = conclude(report, table, options, run).report
    log.info("Published %s rows to %s in %s", f"{landing.rows:,}", stage.destination, backend.description)
    return Published(table, report, landing.rows)


def rows_of(source: Table, columns: Sequence[str] | Mapping[str, str] | None = None) -> Fill:
    """Fills the stage from a table: with all its columns, those listed, or each under the target's name for it."""

    def fill(stage: Stage) -> None:
        table = require_table(stage.session, source)
        names = [column.name for column in table.columns]
        renamed = columns if columns and isinstance(columns, Mapping) else {name: name for name in columns or names}
        values = []
        for name, new_name in renamed.items():
            if not (column := table.find(name)):
                raise UsageError(f"{table.name} has no column {name!r}. {suggest(name, names)}")
            values.append(build.named(column.sql, new_name))
        stage.create_as(build.select(values, build.table(table.name)))

    return fill


def _target(backend: Backend, table: Table, contract: Any, options: CheckOptions) -> Target:
    """The batch is checked where it is staged, whichever backend the options name."""
    if options.tables:
        return Target.of(table.name, contract, replace(options, backend=table.conn_id or backend.name))
    return Target(table.name, contract_for(table, contract), options, backend)


def _destination(session: Session, write: Write) -> TableName:
    table, writer = write.table, session.writer
    if len(table.name.encode()) > writer.max_name_bytes:
        raise UsageError(f"The table name {table.name!r} is over {writer.max_name_bytes} bytes long. Shorten it.")
    if write.mode != "replace" and (existing := find_table(session, table)):
        return existing.name
    schema, catalog = table.metadata.schema or session.backend.default_schema(), table.metadata.database
    assumed = write.assume_schema_exists
    if not schema:
        schema = writer.own_schema()
    elif not (settings.get(known_options.ASSUME_SCHEMA_EXISTS) if assumed is None else assumed):
        schema = writer.ensure_schema(schema, catalog)
    return TableName(session.dialect.stored_name(table.name), schema, catalog)
