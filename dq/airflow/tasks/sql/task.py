"""The base of the tasks whose function returns SQL."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from dq.airflow import compat
from dq.airflow.tasks.base import FunctionTask
from dq.core.backend_urls import unhidden
from dq.core.errors import UsageError

if TYPE_CHECKING:
    from dq.airflow.compat import Context
    from dq.airflow.tasks.sql.statements import Script


class SqlTask(FunctionTask):
    template_fields: Sequence[str] = ("op_args", "op_kwargs", "parameters", "conn_id", "sql")
    template_fields_renderers = {"sql": "sql"}  # noqa: RUF012
    shown_fields = ("sql",)
    input_fields = ("op_args", "op_kwargs", "parameters")
    conn_id_is_backend = True
    call_settings: Sequence[str] = ("conn_id", "database", "schema", "query_modifier")

    def __init__(
        self,
        *,
        conn_id: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        database: str | None = None,
        schema: str | None = None,
        query_modifier: Any = None,
        sql: Any = None,
        **kwargs: Any,
    ) -> None:
        self.conn_id = conn_id
        self.database = database
        self.schema = schema
        self.parameters = parameters
        self.query_modifier = query_modifier
        self.sql = sql
        super().__init__(**kwargs)

    def script(self, context: Context) -> Script:
        from dq.airflow.tasks.sql.statements import Script
        from dq.airflow.templates.sql import environment_of

        arguments = self.arguments(context)
        sql = self.sql or self.python_callable(*arguments.args, **arguments.kwargs)
        returned: Any = {}
        if isinstance(sql, tuple | list) and len(sql) == 2:
            sql, returned = sql[0], sql[1] or {}
        if not isinstance(sql, str) or not all(isinstance(each, Mapping) for each in (returned, self.parameters or {})):
            raise UsageError(f"{self.task_id} must give SQL as text, and any parameters as a dict of them by name.")
        values = {**(self.parameters or {}), **self._by_name(arguments, context), **self._rendered(returned, context)}
        template = self._read(sql) if sql.endswith(".sql") and "\n" not in sql else sql
        before, after = (getattr(self.query_modifier, name, None) or () for name in ("pre_queries", "post_queries"))
        values = {name: _listed(value) for name, value in values.items()}
        return Script(template, values, before, after, environment_of(self), dict(context.items()))

    def template_values(self) -> dict[str, Any]:
        return {**(self.parameters or {}), **super().template_values()}

    def backend_of(self, script: Script) -> str | None:
        """`conn_id`, else that of the first table among the arguments."""
        return unhidden(self.conn_id) or next((table.conn_id for table in script.tables if table.conn_id), None)

    def note_script(self, script: Script, context: Context) -> None:
        if script.ran:
            self.sql = ";\n".join(script.ran)
            compat.show_rendered_fields(self, context)
        for table in script.read:
            self.note_read(table)
        for sql in script.ran:
            self.note_sql(sql)

    def _by_name(self, arguments: inspect.BoundArguments, context: Context) -> dict[str, Any]:
        """The arguments to bind. Those filled from Airflow's context are left out, so `'{{ ds }}'` stays text."""
        taken = {*context, *(self.parameters or {})}
        defaults = {
            name: value
            for name, value in arguments.arguments.items()
            if name not in taken and arguments.signature.parameters[name].kind is not inspect.Parameter.VAR_KEYWORD
        }
        return defaults | super().template_values()

    def _rendered(self, returned: Mapping[str, Any], context: Context) -> dict[str, Any]:
        """Only text that is written in the function is a template. Any other may be data that has braces in it."""
        written = getattr(getattr(inspect.unwrap(self.python_callable), "__code__", None), "co_consts", ())
        return {
            name: self.render_template(value, context) if isinstance(value, str) and value in written else value
            for name, value in returned.items()
        }

    def _read(self, path: str) -> str:
        if Path(path).is_file():
            return Path(path).read_text(encoding="utf-8-sig")
        environment: Any = self.get_template_env()
        try:
            return str(environment.loader.get_source(environment, path)[0]).removeprefix("\ufeff")
        except jinja2.TemplateNotFound:
            raise UsageError(
                f"There is no file {path} in the working folder, beside the DAG file or in its template_searchpath."
            ) from None


def _listed(value: Any) -> Any:
    """A mapped task's output is a lazy sequence, also inside a list or a dict."""
    if type(value) is dict:
        return {key: _listed(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_listed, value))
    is_lazy = isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray | memoryview | list | tuple)
    return compat.all_values(value) if is_lazy else value


def no_function() -> None:
    """For the tasks that are given their SQL."""
