"""`@dq.run_raw_sql` and `dq.get_value_list`: SQL that makes no table of its own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dq.airflow import assets
from dq.airflow.attempt import attempt_of
from dq.airflow.compat import task_decorator_factory
from dq.airflow.contracts.bound_contract import guard_of
from dq.airflow.operator import data_in
from dq.airflow.tasks.base import choice, with_task_id
from dq.airflow.tasks.sql.task import SqlTask, no_function
from dq.airflow.writing import leave_for_cleanup
from dq.core import options, settings
from dq.core.errors import UsageError
from dq.core.names import TableName
from dq.core.table import Table

if TYPE_CHECKING:
    from dq.airflow.compat import Context, XComArg
    from dq.airflow.tasks.sql.statements import Script
    from dq.backends.base.session import Rows

_AIRFLOWS_MAX_MAP_LENGTH = 1024


class RawSQLOperator(SqlTask):
    custom_operator_name = "@dq.run_raw_sql"
    call_settings: Sequence[str] = (*SqlTask.call_settings, "handler", "response_size", "response_limit")
    writes_bound_inputs = True
    _written_inputs: Sequence[Table] = ()

    def __init__(
        self,
        *,
        handler: Callable[[Any], Any] | None = None,
        results_format: str | None = None,
        fail_on_empty: bool = False,
        response_size: int | None = None,
        response_limit: int = -1,
        **kwargs: Any,
    ) -> None:
        self.handler = handler
        self.fail_on_empty = fail_on_empty
        self.results_format = results_format and choice("results_format", results_format, ("list", "pandas_dataframe"))
        self.response_size = response_size
        self.response_limit = response_limit
        super().__init__(**kwargs)

    def run(self, context: Context) -> Any:
        from dq.airflow.tasks.sql import responses

        size = settings.get(options.RUN_RAW_SQL_RESPONSE_SIZE) if self.response_size is None else self.response_size
        handler = responses.FORMATS[self.results_format] if self.results_format else self.handler
        script = self.script(context)
        try:
            rows = self._run_script(script, self._rows_to_fetch(size), context)
        finally:
            self.note_script(script, context)
            for table in script.read:
                leave_for_cleanup(table, context)
        if handler and not rows.names and self.fail_on_empty:
            raise UsageError("The SQL's last statement is not one that gives rows, and fail_on_empty is set.")
        if not handler or not rows.names:
            return None
        if 0 <= self.response_limit < len(rows.rows):
            raise UsageError(
                f"The query gives more than {self.response_limit} rows, the maximum that {self.task_id} may return. "
                "Narrow it, or for get_value_list raise Airflow's [core] max_map_length."
            )
        return responses.respond(rows, handler, size)

    def _run_script(self, script: Script, max_rows: int | None, context: Context) -> Rows:
        from dq.airflow.tasks.sql.statements import run_script

        if not any(map(guard_of, data_in(script.values))):
            return run_script(script, self.backend_of(script), max_rows)
        from dq.airflow.guards.raw_sql import run_on_bound_tables

        rows, written = run_on_bound_tables(script, self.backend_of(script), max_rows, context)
        self._written_inputs = [table for table in data_in(script.values) if _is_among(table, written)]
        return rows

    def _announce(self, context: Context) -> None:
        """Only the run shows which bound tables are written, so their Assets fire through the task's alias."""
        super()._announce(context)
        if tables := self._written_inputs:
            reports = attempt_of(self).reports
            outputs = [*tables, *(report.contract_id for report in reports)]
            assets.declare(self, outputs=outputs)
            assets.settle(context, reports, written=tables)
            assets.fire_late_names(context, outputs)

    def _rows_to_fetch(self, size: int) -> int | None:
        """One extra row shows that a limit was exceeded. A handler of the user's own may need every row."""
        if self.response_limit >= 0:
            return self.response_limit + 1
        if self.results_format:
            return size + 1 if size >= 0 else None
        return None if self.handler else 1


def _is_among(argument: object, located: Sequence[Table]) -> bool:
    """An Asset has the table's name as the DAG gives it, and not with the schema in which it was found."""
    return isinstance(argument, Table) and any(
        TableName(argument.name, argument.metadata.schema).could_be(TableName(table.name, table.metadata.schema))
        for table in located
    )


def run_raw_sql(
    python_callable: Callable[..., Any] | None = None,
    conn_id: str = "",
    parameters: Mapping[str, Any] | None = None,
    database: str | None = None,
    schema: str | None = None,
    handler: Callable[[Any], Any] | None = None,
    results_format: str | None = None,
    fail_on_empty: bool = False,
    response_size: int | None = None,
    **kwargs: Any,
) -> Any:
    """Make a task of a function that returns any SQL, templated as for `transform`.

    The task's output is None, unless `handler` or `results_format` is given. If the SQL writes a table that is bound to
    a contract, it is staged, or else checked before it commits, or else checked afterwards.

    Args:
        python_callable: The decorated function. It returns SQL, or SQL and a dict of parameters.
        conn_id: The backend that runs the SQL. By default that of the first table among the arguments, else the setting
            `default_backend`.
        parameters: More tables and values for the SQL, by name.
        database: Accepted for DAGs written for the Astro SDK. It has no effect.
        schema: Accepted for DAGs written for the Astro SDK. It has no effect.
        handler: A function from the last statement's SQLAlchemy result to the task's output.
        results_format: "list" or "pandas_dataframe": return the rows in that form, in place of calling `handler`.
        fail_on_empty: Whether to fail if an output is wanted and the last statement is not one that gives rows.
        response_size: The maximum number of rows to return; -1 is all. By default, the setting
            `run_raw_sql_response_size`.
        **kwargs: Airflow's arguments for the task, `upstream_tasks`, and `query_modifier`.
    """
    return task_decorator_factory(
        python_callable,
        multiple_outputs=False,
        decorated_operator_class=RawSQLOperator,
        conn_id=conn_id,
        parameters=parameters,
        database=database,
        schema=schema,
        handler=handler,
        results_format=results_format,
        fail_on_empty=fail_on_empty,
        response_size=response_size,
        **kwargs,
    )


def get_value_list(sql: str, conn_id: str, **kwargs: Any) -> XComArg:
    """A query's rows as a list to `.expand()` over. More than Airflow's `max_map_length` is an error.

    Args:
        sql: The query, templated as for `transform`.
        conn_id: The backend that runs it.
        **kwargs: Airflow's arguments for the task, and `run_raw_sql`'s, such as `handler` and `parameters`.
    """
    max_rows = int(settings.airflow_option("core", "max_map_length") or _AIRFLOWS_MAX_MAP_LENGTH)
    defaults = {
        "results_format": None if kwargs.get("handler") else "list",
        "response_size": -1,
        "response_limit": max_rows,
    }
    arguments = with_task_id("get_value_list", defaults | kwargs)
    return RawSQLOperator(sql=sql, conn_id=conn_id, python_callable=no_function, **arguments).output
