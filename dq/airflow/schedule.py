"""When the running task's DAG is next scheduled, by Airflow's own timetable."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from dq.airflow import compat
from dq.core.run import RunContext

if TYPE_CHECKING:
    from dq.airflow.compat import Context

log = logging.getLogger("airflow.task.dq")

_LONGER_THAN_A_PERIOD = timedelta(days=367)


def with_schedule(run: RunContext, context: Context) -> RunContext:
    """Unchanged if the DAG has no schedule in time, or if the task need not run in each of its runs."""
    dag_run: Any = context.get("dag_run")
    try:
        return _with_schedule(run, compat.as_parsed(context["task"]), dag_run) if dag_run else run
    except Exception as error:
        # A timetable can be the user's own code, and must not cost the check.
        log.warning("The DAG's schedule could not be read (%r), so its pace says when it is overdue.", error)
        return run


def _with_schedule(run: RunContext, task: Any, dag_run: Any) -> RunContext:
    if not (dag_run.start_date and task.dag.timetable.can_be_scheduled) or _may_be_skipped(task):
        return run
    timetable = compat.scheduler_timetable(task.dag)
    for interval in _last_intervals(run, dag_run) if timetable.periodic else ():
        next_run_at = _run_after(interval, timetable, task.end_date or task.dag.end_date)
        # While a DAG catches up, the run after this one is in the past as well.
        if next_run_at is None or next_run_at > dag_run.start_date:
            return replace(run, on_schedule=True, started_at=dag_run.start_date, next_run_at=next_run_at)
    return run


def _may_be_skipped(task: Any) -> bool:
    """Whether a branch or a short circuit comes before it."""
    classes = (getattr(each, "operator_class", type(each)) for each in task.get_flat_relatives(upstream=True))
    return any(hasattr(kind, "skip_all_except") for kind in classes)


def _last_intervals(run: RunContext, dag_run: Any) -> Iterator[tuple[datetime, datetime]]:
    """What to give the timetable as its last run: this one if it was scheduled, then one that ends at its start."""
    if getattr(dag_run, "run_type", None) == "scheduled" and run.data_interval_start and run.data_interval_end:
        yield run.data_interval_start, run.data_interval_end
    # Airflow skips a period unless the last interval starts before it.
    yield dag_run.start_date - _LONGER_THAN_A_PERIOD, dag_run.start_date


def _run_after(interval: tuple[datetime, datetime], timetable: Any, end_date: Any) -> datetime | None:
    import pendulum
    from airflow.timetables.base import DataInterval, TimeRestriction

    following = timetable.next_dagrun_info(
        last_automated_data_interval=DataInterval(pendulum.instance(interval[0]), pendulum.instance(interval[1])),
        restriction=TimeRestriction(earliest=None, latest=end_date, catchup=True),
    )
    return following.run_after if following else None
