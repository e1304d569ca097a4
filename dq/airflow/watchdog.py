"""`dq.watchdog`: the task that notices when another DAG has stopped."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

from dq.airflow.compat import BaseOperator
from dq.airflow.contracts.running import building_dag, refuse_while_parsing
from dq.airflow.tasks.base import with_task_id
from dq.core.errors import UsageError

if TYPE_CHECKING:
    from dq.airflow.compat import Context

log = logging.getLogger("airflow.task.dq")


class WatchdogOperator(BaseOperator):
    def execute(self, context: Context) -> list[str]:
        return _watch()


def watchdog(**task_arguments: Any) -> Any:
    """Alert on each contract that is overdue or has run again, and send the alerts that are waiting.

    In a DAG's body it adds one task; give that DAG a schedule of a few minutes. Anywhere else it runs now. Either way
    the result is the ids of the overdue contracts.

    Args:
        **task_arguments: Only in a DAG's body: Airflow's arguments for the task, such as `task_id` and `retries`.
    """
    if "dag" in task_arguments or building_dag():
        return WatchdogOperator(**with_task_id("dq_watchdog", task_arguments)).output
    refuse_while_parsing("dq.watchdog", "Move it into the body of a DAG with a schedule, where it adds a task.")
    if task_arguments:
        name = next(iter(task_arguments))
        raise UsageError(f"dq.watchdog runs at once here, so it takes no task argument such as {name}. Drop it.")
    return _watch()


def _watch() -> list[str]:
    from dq.alerts.outbox import undelivered
    from dq.service import metrics
    from dq.service.watch import watch

    overdue = watch()
    for late in overdue:
        log.warning("%s is overdue. %s", late.contract_id, late.reason)
    waiting = len(undelivered())
    log.info("Overdue contracts: %d. Alerts still waiting: %d.", len(overdue), waiting)
    metrics.emit_watched(len(overdue), waiting)
    return [late.contract_id for late in overdue]
