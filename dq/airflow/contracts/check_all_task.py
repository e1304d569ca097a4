"""The one task that `dq.check_all` adds to a DAG."""

from __future__ import annotations

from typing import Any

from dq.airflow import compat
from dq.airflow.contracts.gate import free_task_id
from dq.airflow.contracts.running import check_all_now
from dq.airflow.operator import DqOperator
from dq.core.backend_urls import named_in_dag
from dq.core.check_options import CheckOptions


class CheckAllOperator(DqOperator):
    input_fields = ()
    custom_operator_name = "dq.check_all"
    ui_color = "#d3f2dd"

    def __init__(self, *, check_options: CheckOptions, **kwargs: Any) -> None:
        self.check_options = check_options
        super().__init__(**kwargs)

    def run(self, context: compat.Context) -> dict[str, str]:
        return {report.contract: report.status for report in check_all_now(self.check_options)}


def check_all_task(options: CheckOptions, task_arguments: dict[str, Any]) -> compat.XComArg:
    if "task_id" not in task_arguments:
        task_arguments["task_id"] = free_task_id("check_all", task_arguments)
    named_in_dag(options.backend)
    return CheckAllOperator(check_options=options, **task_arguments).output
