"""Statements that run inside a transaction, among them the few that differ between SQLite and PostgreSQL."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.run import now
from dq.store import tables
from dq.store.engines import schema_of

T = TypeVar("T")

# Under the 999 parameters that older SQLite allows in a statement.
_MAX_IN_LIST = 900
_LOCK_CLASS = 0x6471  # "dq"


def revision_of(connection: Connection) -> str | None:
    schema = schema_of(connection)
    if not sa.inspect(connection).has_table(tables.VERSION_TABLE, schema):
        return None
    version = sa.table(tables.VERSION_TABLE, sa.column("version_num"), schema=schema)
    return connection.execute(sa.select(version)).scalar()


def lock(connection: Connection, name: str) -> None:
    """Waits for other writers that took the lock of this name, and keeps it until the transaction ends."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK_CLASS, zlib.crc32(ascii(name).encode()) >> 1)))


def insert_if_absent(connection: Connection, table: sa.Table, values: Mapping[str, Any]) -> bool:
    """Whether the row was new."""
    return connection.execute(_insert(connection, table).values(**values).on_conflict_do_nothing()).rowcount == 1


def upsert(connection: Connection, table: sa.Table, values: Mapping[str, Any]) -> None:
    insert = _insert(connection, table).values(**values)
    connection.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=dict(values)))


def _insert(connection: Connection, table: sa.Table) -> Any:
    return import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)


def insert_one(connection: Connection, table: sa.Table, values: Mapping[str, Any]) -> int:
    """The new row's number."""
    key: Any = connection.execute(table.insert(), dict(values)).inserted_primary_key
    return int(key[0])


def insert_many(connection: Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        connection.execute(table.insert(), rows)


def in_parts(values: Sequence[T]) -> Iterator[Sequence[T]]:
    """The values in lists short enough for `IN`."""
    return (values[start : start + _MAX_IN_LIST] for start in range(0, len(values), _MAX_IN_LIST))


def equal_to(*pairs: tuple[sa.ColumnElement[Any], object]) -> list[sa.ColumnElement[bool]]:
    """A condition for each filter that was given."""
    return [column == value for column, value in pairs if value is not None]


def read_fact(connection: Connection, name: str) -> Any:
    return connection.execute(sa.select(tables.facts.c.value).where(tables.facts.c.name == name)).scalar()


def write_fact(connection: Connection, name: str, value: Any) -> None:
    upsert(connection, tables.facts, {"name": name, "value": value})


def add_audit_entry(connection: Connection, actor: str, action: str, subject: str, details: dict[str, Any]) -> None:
    """Call it in the transaction that makes the change, so that both are kept or neither is."""
    entry = {"at": now(), "actor": actor, "action": action, "subject": subject, "details": details}
    insert_one(connection, tables.audit, entry)
