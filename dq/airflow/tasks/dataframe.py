"""`@dq.dataframe`: tables in and out as frames."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from dq.airflow.compat import task_decorator_factory
from dq.airflow.tasks.base import CAPITALIZATIONS, FunctionTask, choice, require_table_for_slice, table_argument
from dq.core.backend_urls import unhidden
from dq.core.errors import UsageError
from dq.core.file import as_file
from dq.core.frames import collected, frame_kind, json_columns, with_json_from
from dq.core.table import as_table

if TYPE_CHECKING:
    from dq.airflow.compat import Context


class DataframeOperator(FunctionTask):
    custom_operator_name = "@dq.dataframe"
    template_fields: Sequence[str] = ("op_args", "op_kwargs", "output_table", "conn_id", "replace_where")
    output_fields = ("output_table",)
    conn_id_is_backend = True
    call_settings: Sequence[str] = ("output_table", "if_exists", "replace_where", "on_rerun")

    def __init__(
        self,
        *,
        conn_id: str | None = None,
        database: str | None = None,
        schema: str | None = None,
        columns_names_capitalization: Any = "original",
        if_exists: str = "replace",
        output_table: Any = None,
        assume_schema_exists: bool | None = None,
        replace_where: str | None = None,
        on_rerun: str = "refuse",
        **kwargs: Any,
    ) -> None:
        self.conn_id = conn_id
        self.database = database
        self.schema = schema
        self.columns_names_capitalization = choice(
            "columns_names_capitalization", columns_names_capitalization, CAPITALIZATIONS
        )
        self.if_exists = if_exists
        self.output_table = output_table
        self.assume_schema_exists = assume_schema_exists
        self.replace_where = replace_where
        self.on_rerun = on_rerun
        super().__init__(**kwargs)
        require_table_for_slice(self)
        choice("if_exists", self.if_exists, ("replace", "append"))

    def run(self, context: Context) -> Any:
        from dq.service.sources import frame_fill

        arguments = self.arguments(context)
        self._given_to_polars: list[Any] = []
        tables = filter(None, map(as_table, (*arguments.args, *self.op_kwargs.values())))
        conn_id = unhidden(self.conn_id) or next((table.conn_id for table in tables if table.conn_id), None)
        for name, value in arguments.arguments.items():
            if library := _wanted_frame(arguments.signature.parameters[name]):
                arguments.arguments[name] = self._as_frame(value, library)
        result = self._capitalized(self.python_callable(*arguments.args, **arguments.kwargs))
        if self.output_table is None:
            return result
        if not frame_kind(result):
            raise UsageError(
                f"{self.task_id} has an output_table, so it must return a frame, not {type(result).__name__}."
            )
        output = table_argument("output_table", self.output_table)
        write, guard = self.destination(output, context, conn_id, self.schema, self.database)
        result = with_json_from(self._given_to_polars, result)
        return self.write(write, guard, frame_fill(result, write), context).table

    def _as_frame(self, value: Any, library: str) -> Any:
        from dq.core.frames import to_frame
        from dq.service.reading import file_rows, table_rows

        if isinstance(value, Sequence) and not isinstance(value, str | bytes):
            return [self._as_frame(item, library) for item in value]
        if table := as_table(value):
            rows, source = table_rows(table)
            self.note_read(source)
        elif file := as_file(value):
            rows = file_rows(file)
            self.note_read(file)
        else:
            return value
        if library == "polars":
            self._given_to_polars += json_columns(rows)
        return self._capitalized(to_frame(rows, library))

    def _capitalized(self, value: Any) -> Any:
        if self.columns_names_capitalization == "original":
            return value
        if type(value) is dict:
            return {key: self._capitalized(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self._capitalized, value))

        def recased(name: object) -> object:
            return getattr(name, self.columns_names_capitalization)() if isinstance(name, str) else name

        match frame_kind(value):
            case "pandas":
                return value.rename(columns=recased)
            case "polars":
                return value.rename(recased)
            case "arrow":
                rows = collected(value)
                return rows.rename_columns(list(map(recased, rows.column_names)))
        return value


def _wanted_frame(parameter: inspect.Parameter) -> str | None:
    """The library of the frame that an annotation asks for. It is read as text, as it may never have been imported."""
    annotation = str(parameter.annotation)
    if "DataFrame" not in annotation:
        return None
    return "polars" if re.search(r"\b(pl|polars)\.", annotation) else "pandas"


def dataframe(
    python_callable: Callable[..., Any] | None = None,
    multiple_outputs: bool | None = None,
    conn_id: str = "",
    database: str | None = None,
    schema: str | None = None,
    columns_names_capitalization: str = "original",
    if_exists: str = "replace",
    *,
    replace_where: str | None = None,
    on_rerun: str = "refuse",
    **kwargs: Any,
) -> Any:
    """Make a task of a function that gets a frame for each table or file whose parameter is annotated as one.

    With `output_table` in the call, the frame that it returns is written there; otherwise it is the task's output.

    Args:
        python_callable: The decorated function.
        multiple_outputs: Whether each key of a returned dict becomes an XCom of its own, as in Airflow's `@task`.
        conn_id: The output table's backend, if the table names none. By default that of the first table among the
            arguments.
        database: The output table's database, if the table names none.
        schema: The output table's schema, if the table names none.
        columns_names_capitalization: "original", "lower" or "upper": the case of the column names in the frames that go
            in and out.
        if_exists: "replace" the output table's rows, or "append" to them.
        replace_where: A templated SQL condition. Only the table's rows that meet it are replaced.
        on_rerun: What to do if a rerun cannot tell whether its earlier rows are still there: "refuse", "add" or "skip".
        **kwargs: Airflow's arguments for the task, such as `task_id` and `retries`, and `upstream_tasks`.
    """
    return task_decorator_factory(
        python_callable,
        multiple_outputs=multiple_outputs,
        decorated_operator_class=DataframeOperator,
        conn_id=conn_id,
        database=database,
        schema=schema,
        columns_names_capitalization=columns_names_capitalization,
        if_exists=if_exists,
        replace_where=replace_where,
        on_rerun=on_rerun,
        **kwargs,
    )
