"""What Redshift can do, and how to log in to it."""

from __future__ import annotations

from typing import Any

from dq.backends.base.capabilities import Capabilities
from dq.backends.base.driver_backend import DriverBackend, dotted, is_on, non_empty
from dq.backends.redshift.dialect import RedshiftDialect
from dq.backends.redshift.session import RedshiftSession
from dq.core import options, secrets
from dq.core.names import TableName

_LIBPQ_EXTRAS = ("sslmode", "sslrootcert", "connect_timeout", "application_name", "keepalives_idle")


class RedshiftBackend(DriverBackend):
    kind = "redshift"
    capabilities = Capabilities(
        transactions=True,
        transactional_ddl=True,
        locks=False,
        max_name_bytes=127,
        max_insert_rows=5000,
        # The driver writes parameters into the statement's text, so the server sets no limit on them.
        max_insert_parameters=500_000,
        # A statement may be 16 MB, and a character four bytes.
        max_insert_characters=2_000_000,
    )
    dialect = RedshiftDialect(capabilities.planner)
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
        if is_on(self.extra.get("iam")) and (hook := self.hook(**non_empty(aws_conn_id=self.extra.get("aws_conn_id")))):
            user, password, _ = hook.get_iam_token(hook.get_connection(self.login.conn_id))
            secrets.remember(password)
        else:
            self.refuse_without_hook("amazon", "iam")
        usual = {"sslmode": "require" if is_on(self.extra.get("ssl", True)) else "disable", "connect_timeout": 30}
        return self.driver.connect(
            **non_empty(host=self.login.host, user=user, password=password, dbname=self.database),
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
