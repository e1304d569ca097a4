"""Running one operator without a DAG run, which would take far longer than its SQL."""

import itertools
from contextlib import nullcontext
from dataclasses import dataclass
from types import SimpleNamespace
from unittest import mock

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

import dq
from dq.airflow import compat
from dq.airflow.attempt import attempt_of
from tests.support.checking import contract_of
from tests.support.pipeline import POSITIVE

HOLD = {"on_fail": "quarantine", "max_held": "100%"}
_runs = itertools.count()


@dataclass
class Done:
    result: object
    reports: list
    refused: bool

    @property
    def report(self):
        return self.reports[-1]

    @property
    def protection(self):
        return self.report.protection


def execute(task, run_id=None, *, is_current=True):
    """The same `run_id` again is a retry. Of several threads, none can be the process's current task."""
    run_id = run_id or f"run {next(_runs)}"
    ids = {"dag_id": "d", "run_id": run_id, "task_id": task.task_id, "map_index": -1, "try_number": 1}
    context = {"ti": SimpleNamespace(**ids, xcom_push=mock.Mock()), "task": task, "outlet_events": mock.MagicMock()}
    with mock.patch.object(compat, "task_context", return_value=context) if is_current else nullcontext():
        try:
            return Done(task.execute(context), attempt_of(task).reports, False)
        except dq.ContractViolation:
            return Done(None, attempt_of(task).reports, True)


def operator(sql, kind=SQLExecuteQueryOperator, **arguments):
    return kind(task_id="write", conn_id="dwh", sql=sql, **arguments)


def guarded(sql, options=None, *, rules=(POSITIVE,), run_id=None, **arguments):
    """Run the SQL under a contract on `t` that wants positive amounts."""
    guard = dq.contract(contract_of(*rules), **{"record": False} | (options or {}))
    return execute(guard(operator(sql, **arguments)), run_id)
