"""Running an operator's SQL through its own hook, on a connection that dq can check on too."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from dq.airflow.guards.forms import RanElsewhere, SqlRunner
from dq.backends.base.backend import Backend
from dq.backends.base.session import Session
from dq.writes.existing_sql.parameters import SqlCall

_HARMLESS_HOOK_PARAMS = {"log_sql", "enable_log_db_messages", "warehouse", "application_name"}
_CATALOG_HOOK_PARAMS = {"catalog", "database", "project_id"}


@dataclass(frozen=True)
class HookSettings:
    """What an operator sets beyond its Connection. Read it early: making the hook adds to `hook_params`."""

    for_session: str | None
    changes_catalog: bool
    has_own_handler: bool

    @classmethod
    def of(cls, task: Any) -> HookSettings:
        params = set(task.hook_params or ())
        # One is the adapter, and one is BaseSQLOperator.
        makes_own_hook = sum("get_db_hook" in vars(kind) for kind in type(task).__mro__) > 2
        settings = {
            "`database`": task.database,
            "`hook_params`": params - _HARMLESS_HOOK_PARAMS,
            "its own get_db_hook": makes_own_hook,
        }
        is_airflows = getattr(task.handler, "__module__", "").startswith("airflow.providers.common.sql")
        return cls(
            next((name for name, is_set in settings.items() if is_set), None),
            bool(params & _CATALOG_HOOK_PARAMS),
            task.handler is not None and not is_airflows,
        )


class HookRunner(SqlRunner):
    def __init__(
        self, hook: Any, backend: Backend, run_sql: Callable[[list[str]], Any], settings: HookSettings
    ) -> None:
        """`run_sql` calls the hook as the operator would."""
        self._hook = hook
        self._backend = backend
        self._run_sql = run_sql
        self._settings = settings
        self._borrowed: tuple[Session, Any] | None = None
        self.conn_id = backend.name
        self.changes_catalog = settings.changes_catalog
        self.reads_row_counts = settings.has_own_handler

    @contextmanager
    def session(self) -> Iterator[Session]:
        if self._backend.capabilities.guards_any_sql:
            with closing(self._hook.get_conn()) as connection:
                if session := self._backend.session_on(connection):
                    self.conn_id, self._borrowed = session.backend.name, (session, connection)
                    try:
                        yield session
                    finally:
                        self._borrowed = None
                    return
        self.shares_connection, self.session_differs = False, self._settings.for_session
        with self._backend.writing() as session:
            yield session

    def run(self, calls: Sequence[SqlCall]) -> Any:
        texts = [call.sql for call in calls]
        if not (self._borrowed and self._borrowed[0].in_transaction):
            return self._run_sql(texts)
        lent = _LentConnection(self._borrowed[1])
        with replaced(self._hook, "get_conn", lambda: lent):
            result = self._run_sql(texts)
        if not lent.was_used:
            raise RanElsewhere(result)
        return result


class _LentConnection:
    """A connection whose transaction is dq's: the hook can neither commit nor close it."""

    autocommit = False

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self.was_used = False

    def cursor(self, *args: Any, **kwargs: Any) -> Any:
        self.was_used = True
        # DuckDB's connection is a cursor itself, and its `cursor` would be another connection.
        return self if hasattr(self._connection, "fetchall") else self._connection.cursor(*args, **kwargs)

    def commit(self) -> None:
        pass

    def close(self) -> None:
        pass

    def __enter__(self) -> _LentConnection:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        self.was_used |= name.startswith("execute")
        return getattr(self._connection, name)


@contextmanager
def replaced(hook: Any, method: str, stand_in: Callable[..., Any]) -> Iterator[None]:
    """On this one object only. A hook has no way to be given a connection, or to tell of its calls."""
    earlier = vars(hook).get(method)
    vars(hook)[method] = stand_in
    try:
        yield
    finally:
        del vars(hook)[method]
        if earlier:
            vars(hook)[method] = earlier
