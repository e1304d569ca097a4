"""A connection to MySQL: running statements and reading the catalog."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING, Any

from dq.backends.base.declarations import FOREIGN_KEY, PRIMARY_KEY, UNIQUE, DeclaredKey, keys_from
from dq.backends.base.driver_session import DriverSession
from dq.backends.base.session import Rows
from dq.backends.mysql.writer import MySQLWriter
from dq.core.errors import BackendError
from dq.core.names import TableName

if TYPE_CHECKING:
    from dq.backends.mysql.loader import MySQLLoader

# SQL modes that would change the meaning of dq's SQL.
_UNSAFE_MODES = frozenset(
    {"NO_BACKSLASH_ESCAPES", "HIGH_NOT_PRECEDENCE", "PAD_CHAR_TO_FULL_LENGTH", "REAL_AS_FLOAT", "ANSI"}
)
# Warnings that a value was truncated, cast to 0 or NULL, or divided by zero. Other engines raise an error for these.
_SILENT_ERRORS = frozenset({1260, 1264, 1265, 1292, 1300, 1301, 1365, 1366, 1411, 1441, 1525, 3156})
_CLIENT_ERRORS = range(2000, 3000)


class MySQLSession(DriverSession):
    zone_statement = "SET time_zone = {}"
    zone_query = "SELECT IF(@@time_zone = 'SYSTEM' AND @@system_time_zone = 'UTC', '+00:00', @@time_zone)"
    utc_name = "+00:00"
    limit_statement = "SET max_execution_time = {}"
    system_schemas = frozenset({"information_schema", "performance_schema", "mysql", "sys"})
    type_fields = ("COLUMN_TYPE",)
    comment_fields = ("TABLE_COMMENT", "COLUMN_COMMENT")

    def begin(self) -> None:
        [(modes,)] = self.query("SELECT @@sql_mode").rows
        kept = {*filter(None, modes.split(",")), "STRICT_ALL_TABLES", "ERROR_FOR_DIVISION_BY_ZERO"} - _UNSAFE_MODES
        self.execute("SET sql_mode = %s", (",".join(kept),))
        if not self.writes:
            self.use_utc()
            self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            self.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")

    @property
    def loader(self) -> MySQLLoader:
        from dq.backends.mysql.loader import MySQLLoader

        return MySQLLoader(self)

    @property
    def writer(self) -> MySQLWriter:
        return MySQLWriter(self)

    def declared_keys(self, table: TableName) -> list[DeclaredKey]:
        """Every primary key is named PRIMARY, so the standard views cannot tell which one is referred to."""
        parent = ("REFERENCED_TABLE_SCHEMA", "REFERENCED_TABLE_NAME", "REFERENCED_COLUMN_NAME")
        rows = self.catalog_rows(
            "KEY_COLUMN_USAGE", table, "CONSTRAINT_NAME", "ORDINAL_POSITION", "COLUMN_NAME", *parent
        )
        return keys_from(
            (name, FOREIGN_KEY if theirs[0] else PRIMARY_KEY if name == "PRIMARY" else UNIQUE, column, *theirs)
            for name, _, column, *theirs in sorted(rows, key=lambda row: row[:2])
        )

    def fetch(self, sql: str, parameters: Any, max_rows: int | None) -> Rows:
        rows = super().fetch(sql, parameters, max_rows)
        is_load = sql.startswith("LOAD DATA LOCAL")
        if self.cursor.warning_count and (rows.names or is_load):
            for level, code, message in self.connection.show_warnings():
                # LOAD DATA LOCAL skips or alters invalid rows with only a warning, even in strict mode.
                if code in _SILENT_ERRORS or (is_load and level != "Note"):
                    raise BackendError(f"{message[:1000]}.")
        return rows

    def interrupt(self) -> None:
        with closing(self.backend.connect(writes=False)) as other:
            other.query(f"KILL QUERY {int(self.connection.thread_id())}")

    @staticmethod
    def message(error: Exception) -> str:
        return str(error.args[-1] if error.args and isinstance(error.args[0], int) else error)

    def is_lost(self, error: Exception) -> bool:
        return (bool(error.args) and error.args[0] in _CLIENT_ERRORS) or super().is_lost(error)
