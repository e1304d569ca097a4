"""Databricks: a SQL warehouse or a cluster, with Unity Catalog or the Hive metastore."""

from __future__ import annotations

import re
import tempfile
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from typing import Any, ClassVar
from urllib.parse import urlsplit

import duckdb
from sqlglot import exp

from dq.backends.base.dialect import WarehouseDialect, braced_escape
from dq.backends.base.driver_backend import DriverBackend, as_mapping, dotted, stated
from dq.backends.base.driver_loader import SpellingLoader
from dq.backends.base.driver_session import DriverSession
from dq.backends.base.driver_writer import RebuildingWriter
from dq.backends.base.session import Rows
from dq.backends.base.writer import ColumnSpec, Default
from dq.core.errors import BackendError, UnknownBackend
from dq.core.names import TableName, matching
from dq.sql import build, regex
from dq.sql.build import Sql
from dq.sql.columns import Column, Kind, Relation

_REGEX = regex.Flavour(escape=braced_escape)
_HOOK_EXTRAS = (
    "service_principal_oauth", "azure_tenant_id", "use_azure_managed_identity", "use_default_azure_credential",
    "federated_k8s", "federated_aws", "federated_token_provider",
)  # fmt: skip


class DatabricksDialect(WarehouseDialect):
    name = "databricks"
    types: ClassVar[dict[Kind, str]] = {
        "text": "STRING",
        "integer": "BIGINT",
        "float": "DOUBLE",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "timestamp": "TIMESTAMP_NTZ",
        "timestamptz": "TIMESTAMP",
        "binary": "BINARY",
    }

    def mend(self, node: Sql) -> Sql:
        if node.is_string and "${" in node.name:
            # Spark fills in ${name} before it parses, inside quotes too.
            return build.concatenated(*map(build.text, re.split(r"(?<=\$)(?=\{)", node.name)))
        return super().mend(node)

    def text(self, column: Column) -> Sql:
        return self.positional(column.sql) if column.kind == "float" else super().text(column)

    def uncollated(self, text: Sql) -> Sql:
        return build.call("collate", text, build.text("UTF8_BINARY"))

    def json_text(self, column: Column) -> Sql:
        return build.call("to_json", column.sql)

    def hex(self, value: Sql) -> Sql:
        return build.call("hex", value)

    def matches(self, text: Sql, pattern: str) -> Sql:
        # Java may start a search between the halves of a surrogate pair, so the start is sought by whole characters.
        sought = f"\\A(?s:.)*?(?:{regex.rewritten(pattern, _REGEX)})"
        return build.call("regexp_like", text, build.text(sought))

    def is_nan(self, value: Sql) -> Sql:
        return build.call("isnan", value)


