"""A read-only backend around a user's executor: any object that has `query(sql)`."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NoReturn, TypeVar

from sqlglot import exp

from dq.backends import registry
from dq.backends.base.backend import Backend
from dq.backends.base.capabilities import Capabilities
from dq.backends.base.session import Rows, Session, first_line
from dq.core.errors import BackendError, ConnectionLost, DqError, UsageError
from dq.core.names import TableName
from dq.sql import build
from dq.sql.columns import Column, Kind, Relation
from dq.sql.dialect import Dialect, PlannerTraits

T = TypeVar("T")

_ROWS_TO_INFER_TYPES = 100
_KINDS: tuple[tuple[type | tuple[type, ...], Kind], ...] = (
    (bool, "boolean"), (int, "integer"), (Decimal, "decimal"), (float, "float"), (str, "text"),
    (datetime, "timestamp"), (date, "date"), (time, "time"), (timedelta, "interval"),
    ((bytes, memoryview), "binary"), ((list, tuple), "array"), (dict, "object"),
)  # fmt: skip


class ExecutorBackend(Backend):
    kind = "executor"
    capabilities = Capabilities(transactions=False, transactional_ddl=False, locks=False, write_modes=frozenset())

    def __init__(self, name: str, factory: Callable[[str], Any]) -> None:
        super().__init__(name, "a registered executor")
        self._factory = factory
        self.dialect = Dialect()

    @classmethod
    def from_url(cls, name: str | None, url: str) -> NoReturn:
        raise UsageError("An executor is created by its factory, not from a URL or a Connection.")

    from_connection = from_url  # type: ignore[assignment]

    @contextmanager
    def reading(self) -> Iterator[Session]:
        try:
            executor = self._factory(self.name)
        except Exception as error:
            raise ConnectionLost(f"The executor for {self.name!r} could not be created: {first_line(error)}") from None
        self.dialect = _dialect_named(getattr(executor, "dialect", None))
        try:
            yield ExecutorSession(self, executor)
        finally:
            if hasattr(executor, "close"):
                executor.close()

    def writing(self) -> AbstractContextManager[Session]:
        raise UsageError(f"{self.name!r} is an executor, which can be checked but not written to. Use on_fail='fail'.")

    def lineage_name(self, table: TableName) -> tuple[str, str]:
        return self.name, ".".join(table.parts)


class ExecutorSession(Session):
    def __init__(self, backend: Backend, executor: Any) -> None:
        super().__init__(backend, writes=False)
        self._executor = executor

    def watched(self, work: Callable[[], T]) -> T:
        """Runs in the caller's thread, because some objects, such as sqlite3's, work only in the one that made them."""
        timer = threading.Timer(self.timeout_s, self.cancel)
        if self.timeout_s:
            timer.start()
        try:
            return work()
        except DqError:
            raise
        except Exception as error:
            raise (self.timed_out() if timer.finished.is_set() else self.translate_error(error)) from None
        finally:
            timer.cancel()

    def cancel(self) -> None:
        if hasattr(self._executor, "cancel"):
            self._executor.cancel()

    def find(self, name: TableName) -> Relation | None:
        with suppress(BackendError):
            if found := super().find(name):
                return found
        # With no information_schema, the columns' types are inferred from a few rows.
        try:
            found_rows = self.query(build.select([exp.Star()], build.table(name), limit=_ROWS_TO_INFER_TYPES))
        except BackendError as error:
            raise BackendError(f"{name} cannot be read: {error}") from None
        columns = (_column(n, [row[i] for row in found_rows.rows]) for i, n in enumerate(found_rows.names))
        return Relation(name, tuple(columns))

    def _run(self, sql: str, parameters: Any, max_rows: int | None) -> Rows:
        names, rows = self._executor.query(sql)
        return Rows(list(names), [tuple(row) for row in rows][:max_rows])


def _dialect_named(name: object) -> Dialect:
    """dq's own dialect for PostgreSQL and DuckDB. For any other name, standard SQL as sqlglot translates it."""
    if name in ("postgres", "postgresql", "duckdb") and (warehouse := registry.by_type(str(name))):
        return warehouse.load().dialect
    generic = type("ExecutorDialect", (Dialect,), {"name": name if isinstance(name, str) else ""})
    dialect: Dialect = generic(PlannerTraits(has_grouping_sets=name != "mysql"))
    return dialect


def _column(name: str, values: list[Any]) -> Column:
    value = next((value for value in values if value is not None), None)
    if isinstance(value, datetime) and value.tzinfo:
        return Column(name, "timestamptz", "timestamptz")
    unlisted: Kind = "null" if value is None else "other"
    kind = next((kind for types, kind in _KINDS if isinstance(value, types)), unlisted)
    return Column(name, "double" if kind == "float" else kind, kind)
