"""What the Astro-style tasks share: ids, `upstream_tasks`, writing a table, and results that cross XCom."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from dq.airflow import compat
from dq.airflow.compat import DecoratedOperator
from dq.airflow.contracts.bound_contract import Guard
from dq.airflow.mapping.expansion import Expansion, expansion_of
from dq.airflow.operator import DqOperator
from dq.airflow.publication import ON_RERUN
from dq.airflow.writing import leave_for_cleanup, replacing_write, write_table
from dq.core.errors import UsageError, suggest
from dq.core.file import File, as_file
from dq.core.secrets import without_passwords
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


class Task(DqOperator):
    packs_frames = True
    condition_fields = ("replace_where",)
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
        table = Table(
            self._temporary_name(context) if table.has_random_name else table.name,
            table.conn_id or conn_id or (guard and guard.options.backend) or "",
            Metadata(table.metadata.schema or schema, table.metadata.database or database),
            table.columns,
            table.temp,
            table.contract,
            check_options=table.check_options,
        )
        self.written_backend = table.conn_id
        leave_for_cleanup(table, context)
        return Write(table, **self.how()), guard

    def write(
        self, write: Write, guard: Guard | None, fill: Fill, context: Context, write_id: WriteId | None = None
    ) -> Published:
        if expansion := self._expansion(context):
            if write.mode.replaces_rows:
                from dq.airflow.mapping.siblings import refuse_shared_target

                refuse_shared_target(self, expansion, context)
            write_id = write_id or (
                replacing_write(write, context) if write.mode.replaces_rows else expansion.write_id()
            )
        published = write_table(write, guard, fill, context, write_id)
        context["ti"].xcom_push(key="output_table_conn_id", value=without_passwords(published.table.conn_id))
        self.log.info("Wrote %s rows to %s.", published.rows, published.table.name)
        return published

    def _expansion(self, context: Context) -> Expansion | None:
        return expansion_of(context, {name: getattr(self, name) for name in self.input_fields})

    def _temporary_name(self, context: Context) -> str:
        """A random name differs at each parse, and a retry would not find what the last try left.

        A mapped instance's follows its input, so that a task mapped over these tables knows them after a clear.
        """
        instance: Any = context["ti"]
        expansion = self._expansion(context)
        own = expansion.input_id if expansion else instance.map_index
        if own is None:
            return Table().name
        return f"{TEMP_PREFIX}run_{fingerprint(instance.dag_id, instance.run_id, instance.task_id, own)}"


class FunctionTask(Task, DecoratedOperator):
    """A task made from a function. Its settings may be given in the call too, unless the function takes that name."""

    call_settings: Sequence[str] = ()
    follows_input_backend = True

    def __init__(self, *, python_callable: Callable[..., Any], op_kwargs: Any = None, **kwargs: Any) -> None:
        own = inspect.signature(python_callable).parameters
        op_kwargs = dict(op_kwargs or {})
        for name in self.settings_among(op_kwargs, python_callable):
            setattr(self, name, op_kwargs[name] if name in own else op_kwargs.pop(name))
        if "upstream_tasks" in op_kwargs and "upstream_tasks" not in own:
            kwargs["upstream_tasks"] = op_kwargs.pop("upstream_tasks")
        super().__init__(python_callable=python_callable, op_kwargs=op_kwargs, **kwargs)

    def settings_among(self, names: Collection[str], function: Callable[..., Any] | None = None) -> list[str]:
        """Which of a call's arguments are the task's settings. Those that say where it writes always are."""
        own = inspect.signature(function or self.python_callable).parameters.keys() - {"output_table", "replace_where"}
        return [name for name in self.call_settings if name in names and name not in own]

    def template_values(self) -> dict[str, Any]:
        """The call's arguments by name."""
        signature = inspect.signature(self.python_callable)
        values: dict[str, Any] = {}
        for name, value in signature.bind_partial(*self.op_args, **self.op_kwargs).arguments.items():
            values |= value if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD else {name: value}
        return values

    def arguments(self, context: Context) -> inspect.BoundArguments:
        """The call's arguments, with the context's values for parameters such as `ds` and `**context`."""
        signature = inspect.signature(self.python_callable)
        bound = signature.bind_partial(*self.op_args, **self.op_kwargs)
        for name in signature.parameters.keys() - bound.arguments.keys():
            if name in context:
                bound.arguments[name] = context[name]  # type: ignore[literal-required]
        bound.apply_defaults()
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                rest = {key: value for key, value in context.items() if key not in signature.parameters}
                bound.arguments[name] = rest | bound.arguments[name]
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
