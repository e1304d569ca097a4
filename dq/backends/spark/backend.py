"""What dq can do on Spark, and how it gets a Spark session."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from importlib import import_module
from typing import Any, NoReturn
from urllib.parse import quote, unquote

from dq.backends.base.backend import AttachedData, Backend
from dq.backends.base.capabilities import Capabilities
from dq.backends.base.driver_backend import dotted, is_on
from dq.backends.base.session import Session, first_line
from dq.backends.connections import ConnectionInfo
from dq.backends.spark.dialect import SparkDialect
from dq.backends.spark.session import FRAMES, SparkSession
from dq.core import secrets
from dq.core.errors import ConnectionLost, UnknownBackend, UsageError
from dq.core.frames import frame_kind, has_shape
from dq.core.names import TableName
from dq.sql.columns import NESTED

_URL = re.compile(r"sc://(?P<host>[\w.-]+|\[[\da-fA-F:]+\])(?::(?P<port>\d+))?(?:/(?P<parameters>(?:;\w+=[^;=]*)*))?")
_DEFAULT_PORT = 15002
# pyspark's own policy retries for ten minutes.
_RETRIES = 3


class SparkBackend(Backend):
    kind = "spark"
    capabilities = Capabilities(
        transactions=False,
        transactional_ddl=False,
        locks=False,
        write_modes=frozenset(),
        attaches_frames=True,
        nested_access=NESTED,
        max_name_bytes=127,
    )
    dialect: SparkDialect = SparkDialect(capabilities.planner)

    def __init__(
        self, name: str | None, address: str, url: str | None = None, sources: Mapping[str, AttachedData] | None = None
    ) -> None:
        """With no `url`, it runs in the Spark session of its first source."""
        super().__init__(name, address)
        self._url = url
        self.sources = sources or {}

    @classmethod
    def from_url(cls, name: str | None, url: str) -> SparkBackend:
        if not (parts := _URL.fullmatch(url)):
            raise UnknownBackend(
                "Spark's URL cannot be read. Write it as sc://host:port, and any parameters after it, percent-encoded, "
                "as in sc://host:port/;use_ssl=true;token=TOKEN."
            )
        for secret in re.findall(r";\w*(?:token|secret|password)=([^;]*)", parts["parameters"] or "", re.I):
            secrets.remember(unquote(secret))
        return cls(name, f"sc://{parts['host']}:{parts['port'] or _DEFAULT_PORT}", url)

    @classmethod
    def from_connection(cls, connection: ConnectionInfo) -> SparkBackend:
        host = connection.host or ""
        if not host or (connection.conn_type == "spark" and not host.startswith("sc://")):
            raise UnknownBackend(
                f"The Connection {connection.conn_id!r} does not name a Spark Connect server. "
                "Give it the type spark_connect, and the server as its host."
            )
        use_ssl = "true" if is_on(connection.extra.get("use_ssl")) else None
        given = {"user_id": connection.login, "token": connection.password, "use_ssl": use_ssl}
        parameters = "".join(f";{key}={quote(value, safe='')}" for key, value in given.items() if value)
        port = f":{connection.port}" if connection.port else ""
        return cls.from_url(connection.conn_id, f"sc://{host.removeprefix('sc://')}{port}/{parameters}")

    @classmethod
    def of_frames(cls) -> SparkBackend:
        """For `with_sources`, whose DataFrames bring their own session."""
        return cls(None, "the DataFrame's Spark session")

    def with_sources(self, sources: Mapping[str, AttachedData]) -> SparkBackend:
        for name, source in sources.items():
            _refuse_unless_spark_batch(name, source.data)
        return SparkBackend(self.name, self.address, self._url, {**self.sources, **sources})

    def is_attached(self, table: TableName) -> bool:
        return table.schema == FRAMES

    def default_schema(self) -> None:
        """dq writes nothing here, so a table with no schema is in the session's own."""

    def lineage_name(self, table: TableName) -> tuple[str, str]:
        return self.address, dotted(table.catalog, table.schema, table.name)

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with self._spark() as spark, SparkSession(self, spark).opened(self.sources) as session:
            yield session

    def writing(self) -> NoReturn:
        raise UsageError(
            f"dq only reads from Spark, so it cannot write to {self.description} or hold a table's rows there. "
            "Call dq.split on spark.table(...), and write the two DataFrames with Spark."
        )

    def _spark(self) -> AbstractContextManager[Any]:
        if self._url:
            return self._connected(self._url)
        return nullcontext(next(iter(self.sources.values())).data.sparkSession)

    @contextmanager
    def _connected(self, url: str) -> Iterator[Any]:
        try:
            connect = import_module("pyspark.sql.connect.session")
            retries = import_module("pyspark.sql.connect.client.retries")
        except ImportError:
            raise UnknownBackend(
                f"{self.description} needs pyspark with its Connect client, which is not installed. "
                "Install it with: pip install 'airflow-dq-toolkit[spark]'"
            ) from None
        # Not through the builder, which would make it the session that the caller's own code gets.
        spark = connect.SparkSession(url)
        with closing(spark.client) as client:
            client.set_retry_policies([retries.DefaultPolicy(max_retries=_RETRIES)])
            try:
                spark.version  # noqa: B018 (the first request)
            except Exception as error:
                raise ConnectionLost(f"{self.description} cannot be reached: {first_line(error)}") from None
            try:
                yield spark
            finally:
                if ";session_id=" not in url:
                    with suppress(Exception):
                        client.release_session()


def _refuse_unless_spark_batch(name: str, data: Any) -> None:
    if frame_kind(data) != "spark":
        raise UsageError(
            f"{name} is not on the cluster, so Spark cannot check it or join to it. "
            "Make it a Spark DataFrame first, with spark.createDataFrame or spark.read."
        )
    if not has_shape(data, "sparkSession"):
        raise UsageError(f"{name} is a pandas-on-Spark frame. Pass its to_spark() instead.")
    if data.isStreaming:
        raise UsageError(f"{name} is a stream, whose rows never end. Check each batch of it, in foreachBatch.")
