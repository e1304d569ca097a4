"""Running checks in a Spark session, classic or Connect, that may be the caller's own.

Spark fixes an expression's time zone and ANSI mode when it analyses a query, but reads files with the settings of the
moment at which the query runs. So only dq's own SQL is analysed with dq's settings. The caller's DataFrame is analysed
before, and everything runs afterwards, with the caller's: the rows that are checked are those that the caller sees.
"""

from __future__ import annotations

import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from sqlglot import exp

from dq.backends.base.backend import AttachedData
from dq.backends.base.session import Rows, Session, first_line
from dq.backends.spark.dialect import SparkDialect
from dq.core.errors import BackendError, ConnectionLost, UsageError
from dq.core.frames import has_shape, refuse_unusable_names
from dq.core.names import TableName, matching
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Relation

if TYPE_CHECKING:
    from dq.backends.spark.backend import SparkBackend

T = TypeVar("T")

FRAMES = "dq_frames"
"""The schema that attached DataFrames seem to be in. Each is really a temporary view with a name that no one has."""

_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    # Without ANSI mode, text that is not a number is cast to NULL, which would pass every range check.
    "spark.sql.ansi.enabled": "true",
    "spark.sql.ansi.enforceReservedKeywords": "false",
    "spark.sql.caseSensitive": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.parser.quotedRegexColumnNames": "false",
}
# One check must not take another's settings for the caller's.
_one_check_at_a_time = threading.RLock()


