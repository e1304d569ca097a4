"""airflow-dq's way of putting a contract in a DAG, with its arguments and defaults, as one task."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from dq.airflow.attempt import attempt_of
from dq.airflow.contracts.bound_contract import Guard
from dq.airflow.contracts.gate import CheckOperator, free_task_id
from dq.airflow.contracts.running import check_now
from dq.core.check_options import CheckOptions, Policy
from dq.core.errors import CheckError, ContractViolation

if TYPE_CHECKING:
    from dq.airflow.compat import Context
    from dq.core.report import Report, Result


class ContractChecksOperator(CheckOperator):
    """Only `on_fail="fail"` fails this task, and the next task reads the table itself, whatever the verdict."""

    def __init__(self, *, return_result: bool = False, **kwargs: Any) -> None:
        self.return_result = return_result
        super().__init__(**kwargs)

    def run(self, context: Context) -> list[dict[str, Any]] | None:
        # airflow-dq measures ages from the logical date.
        as_of = getattr(context.get("dag_run"), "logical_date", None)
        try:
            check_now(None, replace(self.guard, options=replace(self.guard.options, as_of=as_of)))
        except (ContractViolation, CheckError):
            if self.guard.options.on_fail == "fail":
                raise
        report = attempt_of(self).reports[-1]
        return [_as_check_result(result, report) for result in report.results] if self.return_result else None

    def reports_on_product(self, reports: list[Report]) -> list[Report]:
        # Held rows were only copied, so holding them does not make the table meet its contract.
        return [replace(report, published=None) for report in reports]


def _as_check_result(result: Result, report: Report) -> dict[str, Any]:
    held = sum(rows.total for rows in report.held if rows.check_name == result.check_name)
    kept = ("check_name", "dataset", "dimension", "severity", "status", "observed_value", "expected")
    counts = ("rows_scanned", "rows_failed", "duration_ms")
    return {name: getattr(result, name) for name in kept + counts} | {
        "sample_ref": f"quarantined {held} rows" if held else None,
        "sample_json": json.dumps(result.sample) if result.sample else None,
        "owner": report.owner,
        "contract_id": report.contract_id,
        "contract_version": report.contract_version,
    }


def build_contract_checks(
    contract: str,
    backend: str,
    on_fail: Policy = "warn",
    *,
    select: Sequence[str] | None = None,
    retries: int = 0,
    retry_delay_s: float | None = None,
    pool: str | None = None,
    execution_timeout_s: float | None = None,
    max_active_tis_per_dag: int | None = None,
    return_result: bool = False,
) -> ContractChecksOperator:
    """Add the task `dq_check__<id>_v<N>`, which checks the contract's dataset. A rule with no severity only warns.

    Args:
        contract: A ref such as "payments@v1".
        backend: An Airflow Connection's id, a configured name or a SQLAlchemy URL.
        on_fail: "fail" fails the task and "warn" does not. "quarantine" does not either, and copies the bad rows to the
            quarantine table.
        select: Globs over check names, to run only those checks. One that matches nothing is an error.
        retries: How often Airflow retries the task when a check could not be measured.
        retry_delay_s: Seconds between tries.
        pool: The Airflow pool that the task runs in.
        execution_timeout_s: Seconds after which Airflow stops the task.
        max_active_tis_per_dag: How many instances of the task may run at once.
        return_result: Whether the task returns its results, as a list of dicts.
    """
    options = CheckOptions(backend, on_fail, select or None, unstated_severity="warning", copy_only=True)
    given: dict[str, Any] = {
        "retry_delay": None if retry_delay_s is None else timedelta(seconds=retry_delay_s),
        "execution_timeout": None if execution_timeout_s is None else timedelta(seconds=execution_timeout_s),
        "pool": pool,
        "max_active_tis_per_dag": max_active_tis_per_dag,
    }
    return ContractChecksOperator(
        task_id=free_task_id(f"dq_check__{contract}", {}),
        target=None,
        guard=Guard(contract, options),
        return_result=return_result,
        retries=retries,
        **{name: value for name, value in given.items() if value is not None},
    )
