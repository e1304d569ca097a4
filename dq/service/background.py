"""The background of a run that did not pass: since when, what changed then, and what is upstream and downstream."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from dq.service.dependents import dependencies_of
from dq.service.overview import State, contract_overviews
from dq.store.airflow_metadata import AirflowUnreadable, dag_version_numbers
from dq.store.streaks import Circumstances, RunStreaks, Streak, streaks_of

_FAILING: tuple[State, ...] = ("error", "fail", "broken", "overdue")
_MAX_COLUMNS_NAMED = 10


@dataclass(frozen=True)
class Onset:
    """The first of the runs in a row in which a check did not pass."""

    check_name: str
    report_id: str
    data_time: datetime
    runs: int
    changes: list[str] | None
    """How that run differed from the one before. None if the store has no earlier one."""


@dataclass(frozen=True)
class FailingContract:
    contract_id: str
    state: State
    report_id: str | None


@dataclass(frozen=True)
class Background:
    onsets: list[Onset]
    upstream_contracts: int
    failing_upstream: list[FailingContract]
    """As they stand now."""
    downstream_dags: list[str]
    note: str | None
    """Why Airflow's DAGs are not known."""


def background_of(report_id: str) -> Background | None:
    """None if there is no such run."""
    if (run := streaks_of(report_id)) is None:
        return None
    dependencies = dependencies_of(run.contract_id)
    numbers = _dag_version_numbers(run)
    return Background(
        [_onset(streak, numbers) for streak in run.streaks],
        len(dependencies.upstream_contracts),
        _failing(dependencies.upstream_contracts),
        dependencies.downstream_dags,
        dependencies.note,
    )


def _failing(contract_ids: Sequence[str]) -> list[FailingContract]:
    known = {each.contract_id: each for each in contract_overviews()} if contract_ids else {}
    found = (known[id] for id in contract_ids if id in known)
    return [FailingContract(each.contract_id, each.state, each.report_id) for each in found if each.state in _FAILING]


def _dag_version_numbers(run: RunStreaks) -> dict[str, int]:
    sides = (side for streak in run.streaks for side in (streak.before, streak.first))
    ids = {side.dag_version_id for side in sides if side and side.dag_version_id}
    if run.dag_id and len(ids) > 1:
        with suppress(AirflowUnreadable):
            return dag_version_numbers(run.dag_id, ids)
    return {}


def _onset(streak: Streak, dag_versions: Mapping[str, int]) -> Onset:
    changes = list(_changes(streak.before, streak.first, dag_versions)) if streak.before else None
    return Onset(streak.check_name, streak.first.report_id, streak.first.data_time, streak.runs, changes)


def _changes(old: Circumstances, new: Circumstances, dag_versions: Mapping[str, int]) -> Iterator[str]:
    if old.contract_version != new.contract_version:
        yield f"The contract went from v{old.contract_version} to v{new.contract_version}."
    elif old.contract_checksum and old.contract_checksum != new.contract_checksum:
        yield f"The text of the contract's v{new.contract_version} was edited."
    if old.column_types and new.column_types:
        yield from _column_changes(old.column_types, new.column_types)
    if old.dag_version_id and new.dag_version_id and old.dag_version_id != new.dag_version_id:
        was, now = dag_versions.get(old.dag_version_id), dag_versions.get(new.dag_version_id)
        yield f"The DAG went from v{was} to v{now}." if was and now else "The DAG had a new version."


def _column_changes(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    changed = {
        "Columns added": [name for name in new if name not in old],
        "Columns removed": [name for name in old if name not in new],
        "Types changed": [
            f"{name} from {old[name]} to {type}" for name, type in new.items() if old.get(name, type) != type
        ],
    }
    for title, names in changed.items():
        more = f" and {len(names) - _MAX_COLUMNS_NAMED:,} more" if len(names) > _MAX_COLUMNS_NAMED else ""
        if names:
            yield f"{title}: {', '.join(names[:_MAX_COLUMNS_NAMED])}{more}."
