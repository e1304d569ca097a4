"""Amazon Redshift, through PostgreSQL's driver."""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from typing import Any, ClassVar

import duckdb
from sqlglot import exp

from dq.backends.base.dialect import BlankPaddingDialect, braced_escape
from dq.backends.base.driver_backend import DriverBackend, dotted, is_on, stated
from dq.backends.base.driver_loader import DriverLoader
from dq.backends.base.driver_session import DriverSession, sized
from dq.backends.base.driver_writer import DriverWriter
from dq.backends.base.writer import Default, Writer
from dq.core import options, secrets
from dq.core.errors import BackendError
from dq.core.file import File
from dq.core.names import TableName
from dq.files import sql as duck
from dq.files import storage
from dq.sql import build, regex
from dq.sql.build import Sql
from dq.sql.columns import NESTED, Column, Kind, Relation

_REGEX = regex.Flavour(escape=braced_escape)
_LIBPQ_EXTRAS = ("sslmode", "sslrootcert", "connect_timeout", "application_name", "keepalives_idle")


class RedshiftDialect(BlankPaddingDialect):
    name = "redshift"
    types: ClassVar[dict[Kind, str]] = {
        "text": "VARCHAR(65535)",
        "integer": "BIGINT",
        "float": "DOUBLE PRECISION",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "time": "TIME",
        "timestamp": "TIMESTAMP",
        "timestamptz": "TIMESTAMPTZ",
        "binary": "VARBYTE(1024000)",
        "json": "SUPER",
    }

    def stored_name(self, name: str) -> str:
        # Even in quotes, though only its ASCII letters.
        return name.encode().lower().decode()

    def mend(self, node: Sql) -> Sql:
        if isinstance(node, exp.NullSafeNEQ):
            # IS DISTINCT FROM is among what Redshift does not support.
            one, other = (exp.Paren(this=side) for side in (node.this, node.expression))
            both_null = build.all_of([build.is_null(one.copy()), build.is_null(other.copy())])
            same = build.any_of([exp.EQ(this=one, expression=other), both_null])
            return exp.Paren(this=build.is_null(build.when(same, build.number(1))))
        if isinstance(node, exp.Is) and isinstance(node.this, exp.DPipe):
            # As in PostgreSQL 8, IS may bind more tightly than ||.
            node.set("this", exp.Paren(this=node.this))
        # sqlglot leaves out the brackets, which Redshift's reference has.
        return build.call("CURRENT_SCHEMA") if isinstance(node, exp.CurrentSchema) else super().mend(node)

    def text(self, column: Column) -> Sql:
        # These cannot be cast.
        return build.call("ST_AsEWKT", column.sql) if column.type in ("geometry", "geography") else super().text(column)

    def by_code_point(self, text: Sql) -> Sql:
        return build.call("COLLATE", text, build.text("case_sensitive"))

    def json_text(self, column: Column) -> Sql:
        return build.call("JSON_SERIALIZE", column.sql)

    def hex(self, value: Sql) -> Sql:
        return build.call("TO_HEX", value)

    def matches(self, text: Sql, pattern: str) -> Sql:
        # Only in its PCRE dialect do the anchors hold for the whole value.
        how = build.number(1), build.number(1), build.number(0), build.text("cp")
        place = build.call("REGEXP_INSTR", self.by_code_point(text), build.text(regex.rewritten(pattern, _REGEX)), *how)
        # A search that starts past the last character finds nothing, and in '' every search does.
        is_empty = exp.EQ(this=build.call("OCTET_LENGTH", text), expression=build.number(0))
        in_empty = build.number(1 if regex.compiled(pattern).search("") else 0)
        return exp.GT(this=build.when(is_empty, in_empty, place), expression=build.number(0))

    def is_nan(self, value: Sql) -> Sql:
        return exp.EQ(this=self.as_text(value), expression=build.text("NaN"))


