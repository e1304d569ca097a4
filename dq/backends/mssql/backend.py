"""What SQL Server can do, and how to log in to it."""

from __future__ import annotations

from typing import Any

from dq.backends.base.capabilities import Capabilities
from dq.backends.base.driver_backend import DriverBackend, dotted, is_on, non_empty
from dq.backends.mssql.dialect import SqlServerDialect
from dq.backends.mssql.session import SqlServerSession
from dq.core import options
from dq.core.names import TableName

_DRIVER_EXTRAS = ("tds_version", "encryption", "appname", "conn_properties")


class SqlServerBackend(DriverBackend):
    kind = "mssql"
    capabilities = Capabilities(
        transactions=True,
        transactional_ddl=True,
        locks=True,
        max_name_bytes=127,
    )
    dialect = SqlServerDialect(capabilities.planner)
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
            # A URL written for an ODBC driver asks for TLS with Encrypt=yes.
            encrypts = any(key.lower() == "encrypt" and is_on(value) for key, value in self.extra.items())
            connection = self.driver.connect(
                **non_empty(server=login.host, user=login.login, password=login.password, database=login.schema),
                **non_empty(encryption="require" if encrypts else None)
                | {name: self.extra[name] for name in _DRIVER_EXTRAS if name in self.extra},
                port=str(login.port or self.default_port),
            )
        connection.autocommit(True)
        return connection

    def lineage_name(self, table: TableName) -> tuple[str, str]:
        return f"mssql://{self.server}", dotted(table.catalog or self.login.schema, table.schema or "dbo", table.name)
