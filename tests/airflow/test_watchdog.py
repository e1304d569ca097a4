from datetime import timedelta

import pytest
from airflow.sdk import DAG

import dq
from dq.service.record import record
from tests.support.store import START, report, task


def test_it_is_a_task_in_a_dag_and_runs_at_once_elsewhere():
    record(report(), task(on_schedule=True, next_run_at=START + timedelta(hours=1)))
    with DAG("watch") as dag:
        dq.watchdog(retries=2)
    assert [(each.task_id, each.retries) for each in dag.tasks] == [("dq_watchdog", 2)]
    assert dq.watchdog() == ["payments"]
    with pytest.raises(dq.DqError, match="no task argument such as retries"):
        dq.watchdog(retries=2)
