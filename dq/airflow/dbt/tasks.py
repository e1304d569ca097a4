"""`dq.dbt_models`, and the operator of its tasks."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dq.airflow import compat
from dq.airflow.contracts.bound_contract import Guard
from dq.airflow.dbt.parse_cache import cache_folder, parsed, steps_for_dag
from dq.airflow.dbt.project import Project
from dq.airflow.dbt.steps import Step
from dq.airflow.operator import DqOperator
from dq.contracts import folder
from dq.core.check_options import CheckOptions
from dq.core.errors import UsageError, suggest
from dq.core.options import flag
from dq.core.table import Metadata, Table

if TYPE_CHECKING:
    from dq.airflow.compat import Context, TaskGroup


@dataclass(frozen=True, repr=False)
class _Shared:
    """What all tasks of one call have in common."""

    project: Project
    conn_id: str
    options: CheckOptions
    nodes: frozenset[str]

    def __deepcopy__(self, _memo: object) -> _Shared:
        return self


class DbtModelOperator(DqOperator):
    template_fields: Sequence[str] = ("dbt_vars", "full_refresh")
    input_fields = ()
    output_fields = ("table",)
    custom_operator_name = "dq.dbt_models"

    def __init__(self, *, shared: _Shared, step: Step, contract: Any, full_refresh: bool | str, **kwargs: Any) -> None:
        self.shared = shared
        self.step = step
        self.contract = contract
        self.dbt_vars = dict(shared.project.vars)
        self.full_refresh = full_refresh
        self.table = Table(step.table, shared.conn_id, Metadata(step.schema)) if step.table else None
        super().__init__(**kwargs)

    @classmethod
    def promises(cls, task: Any) -> list[Any]:
        """To find a contract by its dataset, each parse would have to read them all. So it is looked for by id."""
        contract = task.contract or task.step.contract
        if contract is None and task.table and task.step.name.isidentifier() and folder.versions(task.step.name):
            contract = task.step.name
        return [contract] if contract else []

    def run(self, context: Context) -> Table | None:
        from dq.airflow.dbt.build import Build

        shared = self.shared
        project = replace(shared.project, vars=self.dbt_vars)
        # Variables that change with each run must not make the next parse of the DAG call dbt.
        now = parsed(project, cache_folder(shared.project) / ("" if project == shared.project else "rendered"))
        options = Guard(None, shared.options).rendered(context).options
        step = self._current(now.steps)
        try:
            full_refresh = flag(str(self.full_refresh))
        except ValueError:
            raise UsageError(f"full_refresh must be true or false, not {self.full_refresh!r}.") from None
        self.table = Build(project, now, step, shared.conn_id, self.contract, options, full_refresh, context).run()
        return self.table

    def _current(self, steps: Sequence[Step]) -> Step:
        fix = "Let Airflow parse the DAG again, after `dbt parse` if the project has a target/manifest.json."
        step = next((step for step in steps if step.node == self.step.node), None)
        if step is None or not set(step.upstream) <= set(self.step.upstream):
            raise UsageError(f"{self.step.name} is gone or reads other models than when the DAG was parsed. {fix}")
        if new := [other.name for other in steps if other.node not in self.shared.nodes]:
            self.log.warning("This DAG has no task for %s. %s", ", ".join(new), fix)
        return step


def dbt_models(
    project_dir: str | os.PathLike[str],
    conn_id: str = "dwh",
    select: Sequence[str] | str | None = None,
    profiles_dir: str | os.PathLike[str] | None = None,
    dbt_executable: str | os.PathLike[str] = "dbt",
    *,
    exclude: Sequence[str] | str | None = None,
    target: str | None = None,
    vars: Mapping[str, Any] | None = None,
    full_refresh: bool | str = False,
    contracts: Mapping[str, Any] | None = None,
    group_id: str | None = None,
    **options: Any,
) -> TaskGroup:
    """Add a task for each model, seed and snapshot of a dbt project, in dependency order, and return their group.

    A table or incremental model is staged, checked against its contract or its dbt tests, and only then published. If
    its config asks for something that only dbt can do, dbt builds it, it is checked afterwards, and the log says why.

    Args:
        project_dir: The folder of dbt_project.yml. A relative path starts at the DAG's folder.
        conn_id: An Airflow Connection's id, a configured name or a SQLAlchemy URL, for the database of dbt's profile.
        select: dbt's `--select`, such as "+orders" or "tag:nightly". By default the whole project.
        profiles_dir: The folder of profiles.yml. By default where dbt looks for it.
        dbt_executable: The `dbt` program, which may be in an environment of its own.
        exclude: dbt's `--exclude`.
        target: dbt's `--target`.
        vars: dbt's `--vars`. The values may use templates such as `{{ ds }}`.
        full_refresh: Whether incremental models are built from scratch. It may be a template.
        contracts: A ref, a path or a `dq.Contract` by model name. By default a model's `meta.dq_contract`, else the
            contract whose dataset is its table, else its dbt tests.
        group_id: The id of the task group. By default the project's name.
        **options: The other options of `dq.check`, such as `on_fail`, and Airflow's arguments for each task.
    """
    dag = options.get("dag") or compat.current_dag()
    if dag is None:
        raise UsageError("dq.dbt_models adds tasks to a DAG. Call it in a DAG's body, or pass dag=.")
    if "backend" in options or "task_id" in options:
        raise UsageError("dq.dbt_models takes conn_id in place of backend, and group_id in place of task_id.")
    beside_dag = Path(dag.fileloc).absolute().parent
    project = Project(
        beside_dag / Path(project_dir).expanduser(),
        os.fspath(dbt_executable),
        None if profiles_dir is None else beside_dag / Path(profiles_dir).expanduser(),
        target,
        _words(select),
        _words(exclude),
        dict(vars or {}),
    )
    check_options = CheckOptions(**{f.name: options.pop(f.name) for f in fields(CheckOptions) if f.name in options})
    steps = steps_for_dag(project)
    if not steps:
        raise UsageError(f"{project.folder} has no model, seed, snapshot or test to run. Check project_dir and select.")
    contracts = contracts or {}
    names = [step.name for step in steps if step.table]
    if unknown := [name for name in contracts if name not in names]:
        raise UsageError(f"contracts names {unknown[0]!r}, which is not built here. {suggest(unknown[0], names)}")

    shared = _Shared(project, conn_id, check_options, frozenset(step.node for step in steps))
    parent = {"parent_group": options.pop("task_group")} if "task_group" in options else {}
    group = compat.TaskGroup(group_id or project.settings["name"], dag=dag, add_suffix_on_collision=True, **parent)
    tasks: dict[str, DbtModelOperator] = {}
    for step in steps:
        tasks[step.node] = DbtModelOperator(
            shared=shared,
            step=step,
            contract=contracts.get(step.name),
            full_refresh=full_refresh,
            **options | {"task_id": step.name, "dag": dag, "task_group": group},
        )
        tasks[step.node].set_upstream([tasks[node] for node in step.upstream])
    return group


def _words(stated: Sequence[str] | str | None) -> tuple[str, ...]:
    return (stated,) if isinstance(stated, str) else tuple(stated or ())
