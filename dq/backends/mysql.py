"""MySQL 8.0.17 and later. A database is the schema."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import duckdb
from sqlglot import exp

from dq.backends.base.dialect import WarehouseDialect, braced_escape
from dq.backends.base.driver_backend import DriverBackend, as_mapping, dotted, is_on, stated
from dq.backends.base.driver_loader import DriverLoader
from dq.backends.base.driver_session import DriverSession
from dq.backends.base.driver_writer import DriverWriter, another, keeps_shape, nullable
from dq.backends.base.session import Rows
from dq.backends.base.writer import BATCH, TARGET, Default, Writer, same_key
from dq.core.errors import BackendError, UsageError
from dq.core.names import TableName
from dq.core.run import in_utc
from dq.files import sql as duck
from dq.sql import build, regex
from dq.sql.build import Sql
from dq.sql.columns import Column, Kind, Relation

_REGEX = regex.Flavour(escape=braced_escape)
# Under these, SQL that dq writes would mean something else.
_MISREADING_MODES = frozenset(
    {"NO_BACKSLASH_ESCAPES", "HIGH_NOT_PRECEDENCE", "PAD_CHAR_TO_FULL_LENGTH", "REAL_AS_FLOAT", "ANSI"}
)
# A value was cut, cast to 0 or NULL, or divided by zero. Other engines stop there; MySQL warns and goes on.
_GUESSES = frozenset({1260, 1264, 1265, 1292, 1300, 1301, 1365, 1366, 1411, 1441, 1525, 3156})
_CLIENT_ERRORS = range(2000, 3000)
_OPAQUE = re.compile(r"bit|geom|(multi)?(point|linestring|polygon)")
_CASCADES = """SELECT TABLE_NAME FROM INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS
    WHERE UNIQUE_CONSTRAINT_SCHEMA = %s AND REFERENCED_TABLE_NAME = %s AND DELETE_RULE IN ('CASCADE', 'SET NULL')"""
_TIES = """SELECT 1 FROM INFORMATION_SCHEMA.TRIGGERS WHERE EVENT_OBJECT_SCHEMA = %s AND EVENT_OBJECT_TABLE = %s
    UNION SELECT 1 FROM INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS
    WHERE (CONSTRAINT_SCHEMA = %s AND TABLE_NAME = %s)
        OR (UNIQUE_CONSTRAINT_SCHEMA = %s AND REFERENCED_TABLE_NAME = %s)"""


class MySQLDialect(WarehouseDialect):
    name = "mysql"
    types: ClassVar[dict[Kind, str]] = {
        "text": "LONGTEXT CHARACTER SET utf8mb4",
        "integer": "BIGINT",
        "float": "DOUBLE",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "time": "TIME(6)",
        "timestamp": "DATETIME(6)",
        # In UTC. MySQL's TIMESTAMP ends in 2038.
        "timestamptz": "DATETIME(6)",
        "binary": "LONGBLOB",
        "json": "JSON",
    }

    def column(self, name: str, type: str, *, never_null: bool = False) -> Column:
        kind: Kind | None = "boolean" if type == "tinyint(1)" else None
        kind = "text" if type.startswith(("enum(", "set(")) else "integer" if type == "year" else kind
        column = super().column(name, type, never_null=never_null)
        return replace(column, kind=kind, scale=0 if kind == "integer" else None) if kind else column

    def mend(self, node: Sql) -> Sql:
        if isinstance(node, exp.Cast) and isinstance(node.this, exp.Null) and node.is_type("text"):
            # A column that is made from it would have no room at all.
            return build.cast(node.this, "CHAR(16777216)")
        if isinstance(node, exp.DataType) and node.parent is None and node.is_type("text"):
            return build.raw_type(self.types["text"])
        return super().mend(node)

    def text(self, column: Column) -> Sql:
        # Bits and geometries are bytes that no character set reads.
        return super().text(replace(column, kind="binary") if _OPAQUE.match(column.type) else column)

    def as_text(self, value: Sql) -> Sql:
        return build.cast(value, "CHAR")

    def hex(self, value: Sql) -> Sql:
        return build.call("HEX", value)

    def exact(self, text: Sql) -> Sql:
        # Unlike utf8mb4_bin, this one tells 'a' from 'a '.
        return exp.Collate(this=self.as_text(text), expression=exp.var("utf8mb4_0900_bin"))

    def matches(self, text: Sql, pattern: str) -> Sql:
        return build.call("REGEXP_LIKE", self.exact(text), build.text(f"(?:{regex.rewritten(pattern, _REGEX)})"))

    def double(self, value: Sql) -> Sql:
        if not isinstance(value, exp.Column):
            return super().double(value)
        # A TEXT column, and blank text of any type, would become 0 without the warning that stops a check.
        text = self.as_text(value)
        is_blank = exp.EQ(this=build.call("TRIM", text), expression=build.text(""))
        is_number = exp.EQ(this=build.call("CHARSET", value), expression=build.text("binary"))
        from_text = super().double(build.when(is_blank, build.text("(blank)"), text))
        return build.when(is_number, super().double(value), from_text)

    def summable(self, column: Column) -> Sql:
        return super().double(column.sql) if column.kind == "float" else column.sql

    def number(self, value: Decimal, like: Column) -> Sql:
        return super().number(value, replace(like, type=re.split(r"[ (]", like.type)[0]))

    def timestamp(self, value: datetime) -> Sql:
        return super().timestamp(in_utc(value).replace(tzinfo=None))


class MySQLLoader(DriverLoader):
    max_parameters = 20_000
    max_rows = 2000

    def fill(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        if not is_on(self.session.backend.extra.get("local_infile")):
            return self.insert(table, source, query, columns)
        render = self.session.dialect.render
        fields = [f"@c{n}" if c.kind == "binary" else render(c.sql) for n, c in enumerate(columns)]
        decoded = [f"{render(c.sql)} = UNHEX(@c{n})" for n, c in enumerate(columns) if c.kind == "binary"]
        with TemporaryDirectory(prefix="dq-load-") as folder, self._in_utc():
            path = str(Path(folder, "rows.csv"))
            [(count,)] = source.execute(
                f"COPY (SELECT {', '.join(map(self._for_csv, columns))} FROM ({query})) TO {duck.literal(path)} "
                "(FORMAT csv, HEADER false, NULLSTR 'NULL', FORCE_QUOTE *)"
            ).fetchall()
            self.session.execute(
                f"LOAD DATA LOCAL INFILE {render(build.text(path))} INTO TABLE {self.quoted(table)} "
                "CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' ENCLOSED BY '\"' ESCAPED BY '' "
                f"({', '.join(fields)}){' SET ' if decoded else ''}{', '.join(decoded)}"
            )
        return int(count)

    def insert(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        with self._in_utc():
            return super().insert(table, source, query, columns)

    def _for_csv(self, column: Column) -> str:
        name = duck.identifier(column.name)
        ways = {"boolean": f"CAST({name} AS INT)", "binary": f"hex({name})", "timestamptz": f"timezone('UTC', {name})"}
        return ways.get(column.kind) or self.sent(column)

    @contextmanager
    def _in_utc(self) -> Iterator[None]:
        """Times are sent without their zone."""
        self.session.execute("SET @dq_zone = @@time_zone, time_zone = '+00:00'")
        yield
        self.session.execute("SET time_zone = @dq_zone")


class MySQLWriter(DriverWriter):
    max_name_bytes = 64

    @contextmanager
    def locked(self, key: str) -> Iterator[None]:
        if self.session.query("SELECT GET_LOCK(%s, -1)", (f"dq_{key}",)).rows != [(1,)]:
            raise BackendError("The wait for another publish of this table was cut short. Try again.")
        try:
            yield
        finally:
            with suppress(BackendError):
                self.session.query("SELECT RELEASE_LOCK(%s)", (f"dq_{key}",))

    def sweep(self, table: TableName, key: str, age: timedelta) -> None:
        [(holder, me)] = self.session.query("SELECT IS_USED_LOCK(%s), CONNECTION_ID()", (f"dq_{key}",)).rows
        if holder in (None, me):
            self.drop(table)

    def require_writable(self, target: Relation, *, replacing: bool) -> None:
        self.refuse_view(target)
        if replacing:
            self.refuse_cascade(target, self.session.query(_CASCADES, (target.name.schema, target.name.name)).rows)

    def defaults(self, target: Relation) -> dict[str, Default]:
        fields = "COLUMN_NAME", "COLUMN_DEFAULT", "EXTRA", "GENERATION_EXPRESSION"
        found = {}
        for name, default, extra, generation in self.session.about("COLUMNS", target.name, *fields):
            if generation or "DEFAULT_GENERATED" in extra:
                # The catalog escapes an expression as if it stood in quotes.
                expression = re.sub(r"\\(.)", r"\1", generation or default)
                found[name] = Default(self.parsed(expression), generated=bool(generation))
            elif default is not None:
                found[name] = Default(build.text(default))
        return found

    def create_as(self, table: TableName, query: Sql | str, parameters: Any = None, *, lasting: bool = False) -> None:
        if isinstance(query, str):
            super().create_as(table, query, parameters)
        else:
            super().create_as(table, nullable(query))
            self.session.execute(f"INSERT INTO {self._named(table)} {self._sql(query)}")

    def retype(self, table: TableName, column: Column, value: Sql) -> None:
        self._alter(table, f"MODIFY COLUMN {self._sql(column.sql)} {column.type}")

    def cast(self, value: Sql, like: Column) -> Sql:
        """CAST knows few of the types that a column can have."""
        name, size = re.match(r"(\w+)(\([\d,]+\))?", like.type).groups("")  # type: ignore[union-attr]
        if like.kind in ("integer", "boolean"):
            return build.cast(value, "UNSIGNED" if "unsigned" in like.type else "SIGNED")
        by_kind = {"text": "CHAR", "binary": "BINARY", "timestamptz": "DATETIME"}
        size = "" if like.kind in ("float", "binary") else size
        return value if like.kind == "other" else build.cast(value, by_kind.get(like.kind, name) + size)

    def replace(self, target: Relation, staging: Relation, columns: Sequence[str], retyped: Collection[str]) -> None:
        if keeps_shape(target, staging, retyped) and self.session.about("TABLES", target.name, "ENGINE") == [
            ("InnoDB",)
        ]:
            super().replace(target, staging, columns, retyped)
            return
        # ALTER TABLE would commit the DELETE, so a copy is filled and changes places with the table in one step.
        if self.session.query(_TIES, 3 * (target.name.schema, target.name.name)).rows:
            raise UsageError(
                f"The batch's columns differ from those of {target.name}, whose triggers or foreign keys would not "
                "outlast the change. Alter the table to match, and run the task again."
            )
        new, old = another(staging.name), another(staging.name)
        try:
            self.session.execute(f"CREATE TABLE {self._named(new)} LIKE {self._named(target.name)}")
            super().replace(replace(target, name=new), staging, columns, retyped)
            moves = (
                f"{self._named(table)} TO {self._named(to)}" for table, to in ((target.name, old), (new, target.name))
            )
            self.session.execute(f"RENAME TABLE {', '.join(moves)}")
        finally:
            self.drop(new)
            self.drop(old)

    def merge(
        self, target: TableName, rows: Sql, keys: Sequence[str], columns: Sequence[str], updated: Sequence[str]
    ) -> None:
        if updated:
            changes = ", ".join(f"{self._names([name], TARGET)} = {self._names([name], BATCH)}" for name in updated)
            tables = f"{self._sql(build.table(target, TARGET))} JOIN {self._sql(build.derived(rows, BATCH))}"
            self.session.execute(f"UPDATE {tables} ON {self._sql(same_key(keys))} SET {changes}")
        Writer.merge(self, target, rows, keys, columns, ())

    def fingerprint(self, columns: Sequence[Column]) -> Sql:
        # Columns of unlike collations cannot be joined as they are.
        texts = [replace(column, kind="other") if column.kind == "text" else column for column in columns]
        return super().fingerprint(texts)

    def hashed(self, text: Sql) -> Sql:
        # MD5 is gone from MySQL 9.6.
        return self.session.dialect.start_of(build.call("SHA2", text, build.number(256)), 32)


class MySQLSession(DriverSession):
    utc_statement = "SET time_zone = '+00:00'"
    limit_statement = "SET max_execution_time = {}"
    system_schemas = frozenset({"information_schema", "performance_schema", "mysql", "sys"})
    type_fields = ("COLUMN_TYPE",)

    def begin(self) -> None:
        [(modes,)] = self.query("SELECT @@sql_mode").rows
        kept = {*filter(None, modes.split(",")), "STRICT_ALL_TABLES", "ERROR_FOR_DIVISION_BY_ZERO"} - _MISREADING_MODES
        self.execute("SET sql_mode = %s", (",".join(kept),))
        if not self.writes:
            self.use_utc()
            self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            self.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")

    @property
    def loader(self) -> MySQLLoader:
        return MySQLLoader(self)

    @property
    def writer(self) -> MySQLWriter:
        return MySQLWriter(self)

    def fetch(self, sql: str, parameters: Any, max_rows: int | None) -> Rows:
        rows = super().fetch(sql, parameters, max_rows)
        is_load = sql.startswith("LOAD DATA LOCAL")
        if self.cursor.warning_count and (rows.names or is_load):
            for level, code, message in self.connection.show_warnings():
                # A load from the client skips or bends the rows that it cannot take, even in strict mode.
                if code in _GUESSES or (is_load and level != "Note"):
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


class MySQLBackend(DriverBackend):
    kind = "mysql"
    dialect = MySQLDialect()
    driver_name = "pymysql"
    hook_name = "airflow.providers.mysql.hooks.mysql:MySqlHook"
    default_port = 3306
    session_class = MySQLSession

    def connect(self, *, writes: bool) -> Any:
        login, password = self.login, self.login.password
        # The hook's own driver has to be compiled, so it is asked only for what it alone can make.
        if is_on(self.extra.get("iam")) and (hook := self.hook()):
            password, _ = hook.get_iam_token(hook.get_connection(login.conn_id))
        else:
            self.refuse_without_hook("mysql", "iam")
        return self.driver.connect(
            **stated(host=login.host, port=login.port, user=login.login, password=password, database=login.schema),
            **stated(unix_socket=self.extra.get("unix_socket")),
            **self._tls(),
            charset="utf8mb4",
            autocommit=True,
            connect_timeout=int(self.extra.get("connect_timeout", 30)),
            local_infile=writes and is_on(self.extra.get("local_infile")),
        )

    def lineage_name(self, table: TableName) -> tuple[str, str]:
        return f"mysql://{self.server}", dotted(table.schema or self.login.schema, table.name)

    def _tls(self) -> dict[str, Any]:
        files = as_mapping(self.extra.get("ssl")) | stated(
            **{k: self.extra.get(f"ssl_{k}") for k in ("ca", "cert", "key")}
        )
        mode = str(self.extra.get("ssl_mode", "VERIFY_CA" if "ca" in files else "REQUIRED" if files else "")).upper()
        if mode in ("", "PREFERRED", "DISABLED"):
            return {"ssl_disabled": mode == "DISABLED"}
        return {"ssl": files | {"verify_mode": mode != "REQUIRED", "check_hostname": mode == "VERIFY_IDENTITY"}}
