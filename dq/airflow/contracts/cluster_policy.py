"""A cluster policy, for the tasks that dq cannot reach as they are built. Airflow applies it to each parsed task."""

from __future__ import annotations

import sys
from typing import Any

from airflow.policies import hookimpl


@hookimpl
def task_policy(task: Any) -> None:
    """Gives Assets to mapped tasks, and makes `@dq.contract` beneath `@task` or `@asset` work as it does above."""
    # A file that used nothing of dq's is spared the import.
    if "dq.core.table" in sys.modules:
        from dq.airflow.contracts.foreign_operators import apply_contracts

        apply_contracts(task)