class RedshiftLoader(DriverLoader):
    # A statement may have 16 MB, and a character four bytes.
    max_characters = 2_000_000
    max_rows = 5000
    # The driver spells them into the text.
    max_parameters = 500_000

    def fill(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        extra, render = self.session.backend.extra, self.session.dialect.render
        # COPY would store JSON text as one string, and takes neither bytes nor times of day from Parquet as they are.
        if "staging_url" not in extra or any(column.kind in NESTED | {"binary", "time"} for column in columns):
            return self.insert(table, source, query, columns)
        # It fills all columns in the table's order, and converts nothing.
        own = self.session.describe(table).columns
        named = {column.name: column for column in columns}
        if {c.name: (c.kind, c.scale) for c in own} != {c.name: (c.kind, c.scale) for c in columns}:
            return self.insert(table, source, query, columns)
        columns = [named[column.name] for column in own]
        folder = f"{extra['staging_url'].rstrip('/')}/dq-{uuid.uuid4().hex}/"
        role = render(build.text(extra["iam_role"])) if "iam_role" in extra else "default"
        with self.as_parquet(source, query, columns) as (files, count), ExitStack() as staged:
            for file in files:
                copy = File(folder + file.name, extra.get("aws_conn_id"))
                staged.callback(storage.remove, copy)
                storage.put(file, copy)
            if files:
                into = self.quoted(table)
                self.session.execute(f"COPY {into} FROM {render(build.text(folder))} IAM_ROLE {role} FORMAT AS PARQUET")
        return count

    def sent(self, column: Column) -> str:
        return f"hex({duck.identifier(column.name)})" if column.kind == "binary" else super().sent(column)

    def received(self, placeholder: str, column: Column) -> str:
        if column.kind in NESTED:
            return f"JSON_PARSE({placeholder})"
        return f"FROM_HEX({placeholder})" if column.kind == "binary" else placeholder


class RedshiftWriter(DriverWriter):
    """All of it is done in one transaction, changes of shape too."""

    merge = Writer.merge
    rename = Writer.rename

    def defaults(self, target: Relation) -> dict[str, Default]:
        # An IDENTITY column's default cannot be selected.
        return {name: d for name, d in super().defaults(target).items() if "identity" not in d.value.name.lower()}

    def retype(self, table: TableName, column: Column, value: Sql) -> None:
        """ALTER COLUMN can only widen a VARCHAR, and not within a transaction."""
        with nullcontext() if self.session.connection.info.transaction_status else self.atomically():
            self.retype_by_copying(table, column, value)


class RedshiftSession(DriverSession):
    backend: RedshiftBackend
    utc_statement = "SET timezone TO 'UTC'"
    limit_statement = "SET statement_timeout TO {}"
    system_schemas = frozenset({"information_schema", "pg_catalog", "pg_internal", "pg_automv"})
    type_fields = ("DATA_TYPE", "CHARACTER_MAXIMUM_LENGTH", "NUMERIC_PRECISION", "NUMERIC_SCALE")

    def begin(self) -> None:
        self.connection.autocommit = True
        if not self.writes:
            self.use_utc()
            self.execute("BEGIN READ ONLY")

    @property
    def loader(self) -> RedshiftLoader:
        return RedshiftLoader(self)

    @property
    def writer(self) -> RedshiftWriter:
        return RedshiftWriter(self)

    def schemas(self, catalog: str | None) -> list[str]:
        # INFORMATION_SCHEMA lists only those that the user owns.
        return [name for (name,) in self.query("SELECT nspname FROM pg_catalog.pg_namespace").rows]

    def view(self, name: str, catalog: str | None) -> Sql:
        """Unlike INFORMATION_SCHEMA these list late-binding views and external tables too."""
        if catalog not in (None, self.backend.database):
            raise BackendError(f"{self.backend.description} cannot look into the database {catalog}. Connect to it.")
        return exp.table_(f"SVV_{name}")

    def described(self, name: str, type: str, *details: Any) -> Column:
        return self.dialect.column(name, sized(type, *details))

    def interrupt(self) -> None:
        self.connection.cancel()

    def is_lost(self, error: Exception) -> bool:
        return bool(self.connection.closed) or super().is_lost(error)

    def _recover(self) -> None:
        # There are no savepoints, so the rest is read on a new snapshot.
        if not self.writes:
            self.fetch("ROLLBACK; BEGIN READ ONLY", None, None)


class RedshiftBackend(DriverBackend):
    kind = "redshift"
    dialect = RedshiftDialect()
    default_schema_option = options.REDSHIFT_DEFAULT_SCHEMA
    driver_name = "psycopg2"
    hook_name = "airflow.providers.amazon.aws.hooks.redshift_sql:RedshiftSQLHook"
    default_port = 5439
    session_class = RedshiftSession

    @property
    def database(self) -> str | None:
        return self.login.schema or self.extra.get("database")

    def connect(self, *, writes: bool) -> Any:
        user, password = self.login.login, self.login.password
        if is_on(self.extra.get("iam")) and (hook := self.hook(**stated(aws_conn_id=self.extra.get("aws_conn_id")))):
            user, password, _ = hook.get_iam_token(hook.get_connection(self.login.conn_id))
            secrets.remember(password)
        else:
            self.refuse_without_hook("amazon", "iam")
        usual = {"sslmode": "require" if is_on(self.extra.get("ssl", True)) else "disable", "connect_timeout": 30}
        return self.driver.connect(
            **stated(host=self.login.host, user=user, password=password, dbname=self.database),
            **usual | {name: self.extra[name] for name in _LIBPQ_EXTRAS if name in self.extra},
            port=self.login.port or self.default_port,
        )

    def lineage_name(self, table: TableName) -> tuple[str, str]:
        host, _, port = self.server.rpartition(":")
        labels = host.split(".")
        cluster = f"{labels[0]}.{labels[2]}" if labels[4:5] == ["amazonaws"] else host
        return f"redshift://{cluster}:{port}", dotted(
            table.catalog or self.database, table.schema or "public", table.name
        )
