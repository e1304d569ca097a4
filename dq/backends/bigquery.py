"""BigQuery. A project is the catalog and a dataset the schema."""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import duckdb
from sqlglot import exp

from dq.backends.base.dialect import WarehouseDialect
from dq.backends.base.driver_backend import DriverBackend, as_mapping, dotted, is_on, stated
from dq.backends.base.driver_loader import DriverLoader
from dq.backends.base.driver_session import DriverSession
from dq.backends.base.driver_writer import RebuildingWriter
from dq.backends.base.session import Rows
from dq.backends.base.writer import Default
from dq.backends.connections import ConnectionInfo
from dq.core import options
from dq.core.names import TableName, matching
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column, Kind, Relation

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_STANDARD_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}
_PARAMETER_TYPES = {
    bool: "BOOL", int: "INT64", float: "FLOAT64", Decimal: "BIGNUMERIC", bytes: "BYTES", date: "DATE", time: "TIME",
}  # fmt: skip
_NUMERIC_DIGITS, _NUMERIC_SCALE = 29, 9


def _decimal_type(digits: int, scale: int) -> str:
    return "NUMERIC" if digits <= _NUMERIC_DIGITS and scale <= _NUMERIC_SCALE else "BIGNUMERIC"


def _exactly(value: Decimal) -> Sql:
    """A bare 0.1 is a float."""
    return build.cast(build.text(f"{value:f}"), _decimal_type(value.adjusted() + 1, -int(value.as_tuple().exponent)))


class BigQueryDialect(WarehouseDialect):
    name = "bigquery"
    types: ClassVar[dict[Kind, str]] = {
        "text": "STRING",
        "integer": "INT64",
        "float": "FLOAT64",
        "boolean": "BOOL",
        "date": "DATE",
        "time": "TIME",
        "timestamp": "DATETIME",
        "timestamptz": "TIMESTAMP",
        "binary": "BYTES",
    }

    def mend(self, node: Sql) -> Sql:
        if isinstance(node, exp.Literal) and isinstance(node.parent, exp.Mod) and node.is_number and not node.is_int:
            return _exactly(Decimal(node.name))
        if isinstance(node, exp.Column) and not node.table and isinstance(node.this, exp.Identifier):
            # In a table named like one of its columns, the bare name is the whole row, which is never NULL.
            source = node.parent_select and node.parent_select.args.get("from_")
            if source and node.this.quoted and source.alias_or_name.lower() == node.name.lower():
                node.set("table", build.identifier(source.alias_or_name))
        return super().mend(node)

    def text(self, column: Column) -> Sql:
        return build.call("ST_ASTEXT", column.sql) if column.type == "GEOGRAPHY" else super().text(column)

    def json_text(self, column: Column) -> Sql:
        return build.when(build.not_null(column.sql), build.call("TO_JSON_STRING", column.sql))

    def hex(self, value: Sql) -> Sql:
        return build.call("TO_HEX", value)

    def matches(self, text: Sql, pattern: str) -> Sql:
        return build.call("REGEXP_CONTAINS", text, build.text(pattern))

    def is_nan(self, value: Sql) -> Sql:
        return build.call("IS_NAN", value)

    def summable(self, column: Column) -> Sql:
        return build.cast(column.sql, "BIGNUMERIC") if column.kind == "integer" else column.sql

    def number(self, value: Decimal, like: Column) -> Sql:
        is_exact = like.kind == "decimal" or (like.kind == "integer" and abs(value) >= 2**63)
        return _exactly(value) if is_exact else super().number(value, like)


