"""What other runs say of one run: whether it was repeated, whether its table moved on, how its mapped siblings did."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from dq.core.report import STATUSES, Status
from dq.store.current_state import follows
from dq.store.database import reading
from dq.store.identity import Coverage
from dq.store.tables import runs

# Twice the instances that Airflow lets a task expand to by default.
_LATEST_SEARCHED = 2048


@dataclass(frozen=True)
class OtherRun:
    report_id: str
    executed_at: datetime
    status: Status
    map_index: int


@dataclass(frozen=True)
class RelatedRuns:
    later_run: OtherRun | None = None
    """The latest run that takes this one's place. That of a gate or of a mapped sibling does not."""
    table_seen_again_at: datetime | None = None
    """When the contract last ran on the same table, if that was after this run."""
    failed_siblings: tuple[OtherRun, ...] = ()
    """The other instances of its mapped task, in its DAG run, that failed or erred."""


_KNOWN = sa.select(
    *(runs.c[name] for name in OtherRun.__annotations__),
    *(runs.c[name] for name in ("contract_id", "contract_version", "dag_id", "run_id", "task_id", "data_time")),
    *(runs.c[name] for name in ("target", "selection", "scope")),
)


def related_runs(report_id: str) -> RelatedRuns:
    with reading() as connection:
        run = connection.execute(_KNOWN.where(runs.c.report_id == report_id)).first()
        if not run:
            return RelatedRuns()
        of_contract = _KNOWN.where(runs.c.contract_id == run.contract_id)
        since = of_contract.where(runs.c.executed_at > run.executed_at).order_by(runs.c.executed_at.desc())
        seen_again = connection.execute(since.where(runs.c.target == run.target).limit(1)).first()
        same_checks = since.where(runs.c.selection.in_(("", run.selection)))
        later = connection.execute(same_checks.limit(_LATEST_SEARCHED)).all()
        same_task = [runs.c[name] == getattr(run, name) for name in ("dag_id", "run_id", "task_id", "contract_version")]
        failed = of_contract.where(*same_task, runs.c.map_index != run.map_index, runs.c.status.in_(("fail", "error")))
        siblings = connection.execute(failed.order_by(runs.c.map_index)).all() if run.map_index >= 0 else []
    seen_again_at = seen_again.executed_at if seen_again else None
    return RelatedRuns(_successor(run, later), seen_again_at, tuple(map(_as_other, siblings)))


def _successor(run: Any, newest_first: Any) -> OtherRun | None:
    """If the latest DAG run has several candidates, it is the run's own instance, or else the worst of them."""
    found = [newer for newer in newest_first if _repeats(newer, run)]
    if not found:
        return None
    newest = found[0]
    together = [
        each for each in found if newest.dag_id and (each.dag_id, each.run_id) == (newest.dag_id, newest.run_id)
    ]
    own_first = max(together or [newest], key=lambda each: (_same_instance(each, run), STATUSES.index(each.status)))
    return _as_other(own_first)


def _repeats(newer: Any, run: Any) -> bool:
    now, then = (Coverage.from_columns(each.target, each.selection, each.scope) for each in (newer, run))
    if then.slice and run.status != "pass" and now.slice != then.slice:
        return False
    return follows(newer, run) and (now.includes(then) or _same_instance(newer, run))


def _same_instance(one: Any, other: Any) -> bool:
    same = all(getattr(one, name) == getattr(other, name) for name in ("dag_id", "task_id", "map_index"))
    return bool(one.dag_id) and same


def _as_other(row: Any) -> OtherRun:
    return OtherRun(*(getattr(row, name) for name in OtherRun.__annotations__))
