"""What the Astro-style tasks share: ids, `upstream_tasks`, writing a table, and results that cross XCom."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from dq.airflow import compat
from dq.airflow.compat import DecoratedOperator
from dq.airflow.contracts.bound_contract import Guard
from dq.airflow.operator import DqOperator
from dq.airflow.publication import ON_RERUN
from dq.airflow.writing import leave_for_cleanup, write_table
from dq.core.errors import UsageError, suggest
from dq.core.file import File, as_file
from dq.core.secrets import redact
from dq.core.table import TEMP_PREFIX, Metadata, Table, as_table
from dq.service.xcom_frames import fingerprint, for_xcom

if TYPE_CHECKING:
    from dq.airflow.compat import Context
    from dq.service.publish import Published
    from dq.writes.ledger.write_id import WriteId
    from dq.writes.request import Write
    from dq.writes.stage import Fill

T = TypeVar("T")

CAPITALIZATIONS = ("original", "lower", "upper")
_RANDOM_NAME = re.compile(TEMP_PREFIX + "[0-9a-f]{32}")


class Task(DqOperator):
    packs_frames = True
    if_exists: str = "replace"
    replace_where: Any = None
    on_rerun: str = "refuse"
    assume_schema_exists: bool | None = None

    def __init__(self, *, upstream_tasks: Iterable[Any] = (), **kwargs: Any) -> None:
        choice("on_rerun", self.on_rerun, ON_RERUN)
        if self.replace_where is not None and self.if_exists != "replace" and not compat.is_late(self.if_exists):
            raise UsageError(
                f"replace_where replaces rows, so it cannot go with if_exists={self.if_exists!r}. Drop one."
            )
        super().__init__(**kwargs)
        # A mapped task is built again when it runs, outside any DAG's body.
        for task in upstream_tasks if compat.task_context() is None else ():
            self.set_upstream(task)

    def finish(self, result: Any, context: Context) -> Any:
        leave_for_cleanup(as_table(result), context)
        return for_xcom(result, self.run_context(context)) if self.do_xcom_push else result

    def how(self) -> dict[str, Any]:
        """The fields of `Write`, apart from the table."""
        names = ("if_exists", "replace_where", "on_rerun", "assume_schema_exists")
        return {name: getattr(self, name) for name in names}

    def destination(self, table: Table, context: Context, *defaults: str | None) -> tuple[Write, Guard | None]:
        """This task's write, given defaults for its table's conn_id, schema and database; and its guard."""
        from dq.writes.request import Write

        conn_id, schema, database = (*defaults, None, None, None)[:3]
        guard = self.guard_for(table, context)
        instance: Any = context["ti"]
        # A random name differs at each parse, and a retry would not find what the last try left.
        stable_name = fingerprint(instance.dag_id, instance.run_id, instance.task_id, instance.map_index)
        table = Table(
            f"{TEMP_PREFIX}run_{stable_name}" if _RANDOM_NAME.fullmatch(table.name) else table.name,
            table.conn_id or conn_id or (guard and guard.options.backend) or "",
            Metadata(table.metadata.schema or schema, table.metadata.database or database),
            table.columns,
            table.temp,
            table.contract,
            check_options=table.check_options,
        )
        leave_for_cleanup(table, context)
        return Write(table, **self.how()), guard

    def write(
        self, write: Write, guard: Guard | None, fill: Fill, context: Context, write_id: WriteId | None = None
    ) -> Published:
        published = write_table(write, guard, fill, context, write_id)
        context["ti"].xcom_push(key="output_table_conn_id", value=redact(published.table.conn_id))
        self.log.info("Wrote %s rows to %s.", published.rows, published.table.name)
        return published


class FunctionTask(Task, DecoratedOperator):
    """A task made from a function. Its settings may be given in the call too, unless the function takes that name."""

    call_settings: Sequence[str] = ()

    def __init__(self, *, python_callable: Callable[..., Any], op_kwargs: Any = None, **kwargs: Any) -> None:
        own = inspect.signature(python_callable).parameters
        op_kwargs = dict(op_kwargs or {})
        for name in self.call_settings:
            if name in op_kwargs and (name not in own or name in ("output_table", "replace_where")):
                setattr(self, name, op_kwargs[name] if name in own else op_kwargs.pop(name))
        if "upstream_tasks" in op_kwargs and "upstream_tasks" not in own:
            kwargs["upstream_tasks"] = op_kwargs.pop("upstream_tasks")
        super().__init__(python_callable=python_callable, op_kwargs=op_kwargs, **kwargs)

    def arguments(self, context: Context) -> inspect.BoundArguments:
        """The call's arguments, with the context's values for parameters such as `ds` that it left out."""
        signature = inspect.signature(self.python_callable)
        bound = signature.bind_partial(*self.op_args, **self.op_kwargs)
        for name in signature.parameters.keys() - bound.arguments.keys():
            if name in context:
                bound.arguments[name] = context[name]  # type: ignore[literal-required]
        bound.apply_defaults()
        return bound


def with_task_id(default: str, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Several tasks of one kind are numbered: `load_file`, `load_file__1`."""
    task_id = kwargs.get("task_id") or compat.get_unique_task_id(default, kwargs.get("dag"), kwargs.get("task_group"))
    return kwargs | {"task_id": task_id}


def choice(name: str, value: T, choices: Sequence[str]) -> T:
    if value not in choices:
        raise UsageError(f"{name} cannot be {value!r}. {suggest(str(value), choices)}")
    return value


def table_argument(name: str, value: object) -> Table:
    if table := as_table(value):
        return table
    raise UsageError(f"{name} must be a dq.Table or the output of a task that writes one, not {type(value).__name__}.")


def require_table_for_slice(task: Any) -> None:
    if task.replace_where is not None and task.output_table is None:
        raise UsageError("replace_where replaces rows of a table, so it needs an output_table.")


def file_argument(name: str, value: object) -> File:
    if file := as_file(value):
        return file
    raise UsageError(f"{name} must be a dq.File, as in dq.File('data/payments.csv'), not {type(value).__name__}.")