class BigQueryLoader(DriverLoader):
    paramstyle = "qmark"
    session: BigQuerySession

    def type_of(self, column: Column) -> exp.DataType:
        portable = super().type_of(column)
        if not portable.is_type("decimal"):
            return portable
        precision, scale = (int(size.name) for size in portable.expressions)
        return build.raw_type(f"{_decimal_type(precision - scale, scale)}({precision}, {scale})")

    def fill(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        with self.as_parquet(source, query, columns) as (files, count):
            for file in files:
                self.session.watched(partial(self.session.load, file, table))
        return count


class BigQueryWriter(RebuildingWriter):
    max_name_bytes = 1024
    session: BigQuerySession

    def defaults(self, target: Relation) -> dict[str, Default]:
        stated = {field.name: field.default_value_expression for field in self.session.fields(target.name)}
        return {name: Default(self.parsed(text)) for name, text in stated.items() if text}

    def rename(self, table: TableName, to: TableName) -> None:
        self._alter(table, f"RENAME TO {self._named(TableName(to.name))}")

    def cast(self, value: Sql, like: Column) -> Sql:
        """A cast takes neither sizes nor a collation."""
        plain = re.sub(r"\(\d+, \d+\)| COLLATE '[^']*'", "", like.type)
        converted = build.cast(value, plain)
        return build.call("ROUND", converted, build.number(like.scale or 0)) if like.type.endswith(")") else converted

    def delete(self, table: TableName, where: Sql | None = None) -> None:
        super().delete(table, where or exp.true())

    def overwrite(self, table: TableName, columns: Sequence[str], query: exp.Select) -> None:
        self._merge(
            table, query, exp.false(), f"{self._insert_unmatched(columns)} WHEN NOT MATCHED BY SOURCE THEN DELETE"
        )

    def hashed(self, text: Sql) -> Sql:
        return build.call("TO_HEX", build.call("MD5", text))


class BigQuerySession(DriverSession):
    """Its connection is a client, and each statement a job. BigQuery reads times in UTC by itself."""

    has_transactions = False
    reads_side_by_side = True
    backend: BigQueryBackend

    @property
    def loader(self) -> BigQueryLoader:
        return BigQueryLoader(self)

    @property
    def writer(self) -> BigQueryWriter:
        return BigQueryWriter(self)

    @cached_property
    def own_schema(self) -> str | None:
        return self.backend.dataset

    def schemas(self, catalog: str | None) -> list[str]:
        """Like all look-ups here, through the API, which costs nothing and needs no region."""
        return self.watched(lambda: [listed.dataset_id for listed in self.connection.list_datasets(catalog)])

    def tables_in(self, schema: str | None, catalog: str | None, name: str | None = None) -> list[TableName]:
        project = catalog or self.connection.project
        if schema and name and self.watched(partial(self._exists, exact := TableName(name, schema, project))):
            return [exact]
        datasets = self.schemas(project) if schema is None else matching(schema, self.schemas(project))
        return self.watched(
            lambda: [
                TableName(listed.table_id, dataset, project)
                for dataset in datasets
                for listed in self.connection.list_tables(f"{project}.{dataset}")
            ]
        )

    def fields(self, table: TableName) -> list[Any]:
        return self.watched(lambda: list(self.connection.get_table(self._reference(table)).schema))

    def describe(self, table: TableName) -> Relation:
        return Relation(table, tuple(self.dialect.column(f.name, self._type_of(f)) for f in self.fields(table)))

    def fetch(self, sql: str, parameters: Any, max_rows: int | None) -> Rows:
        driver, backend = self.backend.driver, self.backend
        configuration = driver.QueryJobConfig(
            use_legacy_sql=False,
            query_parameters=[driver.ScalarQueryParameter(None, _parameter_type(v), v) for v in parameters or ()],
            **stated(
                default_dataset=backend.dataset and f"{self.connection.project}.{backend.dataset}",
                job_timeout_ms=1000 * self.server_limit_s or None,
                labels=as_mapping(backend.extra.get("labels")),
                maximum_bytes_billed=backend.extra.get("maximum_bytes_billed"),
            ),
        )
        self.cursor = self.connection.query(sql, configuration)
        result = self.cursor.result(max_results=max_rows)
        if (affected := self.cursor.num_dml_affected_rows) is not None and not result.schema:
            return Rows(affected=affected)
        if self.cursor.statement_type not in ("SELECT", "SCRIPT", None):
            return Rows(affected=-1 if affected is None else affected)
        return Rows([field.name for field in result.schema], [tuple(row.values()) for row in result])

    def load(self, file: Path, table: TableName) -> None:
        reference, client = self._reference(table), self.connection
        configuration = self.backend.driver.LoadJobConfig(
            source_format="PARQUET", write_disposition="WRITE_APPEND", schema=client.get_table(reference).schema
        )
        with file.open("rb") as stream:
            self.cursor = client.load_table_from_file(stream, reference, job_config=configuration)
        self.cursor.result()

    @staticmethod
    def message(error: Exception) -> str:
        details = getattr(error, "errors", None) or [{}]
        return str(details[0].get("message") or getattr(error, "message", error))

    def is_lost(self, error: Exception) -> bool:
        gave_up = import_module("google.api_core.exceptions").RetryError
        return isinstance(error, gave_up | import_module("google.auth.exceptions").GoogleAuthError | OSError)

    def _exists(self, table: TableName) -> bool:
        errors = import_module("google.api_core.exceptions")
        try:
            self.connection.get_table(self._reference(table))
        except (errors.NotFound, errors.BadRequest):
            return False
        return True

    def _reference(self, table: TableName) -> Any:
        project, dataset = table.catalog or self.connection.project, table.schema or self.backend.dataset
        return self.backend.driver.DatasetReference(project, dataset).table(table.name)

    def _type_of(self, field: Any) -> str:
        type = _STANDARD_TYPES.get(field.field_type, field.field_type)
        if field.fields:
            parts = (f"{self.dialect.render(build.identifier(f.name))} {self._type_of(f)}" for f in field.fields)
            type = f"STRUCT<{', '.join(parts)}>"
        elif field.precision:
            type = f"{type}({field.precision}, {field.scale or 0})"
        elif collation := field.to_api_repr().get("collation"):
            type = f"{type} COLLATE {self.dialect.render(build.text(collation))}"
        return f"ARRAY<{type}>" if field.mode == "REPEATED" else type


def _parameter_type(value: object) -> str:
    if isinstance(value, datetime):
        return "TIMESTAMP" if value.tzinfo else "DATETIME"
    return next((name for kind, name in _PARAMETER_TYPES.items() if isinstance(value, kind)), "STRING")


class BigQueryBackend(DriverBackend):
    kind = "bigquery"
    dialect = BigQueryDialect()
    default_schema_option = options.BIGQUERY_DEFAULT_SCHEMA
    driver_name = "google.cloud.bigquery"
    hook_name = "airflow.providers.google.common.hooks.base_google:GoogleBaseHook"
    session_class = BigQuerySession

    @staticmethod
    def as_connection(url: ConnectionInfo) -> ConnectionInfo:
        key = base64.b64decode(url.extra.get("credentials_base64", "")).decode()
        moved = {"project": url.host, "key_path": url.extra.get("credentials_path"), "keyfile_dict": key}
        return replace(url, extra=moved | url.extra)

    @property
    def dataset(self) -> str | None:
        return self.extra.get("dataset") or self.login.schema

    def place(self) -> str:
        return f"{self.extra.get('project', '')}/{self.dataset or ''}"

    def connect(self, *, writes: bool) -> Any:
        credentials, project = hook.get_credentials_and_project_id() if (hook := self.hook()) else self._credentials()
        return self.driver.Client(
            project=self.extra.get("project", project),
            credentials=credentials,
            location=self.extra.get("location"),
            client_options=stated(api_endpoint=self.extra.get("api_endpoint")) or None,
        )

    def lineage_name(self, table: TableName) -> tuple[str, str]:
        project = (
            table.catalog or self.extra.get("project") or as_mapping(self.extra.get("keyfile_dict")).get("project_id")
        )
        return "bigquery", dotted(project, table.schema or self.dataset, table.name)

    def _credentials(self) -> tuple[Any, str | None]:
        self.refuse_without_hook(
            "google", "impersonation_chain", "key_secret_name", "credential_config_file", "idp_issuer_url"
        )
        if is_on(self.extra.get("is_anonymous")):
            return import_module("google.auth.credentials").AnonymousCredentials(), None
        path, scopes = (
            self.extra.get("key_path"),
            self.extra.get("scope", ",".join(_SCOPES)).replace(" ", "").split(","),
        )
        if key := as_mapping(Path(path).read_text() if path else self.extra.get("keyfile_dict")):
            account = import_module("google.oauth2.service_account").Credentials
            return account.from_service_account_info(key, scopes=scopes), key.get("project_id")
        credentials, project = import_module("google.auth").default(scopes)
        return credentials, project
