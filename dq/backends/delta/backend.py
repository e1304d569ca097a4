"""A folder of Delta tables, on disk or in S3. A subfolder is a schema."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import parse_qsl, unquote, urlsplit

from dq.backends.connections import ConnectionInfo, find_connection
from dq.backends.lake.backend import LakeBackend
from dq.core.errors import UnknownBackend, suggest
from dq.core.names import TableName

if TYPE_CHECKING:
    from dq.backends.lake.catalog import Catalog

TOP = "main"
"""The schema of the tables that are directly in the folder."""

_URL_OPTIONS = ("schema", "aws_conn_id", "endpoint_url", "region_name")
_STORAGE_OPTIONS = {
    "aws_access_key_id": "aws_access_key_id",
    "aws_secret_access_key": "aws_secret_access_key",
    "aws_session_token": "aws_session_token",
    "endpoint_url": "aws_endpoint_url",
    "region_name": "aws_region",
}
_OTHER_LOGINS = ("role_arn", "profile_name")
_HOW = "Write it as delta:///path/to/lake or delta+s3://bucket/lake."


class DeltaBackend(LakeBackend):
    kind = "delta"
    library = "deltalake"
    lacking_types: ClassVar[Mapping[str, str]] = {"time": "VARCHAR", "uuid": "VARCHAR"}

    def __init__(self, name: str | None, folder: str, extra: Mapping[str, Any], address: str | None = None) -> None:
        """`folder` is a path or an s3:// URL, and `extra` has the extras of a Connection."""
        self._in_s3 = folder.startswith("s3://")
        if "%" in folder or ("://" in folder and not self._in_s3):
            raise UnknownBackend("A Delta lake is a folder on disk or under s3://, with no % in its path.")
        self.folder = folder.rstrip("/") if self._in_s3 else str(Path(folder).expanduser().resolve())
        self._extra = extra
        own_address = f"delta+{self.folder}" if self._in_s3 else f"delta://{self.folder}"
        super().__init__(name, address or own_address, extra.get("schema") or TOP)

    @classmethod
    def from_url(cls, name: str | None, url: str) -> DeltaBackend:
        parts = urlsplit(url)
        extra = dict(parse_qsl(parts.query))
        if "@" in parts.netloc or "@" in extra.get("endpoint_url", ""):
            raise UnknownBackend("A Delta lake's URL takes no login. Add ?aws_conn_id=..., or set AWS's variables.")
        if unknown := extra.keys() - set(_URL_OPTIONS):
            raise UnknownBackend(f"A Delta lake's URL has no option {min(unknown)!r}. {suggest('', _URL_OPTIONS)}")
        if parts.scheme == "delta+s3" and parts.netloc:
            return cls(name, f"s3://{parts.netloc}{unquote(parts.path)}", extra, url)
        if parts.scheme == "delta" and parts.path and not parts.netloc:
            return cls(name, unquote(parts.path), extra, url)
        raise UnknownBackend(f"The Delta lake's URL cannot be read. {_HOW}")

    @classmethod
    def from_connection(cls, connection: ConnectionInfo) -> DeltaBackend:
        if not connection.host:
            raise UnknownBackend(f"The Connection {connection.conn_id!r} needs the lake's folder as its Host.")
        if connection.host.startswith("s3://") and connection.schema:
            # In a Connection's URI, the path after the bucket is parsed as the schema.
            folder = f"{connection.host.rstrip('/')}/{connection.schema}"
            return cls(connection.conn_id, folder, _with_keys(connection))
        return cls(connection.conn_id, connection.host, {"schema": connection.schema, **_with_keys(connection)})

    def open_catalog(self) -> Catalog:
        from dq.backends.delta.catalog import DeltaCatalog

        return DeltaCatalog(self.folder, TOP, self._storage_options() if self._in_s3 else None)

    def lineage_name(self, table: TableName) -> tuple[str, str]:
        schema = table.schema or self.own_schema
        path = "/".join([self.folder, *([] if schema == TOP else [schema]), table.name])
        if not self._in_s3:
            return "file", path
        bucket, _, key = path.removeprefix("s3://").partition("/")
        return f"s3://{bucket}", key

    def _storage_options(self) -> dict[str, str]:
        extra = dict(self._extra)
        if conn_id := extra.get("aws_conn_id"):
            if not (connection := find_connection(conn_id)):
                raise UnknownBackend(f"No Airflow Connection is named {conn_id!r}, which aws_conn_id asks for.")
            extra = _with_keys(connection) | extra
        if other := next((name for name in _OTHER_LOGINS if extra.get(name)), None):
            raise UnknownBackend(
                f"dq cannot log in to a Delta lake with {other}. Give the Connection keys, or leave the login to "
                "AWS's variables or the machine's role."
            )
        stated = {option: str(extra[name]) for name, option in _STORAGE_OPTIONS.items() if extra.get(name)}
        if stated.get("aws_endpoint_url", "").startswith("http://"):
            stated["allow_http"] = "true"
        return stated | {name: str(value) for name, value in extra.get("storage_options", {}).items()}


def _with_keys(connection: ConnectionInfo) -> dict[str, Any]:
    keys = {"aws_access_key_id": connection.login, "aws_secret_access_key": connection.password}
    return connection.extra | {name: value for name, value in keys.items() if value}