class SparkSession(Session):
    dialect: SparkDialect

    def __init__(self, backend: SparkBackend, spark: Any) -> None:
        super().__init__(backend, writes=False)
        self._spark = spark
        self._is_connect = has_shape(spark, "session_id")
        self._tag = _new_name()
        self._views: dict[str, str] = {}
        self._cleanup = ExitStack()
        self._callers_settings: dict[str, str | None] = {}
        """Those that differ from dq's. None is one that was never set."""

    @contextmanager
    def opened(self, sources: Mapping[str, AttachedData]) -> Iterator[SparkSession]:
        with self._cleanup:
            if sources:
                self._cleanup.enter_context(_one_check_at_a_time)
            self._callers_settings = self.watched(self._differing_settings)
            for name, source in sources.items():
                self.attach(name, source.data)
            yield self

    def attach(self, name: str, frame: Any) -> None:
        """Have the DataFrame be the table of this name, in place of any earlier one."""
        view = _new_name()
        refuse_unusable_names(self.watched(lambda: frame.columns))
        self._cleanup.callback(self._drop, view, frame.sparkSession)
        # Dropping a view of the frame itself would also take the frame out of Spark's cache.
        self.watched(lambda: frame.where("true").createTempView(view))
        if not self.watched(lambda: self._spark.catalog.tableExists(view)):
            raise UsageError(f"{name} belongs to another Spark session. Make all the DataFrames in one.")
        self._views[name] = view

    def lazy(self, query: Sql) -> Any:
        """The query as a DataFrame that outlives this session, and means the same under any settings."""
        return self.watched(partial(self._analysed, self._on_views(query), _new_name()))

    def checkpointed(self, frame: Any) -> Any:
        """The same rows, kept on the executors, with no plan behind them."""

        def checkpoint() -> Any:
            if self._is_connect:
                # pyspark gives the result to the thread's active session, whichever the frame belongs to.
                self._spark._active_session.session = self._spark
            return frame.localCheckpoint()

        return self.watched(checkpoint)

    def watched(self, work: Callable[[], T]) -> T:
        def tagged() -> T:
            # `cancel` finds the work by this tag. It belongs to the thread, which ends with the work.
            if self._is_connect:
                self._spark.addTag(self._tag)
            else:
                self._spark.sparkContext.addJobTag(self._tag)
                self._spark.sparkContext.setInterruptOnCancel(True)
            return work()

        return super().watched(tagged)

    def query(self, statement: Sql | str, parameters: Any = None, *, max_rows: int | None = None) -> Rows:
        sql = statement if isinstance(statement, str) else self._on_views(statement)
        return super().query(sql, parameters, max_rows=max_rows)

    def tables(self, like: TableName | None = None) -> list[TableName]:
        if like is None:
            return list(map(_name_of, self.watched(self._spark.catalog.listTables)))
        if like.schema in (None, FRAMES) and (attached := matching(like.name, self._views)):
            return [TableName(name, FRAMES) for name in attached]
        return self.watched(partial(self._in_catalog, self.dialect.render(build.table(like))))

    def tables_of_schema(self, schema: str | None, catalog: str | None) -> list[TableName]:
        def listed() -> list[TableName]:
            spark = self._spark.catalog
            names = [schema] if schema else [each.name for each in spark.listDatabases()]
            schemas = [self.dialect.render(build.table(TableName(name, catalog))) for name in names]
            tables = (table for name in filter(spark.databaseExists, schemas) for table in spark.listTables(name))
            return [_name_of(table) for table in tables if not table.isTemporary]

        return self.watched(listed)

    def describe(self, table: TableName) -> Relation:
        sql = self._on_views(build.select([exp.Star()], build.table(table)))

        def read_columns() -> Relation:
            with self._own_settings():
                return Relation(table, self.dialect.columns_of(self._spark.sql(sql)))

        return self.watched(read_columns)

    @property
    def utc_statement(self) -> str:
        return "SET TIME ZONE 'UTC'"

    def cancel(self) -> None:
        if self._is_connect:
            self._spark.interruptTag(self._tag)
        else:
            # A classic session's `interruptTag` knows only the tags of the thread that calls it.
            self._spark.sparkContext.cancelJobsWithTag(self._tag)

    def translate_error(self, error: Exception) -> BackendError:
        # A Java exception that pyspark does not know starts with the name of the method that was called.
        cause = first_line(Exception(java.toString()) if (java := getattr(error, "java_exception", None)) else error)
        if isinstance(error, OSError) or "RETRIES_EXCEEDED" in cause or "StatusCode.UNAVAILABLE" in str(error):
            return ConnectionLost(f"{self.backend.description} cannot be reached: {cause}")
        return BackendError(cause)

    def _run(self, sql: str, parameters: Any, max_rows: int | None) -> Rows:
        view = _new_name()
        try:
            result = self._analysed(sql, view)
            # `collect` would give each instant in this machine's time zone, without saying so.
            table = (result if max_rows is None else result.limit(max_rows)).toArrow()
        finally:
            if self._is_connect:
                self._drop(view, self._spark)
        return Rows(table.column_names, list(zip(*(column.to_pylist() for column in table.columns), strict=True)))

    def _analysed(self, sql: str, view: str) -> Any:
        with self._own_settings():
            frame = self._spark.sql(sql)
            if not self._is_connect:
                return frame
            # Connect analyses a DataFrame anew for each action, but a view of one only once.
            frame.createTempView(view)
        return self._spark.table(view)

    def _on_views(self, statement: Sql) -> str:
        tree = statement.copy()
        for table in [table for table in tree.find_all(exp.Table) if table.db == FRAMES and table.name in self._views]:
            table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
            table.set("this", build.identifier(self._views[table.name]))
            table.set("db", None)
        return self.dialect.render(tree)

    def _in_catalog(self, name: str) -> list[TableName]:
        catalog = self._spark.catalog
        with self._own_settings():
            return [_name_of(catalog.getTable(name))] if catalog.tableExists(name) else []

    def _differing_settings(self) -> dict[str, str | None]:
        conf = self._spark.conf
        return {key: conf.get(key, None) for key, value in _SETTINGS.items() if conf.get(key) != value}

    @contextmanager
    def _own_settings(self) -> Iterator[None]:
        conf = self._spark.conf
        with ExitStack() as restore:
            for key, value in self._callers_settings.items():
                restore.callback(partial(conf.unset, key) if value is None else partial(conf.set, key, value))
                conf.set(key, _SETTINGS[key])
            yield

    @staticmethod
    def _drop(view: str, spark: Any) -> None:
        # The view ends with its session anyway, and this must not hide the error that ended the check.
        with suppress(Exception):
            spark.catalog.dropTempView(view)


def _new_name() -> str:
    return f"dq_{uuid.uuid4().hex}"


def _name_of(table: Any) -> TableName:
    """Spark gives a name back as it was asked for, though its own catalog keeps names in lower case."""
    stored = str.lower if table.catalog == "spark_catalog" else str
    return TableName(stored(table.name), stored(".".join(table.namespace or ())) or None, table.catalog)
