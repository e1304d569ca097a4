"""The warehouses that dq knows, without importing any of them."""

from __future__ import annotations

from dataclasses import dataclass
from pkgutil import resolve_name

from dq.backends.base.backend import Backend
from dq.core import options
from dq.core.options import Option


@dataclass(frozen=True)
class Warehouse:
    kind: str
    """Also the prefix of the backend names that fall back to `address`."""
    home: str
    address: Option[str]
    other_names: tuple[str, ...] = ()
    """Connection types and URL schemes beside `kind`."""

    def load(self) -> type[Backend]:
        backend: type[Backend] = resolve_name(self.home)
        return backend


WAREHOUSES = (
    Warehouse("duckdb", "dq.backends.duckdb.backend:DuckDBBackend", options.DUCKDB_PATH),
    Warehouse("postgres", "dq.backends.postgres.backend:PostgresBackend", options.DWH_DSN, ("postgresql",)),
    Warehouse("trino", "dq.backends.trino:TrinoBackend", options.TRINO_DSN),
    Warehouse("databricks", "dq.backends.databricks:DatabricksBackend", options.DATABRICKS_DSN),
    Warehouse("snowflake", "dq.backends.snowflake:SnowflakeBackend", options.SNOWFLAKE_DSN),
    Warehouse(
        "bigquery",
        "dq.backends.bigquery:BigQueryBackend",
        options.BIGQUERY_DSN,
        ("gcpbigquery", "google_cloud_platform"),
    ),
    Warehouse("mysql", "dq.backends.mysql:MySQLBackend", options.MYSQL_DSN),
    Warehouse("redshift", "dq.backends.redshift:RedshiftBackend", options.REDSHIFT_DSN),
    Warehouse("mssql", "dq.backends.mssql:SqlServerBackend", options.MSSQL_DSN),
)


def by_type(conn_type_or_scheme: str) -> Warehouse | None:
    return next((known for known in WAREHOUSES if conn_type_or_scheme in (known.kind, *known.other_names)), None)


def by_prefix(name: str) -> Warehouse | None:
    return next((known for known in WAREHOUSES if name.startswith(known.kind)), None)
