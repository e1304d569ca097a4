"""SQL Server 2017 and later, and Azure SQL."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, ClassVar
from uuid import UUID

import sqlglot
from sqlglot import TokenType, exp

from dq.backends.base.dialect import BlankPaddingDialect
from dq.backends.base.driver_backend import DriverBackend, dotted, is_on, stated
from dq.backends.base.driver_loader import SpellingLoader
from dq.backends.base.driver_session import DriverSession, sized
from dq.backends.base.driver_writer import DriverWriter, another, nullable, rows_of
from dq.backends.base.session import Rows
from dq.backends.base.writer import ColumnSpec
from dq.core import options
from dq.core.errors import BackendError, UsageError
from dq.core.names import TableName, matching
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column, Kind, Relation

_KINDS: dict[str, Kind] = {"bit": "boolean", "timestamp": "binary", "rowversion": "binary"}
_CONDITIONS = (exp.Predicate, exp.Connector, exp.Not)
_TAKE_CONDITIONS = (exp.Where, exp.Having, exp.Join, exp.Connector, exp.Not, exp.Merge)
_AFTER_SELECT_LIST = (TokenType.FROM, TokenType.WHERE, TokenType.UNION, TokenType.EXCEPT, TokenType.INTERSECT)
# Within quotes, the server drops a backslash together with the line break that follows it.
_CONTINUATION = re.compile(r"(?<=\\)(?=\r?\n)")
_LOCK = """DECLARE @result INT; EXEC @result = sp_getapplock %s, 'Exclusive', 'Session', -1;
    IF @result < 0 THROW 50000, 'The wait for another publish of this table was cut short. Try again.', 1;"""
# The extra conn_properties takes the place of the driver's own. Without these, text is cut and NULL equals NULL.
_STANDARD = (
    "SET ANSI_NULLS, ANSI_NULL_DFLT_ON, ANSI_PADDING, ANSI_WARNINGS, CONCAT_NULL_YIELDS_NULL ON; "
    "SET TEXTSIZE 2147483647"
)
_LONGEST_TEXT, _LONGEST_KEY = 4000, 450
_DRIVER_EXTRAS = ("tds_version", "encryption", "appname", "conn_properties")


def _is_value(condition: Sql) -> bool:
    while isinstance(condition.parent, exp.Paren | exp.Escape):
        condition = condition.parent
    is_tested = isinstance(condition.parent, exp.If | exp.When) and condition.arg_key in ("this", "condition")
    is_assignment = isinstance(condition.parent, exp.Update)
    return not (
        condition.parent is None or is_tested or is_assignment or isinstance(condition.parent, _TAKE_CONDITIONS)
    )


def _is_idle_order(node: Sql) -> bool:
    """An ORDER BY that picks no rows, which a subquery may not have."""
    is_inner = isinstance(node, exp.Select | exp.SetOperation) and isinstance(node.parent, exp.Subquery)
    return is_inner and not any(map(node.args.get, ("limit", "offset", "for_")))


class SqlServerDialect(BlankPaddingDialect):
    name = "tsql"
    types: ClassVar[dict[Kind, str]] = {
        "text": "NVARCHAR(MAX)",
        "integer": "BIGINT",
        "float": "FLOAT",
        "boolean": "BIT",
        "date": "DATE",
        "time": "TIME",
        "timestamp": "DATETIME2",
        "timestamptz": "DATETIMEOFFSET",
        "binary": "VARBINARY(MAX)",
    }

    def mend(self, node: Sql) -> Sql:
        node = super().mend(node)
        if node.is_string and len(lines := _CONTINUATION.split(node.name)) > 1:
            return build.concatenated(*(self.as_text(exp.National(this=line)) for line in lines))
        if node.is_string and not node.name.isascii():
            # Without N, text is squeezed into the database's code page.
            return exp.National(this=node.name)
        if isinstance(node, exp.DataType) and node.is_type("text"):
            return build.raw_type(self.types["text"])
        if isinstance(node, exp.Substring) and not node.args.get("length"):
            node.set("length", build.number(2**30))
        if isinstance(node, exp.DPipe) and not isinstance(node.this.unnest(), exp.DPipe | exp.Cast | exp.Collate):
            # Unless its first part is a MAX type, joined text is cut at 8,000 bytes.
            node.set("this", self.as_text(node.this))
        if isinstance(node, exp.Count) and isinstance(node.this, exp.Column):
            # TEXT, NTEXT and IMAGE cannot be counted.
            node.set("this", build.when(build.not_null(node.this), build.number(1)))
        if _is_idle_order(node):
            node.set("order", None)
        if isinstance(node, exp.NullSafeNEQ):
            # IS DISTINCT FROM came in 2022.
            one, other = (build.select([side.copy()]) for side in (node.this, node.expression))
            return exp.Exists(this=exp.Except(this=one, expression=other, distinct=True))
        if isinstance(node, _CONDITIONS) and not isinstance(node, exp.Any | exp.All) and _is_value(node):
            # A condition is no value here.
            return build.when(node.copy(), build.number(1), build.when(build.negated(node.copy()), build.number(0)))
        return node

    def column(self, name: str, type: str, *, never_null: bool = False) -> Column:
        column = super().column(name, type, never_null=never_null)
        return replace(column, kind=_KINDS.get(type, column.kind))

    def text(self, column: Column) -> Sql:
        if column.kind == "float":
            # A cast keeps six digits.
            return build.call("FORMAT", column.sql, build.text("R"), build.text("en-US"))
        if column.type in ("datetime", "smalldatetime"):
            return build.call("CONVERT", build.raw_type("NVARCHAR(30)"), column.sql, build.number(121))
        if column.type in ("money", "smallmoney"):
            # A cast keeps two of its four decimals.
            return self.as_text(build.cast(column.sql, "DECIMAL(19, 4)"))
        if column.type == "time":
            whole = self.as_text(build.cast(column.sql, "TIME(7)"))
            return build.call("REPLACE", whole, build.text(".0000000"), build.text(""))
        if column.type == "uniqueidentifier":
            return exp.Lower(this=self.as_text(column.sql))
        return self.as_text(column.sql) if column.type in ("text", "ntext") else super().text(column)

    def by_code_point(self, text: Sql) -> Sql:
        return exp.Collate(this=self.as_text(text), expression=exp.var("Latin1_General_100_BIN2"))

    def hex(self, value: Sql) -> Sql:
        return build.call(
            "CONVERT", build.raw_type("VARCHAR(MAX)"), build.cast(value, "VARBINARY(MAX)"), build.number(2)
        )

    def length(self, text: Sql) -> Sql:
        # LEN leaves out trailing blanks, and counts an emoji twice unless the collation is _SC.
        closed = build.concatenated(self.as_text(text), build.text("."))
        whole = exp.Collate(this=closed, expression=exp.var("Latin1_General_100_CS_AS_SC"))
        return exp.Paren(this=exp.Sub(this=build.call("LEN", whole), expression=build.number(1)))

    def matches(self, text: Sql, pattern: str) -> Sql:
        return build.call("REGEXP_LIKE", self.as_text(text), build.text(pattern), build.text("c"))

    def double(self, value: Sql) -> Sql:
        return self._unless_blank(value, super().double)

    def to_timestamp(self, text: Sql, *, zoned: bool) -> Sql:
        return self._unless_blank(
            text, lambda value: build.cast(value, self.type_for("timestamptz" if zoned else "timestamp"))
        )

    def _unless_blank(self, value: Sql, convert: Callable[[Sql], Sql]) -> Sql:
        """Blank text would be cast to 0, or to the year 1900."""
        if not isinstance(value, exp.Column):
            return convert(value)
        text = self.as_text(value)
        refused = convert(build.concatenated(text, build.text("(blank)")))
        return build.when(exp.EQ(this=text, expression=build.text("")), refused, convert(value))

    def deviation(self, value: Sql) -> Sql:
        return build.call("STDEV", value)

    def boolean(self, value: bool) -> Sql:
        return build.number(int(value))


class SqlServerLoader(SpellingLoader):
    def from_hex(self, text: Sql) -> Sql:
        return build.call("CONVERT", build.raw_type("VARBINARY(MAX)"), text, build.number(2))

    def _create(self, table: TableName, columns: Sequence[Column], given: Sequence[ColumnSpec]) -> None:
        super()._create(table, columns, [replace(spec, type=self._unicode(spec)) for spec in given])

    @staticmethod
    def _unicode(spec: ColumnSpec) -> str:
        """VARCHAR turns what its code page lacks into `?`, and a MAX type cannot be a key."""
        if not (text := re.fullmatch(r"n?((?:var)?char)\((\w+)\)|n?text", spec.type, re.IGNORECASE)):
            return spec.type
        if text[2] and text[2].isdecimal() and int(text[2]) <= _LONGEST_TEXT:
            return f"N{text[1].upper()}({text[2]})"
        return f"NVARCHAR({_LONGEST_KEY if spec.primary_key or spec.unique else 'MAX'})"


class SqlServerWriter(DriverWriter):
    """All of it is done in one transaction, changes of shape too."""

    merge_end = ";"

    @contextmanager
    def locked(self, key: str) -> Iterator[None]:
        self.session.execute(_LOCK, (f"dq_{key}",))
        try:
            yield
        finally:
            with suppress(BackendError):
                self.session.execute("EXEC sp_releaseapplock %s, 'Session'", (f"dq_{key}",))

    def ensure_schema(self, schema: str, catalog: str | None) -> str:
        if found := matching(schema, self.schemas(catalog)):
            return found[0]
        # CREATE SCHEMA takes neither a database nor IF NOT EXISTS.
        self._call(catalog, "sp_executesql", f"CREATE SCHEMA {self._named(TableName(schema))}")
        return schema

    def require_writable(self, target: Relation, *, replacing: bool) -> None:
        self.refuse_view(target)
        if replacing:
            keys = self.session.loader.escaped(self._named(TableName("foreign_keys", "sys", target.name.catalog)))
            following = (
                f"SELECT name FROM {keys} WHERE referenced_object_id = OBJECT_ID(%s) AND delete_referential_action > 0"
            )
            self.refuse_cascade(target, self.session.query(following, (self._named(target.name),)).rows)

    def create_as(self, table: TableName, query: Sql | str, parameters: Any = None, *, lasting: bool = False) -> None:
        if not isinstance(query, str):
            self._select_into(table, self._sql(nullable(query)))
            self.session.execute(exp.Insert(this=build.table(table), expression=query))
            return
        self._select_into(table, query, parameters)
        # The table inherits a selected IDENTITY, and could then take no later batch.
        listed = self.session.loader.escaped(self._named(TableName("identity_columns", "sys", table.catalog)))
        if self.session.query(f"SELECT name FROM {listed} WHERE object_id = OBJECT_ID(%s)", (self._named(table),)).rows:
            plain = another(table)
            with self.atomically():
                self.create_as(plain, rows_of(table, [column.name for column in self.session.describe(table).columns]))
                self.drop(table)
                self.rename(plain, table)

    def _select_into(self, table: TableName, query: str, parameters: Any = None) -> None:
        # There is no CREATE TABLE AS. INTO goes behind the outermost list of values, so that a WITH stays in front.
        place, depth, previous = len(query), 0, None
        for token in sqlglot.tokenize(query, "tsql"):
            depth += (token.token_type == TokenType.L_PAREN) - (token.token_type == TokenType.R_PAREN)
            if not depth and token.token_type in _AFTER_SELECT_LIST and previous != TokenType.DISTINCT:
                place = token.start
                break
            previous = token.token_type
        name = self._named(table) if parameters is None else self.session.loader.escaped(self._named(table))
        self.session.execute(f"{query[:place]}\nINTO {name} {query[place:]}", parameters)

    def rename(self, table: TableName, to: TableName) -> None:
        self._call(table.catalog, "sp_rename", self._named(replace(table, catalog=None)), to.name)

    def add_column(self, table: TableName, column: Column) -> None:
        self._alter(table, f"ADD {self._sql(column.sql)} {column.type}")

    def retype(self, table: TableName, column: Column, value: Sql) -> None:
        # ALTER COLUMN takes only a type that the old one converts to by itself, even in an empty table.
        old = self.session.describe(table).find(column.name)
        if old and old.kind == column.kind:
            self._alter(table, f"ALTER COLUMN {self._sql(column.sql)} {column.type} NULL")
        else:
            with self.atomically():
                self.retype_by_copying(table, column, value)

    def rename_column(self, table: TableName, column: Column, to: Column) -> None:
        name = f"{self._named(replace(table, catalog=None))}.{self._sql(column.sql)}"
        self._call(table.catalog, "sp_rename", name, to.name, "COLUMN")

    def insert(self, table: TableName, columns: Sequence[str], query: Sql) -> None:
        self._refuse_lost_characters(table, columns, query)
        super().insert(table, columns, query)

    def merge(
        self, target: TableName, rows: Sql, keys: Sequence[str], columns: Sequence[str], updated: Sequence[str]
    ) -> None:
        self._refuse_lost_characters(target, columns, rows)
        super().merge(target, rows, keys, columns, updated)

    def _refuse_lost_characters(self, table: TableName, columns: Sequence[str], query: Sql) -> None:
        """A VARCHAR column takes a character that its code page lacks without a word, and stores `?`."""
        as_text, losses = self.session.dialect.as_text, {}
        for name, type, collation in self.session.about("COLUMNS", table, "COLUMN_NAME", "DATA_TYPE", "COLLATION_NAME"):
            if name in columns and type in ("char", "varchar", "text"):
                given = as_text(build.column(name))
                kept = as_text(build.cast(exp.Collate(this=given, expression=exp.var(collation)), "VARCHAR(MAX)"))
                losses[name] = exp.NEQ(
                    this=build.cast(given, "VARBINARY(MAX)"), expression=build.cast(kept, "VARBINARY(MAX)")
                )
        if not losses:
            return
        alias = exp.TableAlias(this=build.identifier("dq_rows"), columns=list(map(build.identifier, columns)))
        counts = map(self.session.dialect.count_if, losses.values())
        [found] = self.session.query(build.select(counts, exp.Subquery(this=self.hashing(query), alias=alias))).rows
        if lossy := [name for name, count in zip(losses, found, strict=True) if count]:
            raise UsageError(
                f"Values of {lossy[0]} have characters that its code page in {table} lacks, so nothing was written. "
                "Alter that column's type to NVARCHAR."
            )

    def hashed(self, text: Sql) -> Sql:
        # Columns of unlike collations cannot be joined.
        text = text.transform(lambda part: self._one_collation(part) if isinstance(part, exp.Case) else part)
        digest = build.call("HASHBYTES", build.text("MD5"), self.session.dialect.as_text(text))
        return exp.Lower(this=build.call("CONVERT", build.raw_type("CHAR(32)"), digest, build.number(2)))

    def _one_collation(self, text: Sql) -> Sql:
        return exp.Collate(this=self.session.dialect.as_text(text.copy()), expression=exp.var("DATABASE_DEFAULT"))

    def _call(self, catalog: str | None, procedure: str, *arguments: str) -> None:
        texts = ", ".join(self._sql(exp.National(this=argument)) for argument in arguments)
        self.session.execute(f"EXEC {self._named(TableName(procedure, 'sys', catalog))} {texts}")


class SqlServerSession(DriverSession):
    system_schemas = frozenset({"information_schema", "sys"})
    type_fields = ("DATA_TYPE", "CHARACTER_MAXIMUM_LENGTH", "NUMERIC_PRECISION", "NUMERIC_SCALE")

    def begin(self) -> None:
        # With no read-only transactions, reading is done in one that is never committed.
        self.execute(f"{_STANDARD}; SET {'XACT_ABORT' if self.writes else 'IMPLICIT_TRANSACTIONS'} ON")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN TRANSACTION")
        try:
            yield
        except BaseException:
            with suppress(BackendError):
                self.execute("IF @@TRANCOUNT > 0 ROLLBACK")
            raise
        self.execute("COMMIT")

    @property
    def loader(self) -> SqlServerLoader:
        return SqlServerLoader(self)

    @property
    def writer(self) -> SqlServerWriter:
        return SqlServerWriter(self)

    def described(self, name: str, type: str, *details: Any) -> Column:
        # By its other name, since sqlglot takes FLOAT for single precision.
        return self.dialect.column(name, "double precision" if type == "float" else sized(type, *details))

    def fetch(self, sql: str, parameters: Any, max_rows: int | None) -> Rows:
        # The driver spells parameters into the text too, but it keeps %%, drops a time's zone and takes bytes for text.
        whole = sql if parameters is None else sql % tuple(self.dialect.render(self._literal(v)) for v in parameters)
        return super().fetch(whole, None, max_rows)

    def _literal(self, value: object) -> Sql:
        if isinstance(value, datetime):
            return self.dialect.timestamp(value)
        if isinstance(value, date | time):
            return self.dialect.date(value) if isinstance(value, date) else self.dialect.time(value)
        if isinstance(value, int | Decimal):
            # A minus sign behind another would open a comment.
            return exp.Paren(this=build.number(value))
        if isinstance(value, float):
            return self.dialect.double(build.text(repr(float(value))))
        if isinstance(value, bytes):
            return self.loader.from_hex(build.text(value.hex()))
        if isinstance(value, str | UUID):
            return build.text(str(value))
        if value is not None:
            raise UsageError(f"SQL Server takes no parameter of the type {type(value).__name__}. Pass it as text.")
        return exp.Null()

    def interrupt(self) -> None:
        # The driver's DB-API layer has no cancel of its own.
        self.connection._conn.cancel()

    @staticmethod
    def message(error: Exception) -> str:
        cause = error.args[-1] if error.args else error
        cause = cause[-1] if isinstance(cause, tuple) else cause
        text = cause.decode(errors="replace") if isinstance(cause, bytes) else str(cause)
        if "REGEXP_LIKE" in text:
            return "Patterns need SQL Server 2025 at compatibility level 170. Use an expression rule with LIKE."
        return " ".join(re.sub(r"DB-Lib error message \d+, severity \d+:|General SQL Server error.*", "", text).split())

    def is_lost(self, error: Exception) -> bool:
        return super().is_lost(error) or "DBPROCESS is dead" in str(error)


class SqlServerBackend(DriverBackend):
    kind = "mssql"
    dialect = SqlServerDialect()
    default_schema_option = options.MSSQL_DEFAULT_SCHEMA
    driver_name = "pymssql"
    hook_name = "airflow.providers.microsoft.mssql.hooks.mssql:MsSqlHook"
    default_port = 1433
    session_class = SqlServerSession

    def connect(self, *, writes: bool) -> Any:
        login = self.login
        if login.port and (hook := self.hook()):
            connection = hook.get_conn()
        else:
            # A URL written for an ODBC driver asks for TLS in its own words.
            encrypts = any(key.lower() == "encrypt" and is_on(value) for key, value in self.extra.items())
            connection = self.driver.connect(
                **stated(server=login.host, user=login.login, password=login.password, database=login.schema),
                **stated(encryption="require" if encrypts else None)
                | {name: self.extra[name] for name in _DRIVER_EXTRAS if name in self.extra},
                port=str(login.port or self.default_port),
            )
        connection.autocommit(True)
        return connection

    def lineage_name(self, table: TableName) -> tuple[str, str]:
        return f"mssql://{self.server}", dotted(table.catalog or self.login.schema, table.schema or "dbo", table.name)
