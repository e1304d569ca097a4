"""Recording the failure of a task or a function as a run of its contracts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from dq.airflow import compat
from dq.airflow.attempt import attempt_of
from dq.airflow.contracts.bound_contract import Guard
from dq.core.run import RunContext

if TYPE_CHECKING:
    from dq.airflow.compat import Context
    from dq.service.failures import Attempted


@contextmanager
def under_guards(
    guards: Iterable[Guard | None], context: Context | None, target: Any = None, replace_where: Any = None
) -> Iterator[None]:
    """For the work that is to give the data. Checking and publishing record their own failures."""
    with ExitStack() as contracts:
        for guard in guards:
            if guard and guard.contract is not None:
                from dq.service.failures import under_contract

                attempted = partial(_attempted, guard, context, replace_where)
                contracts.enter_context(under_contract(target, guard.contract, attempted, compat.is_failure))
        yield


def _attempted(guard: Guard, context: Context | None, replace_where: Any) -> Attempted:
    from dq.service.failures import Attempted

    # A template in the options may be the very thing that failed.
    with suppress(Exception):
        guard = guard.rendered(context)
    run = attempt_of(context["task"]).run_context(context) if context else RunContext()
    return Attempted(guard.options, run, replace_where if isinstance(replace_where, str) else None)
