"""What MySQL can do, and how to log in to it."""

from __future__ import annotations

from typing import Any

from dq.backends.base.capabilities import Capabilities
from dq.backends.base.driver_backend import DriverBackend, as_mapping, dotted, is_on, non_empty
from dq.backends.mysql.dialect import MySQLDialect
from dq.backends.mysql.session import MySQLSession
from dq.core.names import TableName
from dq.sql.dialect import PlannerTraits


class MySQLBackend(DriverBackend):
    kind = "mysql"
    capabilities = Capabilities(
        transactions=True,
        transactional_ddl=False,
        locks=True,
        nested_access=frozenset({"json"}),
        max_name_bytes=64,
        max_insert_rows=2000,
        max_insert_parameters=20_000,
        planner=PlannerTraits(has_grouping_sets=False),
    )
    dialect = MySQLDialect(capabilities.planner)
    driver_name = "pymysql"
    hook_name = "airflow.providers.mysql.hooks.mysql:MySqlHook"
    default_port = 3306
    session_class = MySQLSession

    def connect(self, *, writes: bool) -> Any:
        login, password = self.login, self.login.password
        # The hook's own driver needs a compiler to install, so the hook is used only to get an IAM token.
        if is_on(self.extra.get("iam")) and (hook := self.hook()):
            password, _ = hook.get_iam_token(hook.get_connection(login.conn_id))
        else:
            self.refuse_without_hook("mysql", "iam")
        return self.driver.connect(
            **non_empty(host=login.host, port=login.port, user=login.login, password=password, database=login.schema),
            **non_empty(unix_socket=self.extra.get("unix_socket")),
            **self._tls(),
            charset="utf8mb4",
            autocommit=True,
            connect_timeout=int(self.extra.get("connect_timeout", 30)),
            local_infile=writes and is_on(self.extra.get("local_infile")),
        )

    def lineage_name(self, table: TableName) -> tuple[str, str]:
        return f"mysql://{self.server}", dotted(table.schema or self.login.schema, table.name)

    def _tls(self) -> dict[str, Any]:
        files = as_mapping(self.extra.get("ssl")) | non_empty(
            **{k: self.extra.get(f"ssl_{k}") for k in ("ca", "cert", "key")}
        )
        mode = str(self.extra.get("ssl_mode", "VERIFY_CA" if "ca" in files else "REQUIRED" if files else "")).upper()
        if mode in ("", "PREFERRED", "DISABLED"):
            return {"ssl_disabled": mode == "DISABLED"}
        return {"ssl": files | {"verify_mode": mode != "REQUIRED", "check_hostname": mode == "VERIFY_IDENTITY"}}
