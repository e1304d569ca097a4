"""The adapter for `SQLExecuteQueryOperator` and its subclasses."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dq.airflow.contracts.bound_contract import Guard
from dq.airflow.guards.operator import GuardedOperator

if TYPE_CHECKING:
    from dq.airflow.compat import Context
    from dq.airflow.guards.sql_watch import SqlWatch


class GuardedSqlOperator(GuardedOperator):
    """The operator's own `execute` runs. dq steps in where that hands the task's SQL to the hook."""

    dq_watch: SqlWatch | None = None

    def dq_run(self, work: Callable[[], Any], guards: list[Guard], context: Context) -> Any:
        from dq.airflow.guards.sql_watch import SqlWatch

        if not (watch := SqlWatch.of(self, guards, context)):
            return super().dq_run(work, guards, context)
        self.dq_watch = watch
        try:
            return watch.run(work)
        finally:
            self.dq_watch = None

    def get_db_hook(self) -> Any:
        hook = super().get_db_hook()  # type: ignore[misc]
        return self.dq_watch.watched(hook) if self.dq_watch else hook


def is_sql_operator(kind: type) -> bool:
    """By name, because the provider need not be installed."""
    return any(
        base.__name__ == "SQLExecuteQueryOperator" and base.__module__.startswith("airflow.providers.common.sql")
        for base in kind.__mro__
    )
