"""The query that a result offers for its bad rows. It is run later and elsewhere, so it says what it depends on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from dq.backends.base.session import Session
from dq.core.names import TableName
from dq.core.report import Result
from dq.core.table import TEMP_PREFIX
from dq.sql.build import Sql
from dq.sql.columns import MOMENTS, Relation

NOT_A_TABLE = "The check read a frame or a file, which no query can reach once the run is over."


def with_sql(result: Result, query: Sql, session: Session, note: str | None = None) -> Result:
    """`note` says when the query gives other rows than the check saw. By default, once its table has changed."""
    tables = list(tables_in(query))
    if any(map(session.backend.is_attached, tables)):
        return without_sql(result, NOT_A_TABLE)
    if temporary := next((table for table in tables if table.name.startswith(TEMP_PREFIX)), None):
        note = note or f"It reads the temporary table {temporary.name}, which dq.cleanup drops."
    note = note or "It reads the table as it is now. Once that has changed, it may find other rows than this run did."
    return replace(result, sql=session.dialect.render(query), sql_note=note)


def without_sql(result: Result, why: str) -> Result:
    return replace(result, sql=None, sql_setup=None, sql_note=why)


def tables_in(query: Sql) -> Iterator[TableName]:
    return (TableName(table.name, table.db or None, table.catalog or None) for table in query.find_all(exp.Table))


def may_depend_on_zone(query: Sql, table: Relation) -> bool:
    """For a query that dq built. One that a user had a hand in may do anything."""
    aliases = {alias.alias for alias in query.find_all(exp.Alias) if not table.find(alias.alias)}
    columns = (table.find(column.name) for column in query.find_all(exp.Column) if column.name not in aliases)
    reads_time = any(column is None or column.kind in MOMENTS for column in columns)
    return reads_time or any(kind.is_type(*exp.DataType.TEMPORAL_TYPES) for kind in query.find_all(exp.DataType))
