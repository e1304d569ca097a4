"""What Trino can do, and how to log in to it."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from dq.backends.base.capabilities import Capabilities
from dq.backends.base.driver_backend import DriverBackend, as_mapping, dotted, non_empty
from dq.backends.connections import ConnectionInfo
from dq.backends.trino.dialect import TrinoDialect
from dq.backends.trino.session import TrinoSession
from dq.core.names import TableName
from dq.sql.columns import NESTED
from dq.sql.dialect import PlannerTraits

_JSON_EXTRAS = ("session_properties", "client_tags", "roles", "http_headers", "extra_credential")
_URL_EXTRAS = {
    "access_token": "jwt__token",
    "cert": "certs__client_cert_path",
    "key": "certs__client_key_path",
    "http_scheme": "protocol",
}


class TrinoBackend(DriverBackend):
    kind = "trino"
    capabilities = Capabilities(
        transactions=False,
        transactional_ddl=False,
        locks=False,
        parallel_reads=True,
        nested_access=NESTED,
        max_name_bytes=127,
        paramstyle="qmark",
        max_insert_rows=50_000,
        # With more columns, the code that Trino compiles for a statement grows past its size limit.
        planner=PlannerTraits(max_columns=400),
    )
    dialect = TrinoDialect(capabilities.planner)
    driver_name = "trino"
    hook_name = "airflow.providers.trino.hooks.trino:TrinoHook"
    default_port = 8080
    session_class = TrinoSession

    @staticmethod
    def as_connection(url: ConnectionInfo) -> ConnectionInfo:
        catalog, _, schema = (url.schema or "system").partition("/")
        extra = {_URL_EXTRAS.get(name, name): value for name, value in url.extra.items()}
        auth = "jwt" if "jwt__token" in extra else "certs" if "certs__client_cert_path" in extra else None
        # Trino accepts credentials only over HTTPS.
        protocol = "https" if auth or url.password or url.port == 443 else "http"
        return replace(
            url, schema=schema or None, extra={"catalog": catalog, "auth": auth, "protocol": protocol} | extra
        )

    @property
    def catalog(self) -> str:
        return str(self.extra.get("catalog", "hive"))

    def location(self) -> str:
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
            **non_empty(user=login.login, schema=login.schema, auth=self._auth(), timezone=extra.get("timezone")),
            **non_empty(**parsed),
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
