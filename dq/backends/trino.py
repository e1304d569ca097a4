"""Trino. What can be written, and how safely, is up to the catalog's connector."""

from __future__ import annotations

import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar

from sqlglot import exp

from dq.backends.base.dialect import WarehouseDialect, braced_escape
from dq.backends.base.driver_backend import DriverBackend, as_mapping, dotted, stated
from dq.backends.base.driver_loader import SpellingLoader
from dq.backends.base.driver_session import DriverSession
from dq.backends.base.driver_writer import RebuildingWriter
from dq.backends.base.writer import Default
from dq.backends.connections import ConnectionInfo
from dq.core.errors import BackendError
from dq.core.names import TableName
from dq.sql import build, regex
from dq.sql.build import Sql
from dq.sql.columns import NESTED, NUMBERS, Column, Kind, Relation

_REGEX = regex.Flavour(escape=braced_escape)
# SHOW CREATE TABLE closes its list of columns on a line of its own.
_PROPERTIES = re.compile(r"^\)$", re.MULTILINE)
_JSON_EXTRAS = ("session_properties", "client_tags", "roles", "http_headers", "extra_credential")
_URL_EXTRAS = {
    "access_token": "jwt__token",
    "cert": "certs__client_cert_path",
    "key": "certs__client_key_path",
    "http_scheme": "protocol",
}


class TrinoDialect(WarehouseDialect):
    name = "trino"
    # Wider statements outgrow the code that Trino compiles for them.
    max_columns = 400
    types: ClassVar[dict[Kind, str]] = {
        "text": "VARCHAR",
        "integer": "BIGINT",
        "float": "DOUBLE",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "time": "TIME(6)",
        "timestamp": "TIMESTAMP(6)",
        "timestamptz": "TIMESTAMP(6) WITH TIME ZONE",
        "binary": "VARBINARY",
    }

    def stored_name(self, name: str) -> str:
        return name.lower()

    def text(self, column: Column) -> Sql:
        return self.positional(column.sql) if column.kind == "float" else super().text(column)

    def json_text(self, column: Column) -> Sql:
        return build.call("json_format", self._as_json(column.sql, exp.DataType.build(column.type, dialect=self.name)))

    def _as_json(self, value: Sql, type: Sql, depth: int = 0) -> Sql:
        """Part by part, because a cast to JSON refuses bytes, times and more, wherever in a value they are."""
        parts, names = type.expressions, [build.identifier(f"dq_{name}{depth}") for name in ("key", "item")]
        key, item = (exp.Column(this=name) for name in names)
        if type.is_type("array"):
            each = exp.Lambda(this=self._as_json(item, parts[0], depth + 1), expressions=names[1:])
            plain: Sql = build.call("transform", value, each)
        elif type.is_type("map"):
            keys = exp.Lambda(this=self._part_text(key, parts[0], depth + 1), expressions=names)
            items = exp.Lambda(this=self._as_json(item, parts[1], depth + 1), expressions=names)
            plain = build.call("transform_values", build.call("transform_keys", value, keys), items)
        elif type.is_type("struct"):
            labels, fields = [], []
            for place, part in enumerate(parts):
                is_named = isinstance(part, exp.ColumnDef)
                field = exp.Bracket(this=value, expressions=[build.number(place + 1)], offset=1)
                labels.append(build.text(part.name if is_named else str(place + 1)))
                fields.append(self._as_json(field, part.args["kind"] if is_named else part, depth))
            plain = build.when(build.not_null(value), build.call("map", exp.array(*labels), exp.array(*fields)))
        else:
            is_native = self.column("", type.sql(self.name)).kind in NUMBERS | {"boolean", "json"}
            plain = value if is_native else self._part_text(value, type, depth)
        return build.cast(plain, "JSON")

    def _part_text(self, value: Sql, type: Sql, depth: int) -> Sql:
        kind = self.column("", type.sql(self.name)).kind
        if kind in NESTED:
            return build.call("json_format", self._as_json(value, type, depth))
        return self.hex(value) if kind == "binary" else self.as_text(value)

    def hex(self, value: Sql) -> Sql:
        return build.call("to_hex", value)

    def matches(self, text: Sql, pattern: str) -> Sql:
        return build.call("regexp_like", text, build.text(regex.rewritten(pattern, _REGEX)))

    def is_nan(self, value: Sql) -> Sql:
        return build.call("is_nan", value)

    def number(self, value: Decimal, like: Column) -> Sql:
        if like.kind != "float" and abs(value) >= 2**63 and value == value.to_integral_value():
            return build.cast(build.text(f"{value:f}"), "DECIMAL(38, 0)")
        return super().number(value, like)

    def to_timestamp(self, text: Sql, *, zoned: bool) -> Sql:
        if isinstance(text, exp.Column):
            text = build.call("regexp_replace", text, build.text(r"^(\S{10})T"), build.text("$1 "))
        return super().to_timestamp(text, zoned=zoned)


class TrinoLoader(SpellingLoader):
    paramstyle = "qmark"
    max_rows = 50_000

    def listed(self, rows: Sequence[Sequence[str | None]], names: Sequence[exp.Identifier]) -> Sql:
        """As one JSON text, because the planner takes milliseconds over each row of VALUES."""
        text = build.text(json.dumps(rows, ensure_ascii=False, separators=(",", ":")))
        fields = ", ".join(f"{name.name} VARCHAR" for name in names)
        parsed = build.cast(build.call("json_parse", text), f"ARRAY(ROW({fields}))")
        alias = exp.TableAlias(this=build.identifier("dq_rows"), columns=list(names))
        return exp.Unnest(expressions=[parsed], alias=alias)


