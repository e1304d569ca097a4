"""Rendering SQL with a mark in place of each value, to be bound or written as a literal afterwards."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import jinja2
from jinja2.compiler import CodeGenerator
from jinja2.sandbox import SandboxedEnvironment

from dq.airflow.templates.outputs import AS_SQL, BIND, BIND_EACH, OutputBinder, Source
from dq.core.errors import UsageError
from dq.sql.errors import UnsafeSql
from dq.sql.literals import with_literals

if TYPE_CHECKING:
    from dq.airflow.compat import Context

MARK = re.compile(r":dq_(?:parameter|key)_(\d+)_")
_KEY_MARK = re.compile(r":dq_key_(\d+)_")


class SqlText(str):
    """Is printed as it is, such as a table's quoted name."""


def environment_of(task: Any) -> jinja2.Environment:
    """With the DAG's macros, filters and search path. It gives text, even where the DAG renders native objects."""
    dag = task.get_dag()
    environment: jinja2.Environment = dag.get_template_env(force_sandboxed=True) if dag else plain_environment()
    return environment


def plain_environment() -> jinja2.Environment:
    return SandboxedEnvironment(undefined=jinja2.StrictUndefined)


def render_marked(
    template: str, environment: jinja2.Environment, variables: Mapping[str, Any], arguments: Collection[str]
) -> tuple[str, list[Any]]:
    """The SQL, and the values that its marks stand for. `arguments` are the variables whose values are data."""
    marked: list[Any] = []
    binder = OutputBinder({"partition_key": Source.PARTITION_KEY} | dict.fromkeys(arguments, Source.ARGUMENT))

    def bind(value: Any, source: int) -> str:
        if isinstance(value, SqlText | jinja2.Undefined):
            return SqlText(value)
        marked.append(value)
        return SqlText(f":dq_{'key' if source == Source.PARTITION_KEY else 'parameter'}_{len(marked) - 1}_")

    def bind_each(values: Iterable[Any], source: int) -> list[str]:
        return [bind(value, source) for value in values]

    class Generator(CodeGenerator):
        def visit_Template(self, node: jinja2.nodes.Template, frame: Any = None) -> None:
            binder.rewrite(node)
            super().visit_Template(node.set_environment(self.environment), frame)  # type: ignore[arg-type]

    binding = environment.overlay(cache_size=0, bytecode_cache=None)
    binding.filters = {**environment.filters, BIND: bind, BIND_EACH: bind_each, AS_SQL: SqlText}
    binding.code_generator_class = Generator
    return binding.from_string(template).render(variables), marked


def with_keys_in_quotes(sql: str, marked: list[Any]) -> str:
    """`'{{ partition_key }}'` is written like `'{{ ds }}'`, and a parameter cannot stand inside quotes."""
    try:
        return with_literals(sql, _KEY_MARK, lambda mark: marked[int(mark[1])], only_in_quotes=True)
    except UnsafeSql as error:
        raise UsageError(f"{error} Or write {{{{ partition_key }}}} without quotes, as a bound parameter.") from None


def render_condition(name: str, condition: Any, context: Context, arguments: Mapping[str, Any] | None = None) -> Any:
    """Fill in `where` or `replace_where`. A condition is stored as text, so its values become literals."""
    task: Any = context["task"]
    if not isinstance(condition, str):
        return task.render_template(condition, context)
    if "{" not in condition:
        return condition
    variables = {**dict(context.items()), **(arguments or {})}
    try:
        sql, marked = render_marked(condition, environment_of(task), variables, list(arguments or ()))
        return with_literals(sql, MARK, lambda mark: marked[int(mark[1])])
    except (jinja2.TemplateError, UnsafeSql) as error:
        raise UsageError(f"{name} cannot be filled in: {str(error).rstrip('.')}.") from None
