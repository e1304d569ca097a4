"""A connection to PostgreSQL: running statements and reading the catalog."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import psycopg2
from psycopg2 import errors

from dq.backends.base.dbapi_session import DbApiSession
from dq.backends.base.pooled_backend import PooledBackend
from dq.backends.base.session import UTC_NAMES, Session, first_line
from dq.backends.postgres.writer import PostgresWriter
from dq.core.errors import BackendError, ConnectionLost
from dq.core.names import TableName
from dq.sql.columns import Relation

if TYPE_CHECKING:
    from dq.backends.postgres.loader import PostgresLoader

_TABLES = """
    SELECT relname, nspname FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND CASE
        WHEN %(name)s IS NULL THEN nspname !~ '^pg_' AND nspname <> 'information_schema'
        ELSE length(relname) = length(%(name)s::name) AND (%(anywhere)s OR nspname = ANY (current_schemas(false)))
            AND lower(coalesce(%(catalog)s, current_database())) = lower(current_database()) END
    ORDER BY array_position(current_schemas(false), nspname), nspname, relname"""
# NOT NULL is trusted only where it is enforced. It is not if it was added NOT VALID, on a table with children, on a
# foreign table, or on a composite type (whose value IS NULL when all its fields are).
_COLUMNS = """
    WITH RECURSIVE typed AS (
        SELECT attnum, attname, atttypid AS type, atttypmod AS modifier, attcollation,
               attnotnull AND relkind = 'r' AND NOT relhassubclass AND NOT EXISTS (
                   SELECT FROM pg_catalog.pg_constraint WHERE conrelid = c.oid AND contype = 'n' AND NOT convalidated
               ) AS never_null,
               relkind = 'r' AND NOT relhassubclass AND EXISTS (
                   SELECT FROM pg_catalog.pg_constraint
                   WHERE conrelid = c.oid AND contype IN ('p', 'u') AND conkey = ARRAY[attnum] AND NOT condeferrable
               ) AS is_key
        FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_class c ON c.oid = attrelid
        JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
        WHERE nspname = %(schema)s AND relname = %(name)s AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT attnum, attname, typbasetype, typtypmod, attcollation, never_null, is_key
        FROM typed JOIN pg_catalog.pg_type t ON t.oid = type WHERE typtype = 'd')
    SELECT attname, format_type(type, modifier), never_null AND typtype <> 'c', is_key, attcollation IN (
        SELECT oid FROM pg_catalog.pg_collation WHERE NOT collisdeterministic
    ), attname IN (
        SELECT s.attname FROM pg_catalog.pg_stats s
        WHERE schemaname = %(schema)s AND tablename = %(name)s AND n_distinct BETWEEN 1 AND 1000 AND (
            SELECT reltuples FROM pg_catalog.pg_class WHERE oid = format('%%I.%%I', schemaname, tablename)::regclass
        ) > 100 * n_distinct + 10000)
    FROM typed JOIN pg_catalog.pg_type t ON t.oid = type WHERE typtype <> 'd' ORDER BY attnum"""
# The default of 4 suits spinning disks. It makes a full scan look cheaper than looking up one key in a hundred.
_CHEAP_LOOK_UPS = """
    SELECT set_config('random_page_cost', least(current_setting('random_page_cost')::numeric, 1.1)::text, true)"""
_LOCAL_SETTINGS = "SELECT set_config(name, value, true) FROM unnest(%s::text[], %s::text[]) AS s (name, value)"


class PostgresSession(DbApiSession):
    def __init__(
        self, backend: PooledBackend, connection: Any, *, writes: bool, first: PostgresSession | None = None
    ) -> None:
        """`first` is the session whose snapshot and planner settings this one copies."""
        super().__init__(backend, connection, writes=writes)
        self._pooled = backend
        self._snapshot: str | None = first._snapshot if first else None
        self._prefers_indexes: bool = first._prefers_indexes if first else False

    def begin(self) -> None:
        self.connection.autocommit = True
        # Makes the server stop a statement if its client is killed.
        watch = {"client_connection_check_interval": "2s"} if self.connection.server_version >= 140000 else {}
        if self.writes:
            for name, value in {"standard_conforming_strings": "on", **watch}.items():
                self.query("SELECT set_config(%s, %s, false)", (name, value))
            return
        local = {"TimeZone": "UTC", "DateStyle": "ISO", "standard_conforming_strings": "on", **watch}
        # Compiling hundreds of aggregates takes longer than running them.
        local |= {"statement_timeout": str(min(int(self.timeout_s * 1000), 2**31 - 1)), "jit": "off"}
        self.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        if self._snapshot:
            self.query("SET TRANSACTION SNAPSHOT %s", (self._snapshot,))
            # Avoids a deadlock: a publish waits for the first session, this one waits behind the publish, and the first
            # session waits for this one.
            local["lock_timeout"] = "2s"
        else:
            [(self._snapshot,)] = self.query("SELECT pg_export_snapshot()").rows
        self.query(f"{_LOCAL_SETTINGS}; SAVEPOINT dq", (list(local), list(local.values())))
        if self._prefers_indexes:
            self.prefer_indexes()

    def end(self) -> None:
        if self.writes and self.connection.info.transaction_status:
            self.query("ROLLBACK")
        self.query("DISCARD ALL" if self.writes else "ROLLBACK")

    def sibling(self) -> AbstractContextManager[Session] | None:
        return None if self.writes else self._pooled.session(type(self), writes=False, first=self)

    def prefer_indexes(self) -> None:
        if not self.writes:
            self._prefers_indexes = True
            self.query(f"{_CHEAP_LOOK_UPS}; SAVEPOINT dq")

    @contextmanager
    def joining_by_hash(self) -> Iterator[None]:
        self.query("SET enable_nestloop = off")
        yield
        self.query("RESET enable_nestloop")

    def use_utc(self) -> None:
        self._own_zone  # noqa: B018 (read while it still applies)
        self.query("SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET jit = off")

    def own_zone_is_utc(self) -> bool:
        return self._own_zone in UTC_NAMES

    @contextmanager
    def in_own_zone(self) -> Iterator[None]:
        if self.own_zone_is_utc():
            yield
            return
        self.query("SELECT set_config('TimeZone', %s, true)", (self._own_zone,))
        yield
        self.query("SET LOCAL TimeZone = 'UTC'")

    @cached_property
    def _own_zone(self) -> str:
        return str(self.connection.get_parameter_status("TimeZone"))

    @property
    def loader(self) -> PostgresLoader:
        from dq.backends.postgres.loader import PostgresLoader

        return PostgresLoader(self)

    @property
    def writer(self) -> PostgresWriter:
        return PostgresWriter(self)

    def tables(self, like: TableName | None = None) -> list[TableName]:
        name, schema, catalog = (like.name, like.schema, like.catalog) if like else (None, None, None)
        found = self.query(_TABLES, {"name": name, "anywhere": schema is not None, "catalog": catalog})
        return [TableName(*row) for row in found.rows]

    def describe(self, table: TableName) -> Relation:
        rows = self.query(_COLUMNS, {"schema": table.schema, "name": table.name}).rows
        columns = tuple(
            replace(self.dialect.column(name, type, never_null=never_null), few_values=few_values, loose=loose)
            for name, type, never_null, _, loose, few_values in rows
        )
        return Relation(table, columns, tuple(frozenset([name]) for name, _, _, is_key, *_ in rows if is_key))

    def cancel(self) -> None:
        self.connection.cancel()

    def translate_error(self, error: Exception) -> BackendError:
        if isinstance(error, errors.QueryCanceled) and "statement timeout" in str(error) and self.timeout_s:
            return self.timed_out()
        if self.connection.closed or isinstance(error, psycopg2.InterfaceError):
            return ConnectionLost(f"The connection to {self.backend.description} was lost: {first_line(error)}")
        if isinstance(error, errors.UndefinedColumn) and error.diag.message_hint:
            # Usually the name has capital letters and needs quotes.
            return BackendError(f"{first_line(error)}. {error.diag.message_hint}")
        return super().translate_error(error)

    def _recover(self) -> None:
        if not self.writes:
            self._run("ROLLBACK TO SAVEPOINT dq", None, None)