class TrinoWriter(RebuildingWriter):
    def defaults(self, target: Relation) -> dict[str, Default]:
        return {}

    def overwrite(self, table: TableName, columns: Sequence[str], query: exp.Select) -> None:
        """There is no INSERT OVERWRITE, so the table is made anew with its columns in their old order."""
        self.rebuild(table, query.select(*(c.sql for c in self.session.describe(table).columns), append=False))

    def rebuild(self, table: TableName, query: Sql) -> None:
        """With the table's comment, partitioning and other properties."""
        [(definition,)] = self.session.query(f"SHOW CREATE TABLE {self._named(table)}").rows
        properties = _PROPERTIES.split(definition, maxsplit=1)[1]
        try:
            self.session.execute(f"CREATE OR REPLACE TABLE {self._named(table)} {properties} AS {self._sql(query)}")
        except BackendError as error:
            if "does not support replacing tables" not in str(error):
                raise
            self._swap(table, properties, query)

    def hashed(self, text: Sql) -> Sql:
        return exp.Lower(this=build.call("to_hex", build.call("md5", build.call("to_utf8", text))))

    def _swap(self, table: TableName, properties: str, query: Sql) -> None:
        """Between the two renames the table is missing for a moment, but never half written."""
        new, old = (self.beside(table, f"__{word}_{secrets.token_hex(4)}", "_dq_") for word in ("new", "old"))
        try:
            self.session.execute(f"CREATE TABLE {self._named(new)} {properties} AS {self._sql(query)}")
            self.rename(table, old)
            try:
                self.rename(new, table)
            except BackendError:
                self.rename(old, table)
                raise
        finally:
            self.drop(new)
        self.drop(old)


class TrinoSession(DriverSession):
    has_transactions = False
    reads_side_by_side = True
    utc_statement = "SET TIME ZONE 'UTC'"

    @property
    def loader(self) -> TrinoLoader:
        return TrinoLoader(self)

    @property
    def writer(self) -> TrinoWriter:
        return TrinoWriter(self)

    def is_named(self, field: str, name: str) -> Sql:
        # Names are all lower case, and only a plain comparison spares Trino from listing the whole catalog.
        return exp.EQ(this=exp.column(field), expression=build.text(name.lower()))

    @staticmethod
    def message(error: Exception) -> str:
        return str(getattr(error, "message", error))

    def is_lost(self, error: Exception) -> bool:
        errors = self.backend.driver.exceptions
        return isinstance(error, errors.TrinoConnectionError | errors.HttpError | OSError)


class TrinoBackend(DriverBackend):
    kind = "trino"
    dialect = TrinoDialect()
    driver_name = "trino"
    hook_name = "airflow.providers.trino.hooks.trino:TrinoHook"
    default_port = 8080
    session_class = TrinoSession

    @staticmethod
    def as_connection(url: ConnectionInfo) -> ConnectionInfo:
        catalog, _, schema = (url.schema or "system").partition("/")
        extra = {_URL_EXTRAS.get(name, name): value for name, value in url.extra.items()}
        auth = "jwt" if "jwt__token" in extra else "certs" if "certs__client_cert_path" in extra else None
        # Trino takes no credentials in the clear.
        protocol = "https" if auth or url.password or url.port == 443 else "http"
        return replace(
            url, schema=schema or None, extra={"catalog": catalog, "auth": auth, "protocol": protocol} | extra
        )

    @property
    def catalog(self) -> str:
        return str(self.extra.get("catalog", "hive"))

    def place(self) -> str:
        return f"{self.server}/{self.catalog}/{self.login.schema or ''}"

    def connect(self, *, writes: bool) -> Any:
        if hook := self.hook():
            return hook.get_conn()
        self.refuse_without_hook("trino", "impersonate_as_owner", "kerberos__service_name")
        login, extra = self.login, self.extra
        verify = extra.get("verify", True)
        given = {name: extra.get(name) for name in _JSON_EXTRAS}
        parsed = {name: json.loads(value) if isinstance(value, str) else value for name, value in given.items()}
        parsed["extra_credential"] = list(as_mapping(parsed["extra_credential"]).items()) or None
        return self.driver.dbapi.connect(
            host=login.host or "localhost",
            port=login.port or self.default_port,
            catalog=self.catalog,
            source=extra.get("source", "dq"),
            http_scheme=extra.get("protocol", "http"),
            verify={"true": True, "false": False}.get(str(verify).lower(), verify),
            **stated(user=login.login, schema=login.schema, auth=self._auth(), timezone=extra.get("timezone")),
            **stated(**parsed),
        )

    def lineage_name(self, table: TableName) -> tuple[str, str]:
        name = dotted(table.catalog or self.catalog, table.schema or self.login.schema, table.name)
        return f"trino://{self.server}", name

    def _auth(self) -> Any:
        ways, extra = self.driver.auth, self.extra
        if extra.get("auth") == "jwt":
            return ways.JWTAuthentication(extra.get("jwt__token") or Path(extra["jwt__file"]).read_text().strip())
        if extra.get("auth") == "certs":
            return ways.CertificateAuthentication(extra["certs__client_cert_path"], extra["certs__client_key_path"])
        self.refuse_without_hook("trino", "auth")
        return ways.BasicAuthentication(self.login.login, self.login.password) if self.login.password else None
