"""An Iceberg catalog. A namespace is a schema."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar
from urllib.parse import unquote, urlsplit

from dq.backends.connections import ConnectionInfo
from dq.backends.lake.backend import LakeBackend
from dq.core.errors import UnknownBackend
from dq.core.names import TableName

if TYPE_CHECKING:
    from dq.backends.lake.catalog import Catalog


class IcebergBackend(LakeBackend):
    kind = "iceberg"
    library = "pyiceberg"
    lacking_types: ClassVar[Mapping[str, str]] = {"tinyint": "INTEGER", "smallint": "INTEGER"}

    def __init__(self, name: str | None, catalog: str, namespace: str | None, properties: Mapping[str, str]) -> None:
        """`properties` are added to those that PyIceberg's own configuration has for the catalog."""
        super().__init__(name, f"iceberg://{catalog}{f'/{namespace}' if namespace else ''}", namespace or "default")
        self._catalog_name = catalog
        self._properties = properties

    @classmethod
    def from_url(cls, name: str | None, url: str) -> IcebergBackend:
        parts = urlsplit(url)
        if parts.scheme != "iceberg" or not parts.netloc or parts.query or {"@", ":"} & set(parts.netloc):
            raise UnknownBackend(
                "An Iceberg URL is iceberg://CATALOG or iceberg://CATALOG/NAMESPACE. The catalog's address and login "
                "go in PyIceberg's configuration, or in a Connection."
            )
        return cls(name, unquote(parts.netloc), unquote(parts.path.strip("/")), {})

    @classmethod
    def from_connection(cls, connection: ConnectionInfo) -> IcebergBackend:
        """As in Airflow's Iceberg provider, Host is the catalog's URI, and Login and Password are an OAuth client's."""
        properties = {
            key: value if isinstance(value, str) else json.dumps(value) for key, value in connection.extra.items()
        }
        catalog = properties.pop("catalog", connection.conn_id)
        if connection.host and "://" in connection.host:
            address = urlsplit(connection.host)
            netloc = f"{address.netloc}:{connection.port}" if connection.port else None
            properties.setdefault("uri", address._replace(netloc=netloc).geturl() if netloc else connection.host)
        elif connection.host:
            catalog = connection.host
        if connection.password:
            properties.setdefault("credential", ":".join(filter(None, (connection.login, connection.password))))
        return cls(connection.conn_id, catalog, connection.schema, properties)

    def open_catalog(self) -> Catalog:
        from dq.backends.iceberg.catalog import IcebergCatalog

        return IcebergCatalog(self._catalog_name, self._properties)

    def lineage_name(self, table: TableName) -> tuple[str, str]:
        # Two Connections may give one name to different catalogs.
        catalog = self.name if "uri" in self._properties else self._catalog_name
        return f"iceberg://{catalog}", f"{table.schema or self.own_schema}.{table.name}"