class DatabricksLoader(SpellingLoader):
    paramstyle = "named"
    max_rows = 10_000
    max_characters = 2_000_000

    def fill(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        if not (volume := self.session.backend.extra.get("staging_volume")):
            return self.insert(table, source, query, columns)
        folder, render = f"{volume.rstrip('/')}/dq-{uuid.uuid4().hex}", self.session.dialect.render
        with self.as_parquet(source, query, columns) as (files, count):
            places = {file: render(build.text(f"{folder}/{file.name}")) for file in files}
            try:
                for file, place in places.items():
                    self.session.execute(f"PUT {render(build.text(str(file)))} INTO {place} OVERWRITE")
                if files:
                    rows = build.select([exp.Star()], build.table(TableName(folder, "parquet")))
                    self.session.execute(exp.Insert(this=self._with_columns(table, columns), expression=rows))
            finally:
                for place in places.values():
                    with suppress(BackendError):
                        self.session.execute(f"REMOVE {place}")
        return count

    def _create(self, table: TableName, columns: Sequence[Column], given: Sequence[ColumnSpec]) -> None:
        if not any(re.search(r"[ ,;{}()\n\t=]", column.name) for column in columns):
            super()._create(table, columns, given)
            return
        types = {c.name: self.type_of(c) for c in columns} | {spec.name: build.raw_type(spec.type) for spec in given}
        blank = [build.named(exp.Cast(this=exp.Null(), to=type), name) for name, type in types.items()]
        self.session.writer.create_as(table, build.select(blank, limit=0))


class DatabricksWriter(RebuildingWriter):
    session: DatabricksSession

    def rename(self, table: TableName, to: TableName) -> None:
        # Spark's own catalog takes no third part in the new name.
        super().rename(replace(table, catalog=None) if table.catalog == self.session.own_catalog else table, to)

    def defaults(self, target: Relation) -> dict[str, Default]:
        # The Hive metastore has no INFORMATION_SCHEMA.
        return {} if target.name.catalog in ("hive_metastore", "spark_catalog") else super().defaults(target)

    def create_as(self, table: TableName, query: Sql | str, parameters: Any = None, *, lasting: bool = False) -> None:
        self._create("CREATE", table, query if isinstance(query, str) else self._sql(query), parameters)

    def overwrite(self, table: TableName, columns: Sequence[str], query: exp.Select) -> None:
        self.session.execute(f"INSERT OVERWRITE TABLE {self._named(table)} ({self._names(columns)}) {self._sql(query)}")

    def rebuild(self, table: TableName, query: Sql) -> None:
        self._create("CREATE OR REPLACE", table, self._sql(query), None)

    def _create(self, verb: str, table: TableName, query: str, parameters: Any) -> None:
        head = f"{verb} TABLE {self._named(table)}"
        try:
            self.session.execute(f"{head} AS {query}", parameters)
        except BackendError as error:
            # Older readers cannot open a table with column mapping, so it is used only for names that need it.
            if "DELTA_INVALID_CHARACTERS_IN_COLUMN_NAME" not in str(error):
                raise
            self.session.execute(f"{head} TBLPROPERTIES ('delta.columnMapping.mode' = 'name') AS {query}", parameters)


class DatabricksSession(DriverSession):
    has_transactions = False
    reads_side_by_side = True
    utc_statement = "SET TIME ZONE 'UTC'"

    def begin(self) -> None:
        # Without ANSI mode, text that is no number casts to NULL, and so would pass every range.
        is_cluster = "/protocolv1/" in self.backend.extra.get("http_path", "")
        self.execute("SET spark.sql.ansi.enabled = true" if is_cluster else "SET ANSI_MODE = true")
        super().begin()

    @property
    def loader(self) -> DatabricksLoader:
        return DatabricksLoader(self)

    @property
    def writer(self) -> DatabricksWriter:
        return DatabricksWriter(self)

    @cached_property
    def own_catalog(self) -> str:
        return str(self.query("SELECT current_catalog()").rows[0][0])

    def schemas(self, catalog: str | None) -> list[str]:
        """By SHOW, because the Hive metastore has no INFORMATION_SCHEMA."""
        within = self.dialect.render(build.identifier(catalog or self.own_catalog))
        return [name.strip("`") for (name,) in self.query(f"SHOW SCHEMAS IN {within}").rows]

    def tables_in(self, schema: str | None, catalog: str | None, name: str | None = None) -> list[TableName]:
        catalog = catalog or self.own_catalog
        return [
            TableName(table, within, catalog)
            for within in (self.schemas(catalog) if schema is None else matching(schema, self.schemas(catalog)))
            for _, table, is_temporary in self._show_tables(TableName(within, catalog))
            if not is_temporary
        ]

    def describe(self, table: TableName) -> Relation:
        rows = self.query(f"DESCRIBE TABLE {self.dialect.render(build.table(table))}").rows
        # Below the columns come headings with no type, under which partition columns are repeated.
        listed = takewhile(lambda row: row[1], rows)
        return Relation(table, tuple(self.dialect.column(name, type) for name, type, *_ in listed))

    def fetch(self, sql: str, parameters: Any, max_rows: int | None) -> Rows:
        rows = super().fetch(sql, parameters, max_rows)
        return replace(rows, affected=rows.rows[0][0]) if rows.rows and rows.names[0] == "num_affected_rows" else rows

    def is_lost(self, error: Exception) -> bool:
        return isinstance(error, self.backend.driver.OperationalError) or super().is_lost(error)

    def _show_tables(self, schema: TableName) -> list[tuple[Any, ...]]:
        return self.query(f"SHOW TABLES IN {self.dialect.render(build.table(schema))}").rows


class DatabricksBackend(DriverBackend):
    kind = "databricks"
    dialect = DatabricksDialect()
    driver_name = "databricks.sql"
    hook_name = "airflow.providers.databricks.hooks.databricks_sql:DatabricksSqlHook"
    session_class = DatabricksSession

    @property
    def server(self) -> str:
        host = str(self.extra.get("host") or self.login.host or "")
        return urlsplit(host).hostname or host.rstrip("/")

    def place(self) -> str:
        # The Connection's own `schema` field holds http or https.
        return f"{self.server}/{dotted(self.extra.get('catalog'), self.extra.get('schema'))}"

    def connect(self, *, writes: bool) -> Any:
        extra = self.extra
        if "http_path" not in extra:
            raise UnknownBackend(
                f"{self.description} has no http_path. Copy it from the warehouse's connection details."
            )
        own: dict[str, Any] = {"enable_telemetry": False}
        if writes and "staging_volume" in extra:
            own["staging_allowed_local_path"] = tempfile.gettempdir()
        if hook := self.hook(**own):
            return hook.get_conn()
        self.refuse_without_hook("databricks", *_HOOK_EXTRAS)
        # With no token the driver would open a browser to log in.
        if not (token := extra.get("token") or self.login.password):
            raise UnknownBackend(f"{self.description} has no access token. Give one as its password.")
        configuration = as_mapping(extra.get("session_configuration"))
        place = stated(catalog=extra.get("catalog"), schema=extra.get("schema"), session_configuration=configuration)
        return self.driver.connect(self.server, extra["http_path"], token, **place, **own)

    def lineage_name(self, table: TableName) -> tuple[str, str]:
        schema = table.schema or self.extra.get("schema", "default")
        return f"unitycatalog://{self.server}", dotted(table.catalog or self.extra.get("catalog"), schema, table.name)
