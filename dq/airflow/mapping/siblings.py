"""Refusing mapped instances that would replace each other's rows. Each works out the others' targets for itself."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jinja2

from dq.airflow import compat
from dq.airflow.mapping.expansion import Expansion
from dq.airflow.templates.sql import environment_of, render_condition
from dq.core.errors import UsageError
from dq.core.table import as_table

if TYPE_CHECKING:
    from dq.airflow.compat import Context


@dataclass(frozen=True)
class _Target:
    table: tuple[str | None, ...]
    slice: str | None
    replaces_table: bool

    @classmethod
    def of(cls, task: Any) -> _Target | None:
        """None for a table that is the instance's own."""
        table = as_table(getattr(task, task.output_fields[0]))
        if table is None or table.has_random_name:
            return None
        schema = table.metadata.schema or getattr(task, "schema", None)
        database = table.metadata.database or getattr(task, "database", None)
        place = (table.conn_id or task.planned_backend(task), database, schema, table.name.casefold())
        condition = task.replace_where and " ".join(str(task.replace_where).split())
        return cls(place, condition, task.if_exists == "replace" and not condition)

    def overlaps(self, other: _Target) -> bool:
        return self.table == other.table and (self.replaces_table or other.replaces_table or self.slice == other.slice)


def refuse_shared_target(task: Any, expansion: Expansion, context: Context) -> None:
    """For an instance that replaces a table or a slice."""
    if len(expansion.inputs) < 2 or (own := _Target.of(task)) is None:
        return
    environment = environment_of(task)
    for index in expansion.inputs:
        if index == expansion.map_index:
            continue
        try:
            other = _Target.of(_Sibling(task, expansion, index, context, environment).task)
        except (jinja2.TemplateError, UsageError):
            # That instance fails by itself, or lacks an input yet and will see this one when it runs.
            continue
        if other and own.overlaps(other):
            rows = f"the rows of {own.table[-1]} where {own.slice}" if own.slice else own.table[-1]
            raise UsageError(
                f"Instances {expansion.map_index} and {index} of {task.task_id} would each replace {rows}, so only the "
                'last one\'s rows would stay. Nothing was written. Pass if_exists="append", or give each instance a '
                "table or a replace_where of its own."
            )


class _Proxy:
    """An object with some attributes changed."""

    def __init__(self, original: object, **changed: object) -> None:
        vars(self).update(changed, _original=original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


class _Sibling:
    """Another instance's operator, with only what decides its target filled in. Unmapping each would cost too much."""

    def __init__(
        self, own: Any, expansion: Expansion, index: int, context: Context, environment: jinja2.Environment
    ) -> None:
        self._expansion, self._index, self._environment = expansion, index, environment
        self.task = task = copy.copy(own)
        instance = _Proxy(context["ti"], map_index=index, task=task)
        variables: Any = copy.copy(context)
        self._context: Context = variables
        variables.update(ti=instance, task_instance=instance, task=task)

        target = own.output_fields[0]
        expanded = {} if expansion.group else dict(expansion.inputs[index])
        name = getattr(expanded.get(target, own.unrendered.get(target)), "name", "")
        condition = expanded.get("replace_where", own.unrendered.get("replace_where"))
        # Pulling every sibling's input is only worth it where a template may read it.
        self._is_templated = "{" in f"{name}{condition}"
        self._decisive = (target, "replace_where")

        if expansion.group:
            for field in own.unrendered.keys() & {*own.input_fields}:
                vars(task)[field] = self._filled(own.unrendered[field], getattr(own, field), self._is_templated)
        else:
            if "params" in expanded and not hasattr(own, "op_kwargs"):
                variables.update(params={**context["params"], **expanded.pop("params")})
            self._expand(expanded)
        if target not in expanded:
            vars(task)[target] = self._filled(own.unrendered.get(target), getattr(own, target))
        if isinstance(condition, str) and not ("replace_where" in expanded and self._is_data("replace_where")):
            task.replace_where = render_condition("replace_where", condition, self._context, task.template_values())
        elif "replace_where" not in expanded:
            task.replace_where = self._filled(condition, own.replace_where)

    def _expand(self, arguments: dict[str, Any]) -> None:
        """Put the sibling's expanded arguments in place of the task's own."""
        task = self.task
        arguments = {
            name: value if self._is_data(name) or name == "replace_where" else self._rendered(value)
            for name, value in arguments.items()
            if not compat.is_late(value)
        } | {
            name: value.resolve(self._context)
            for name, value in arguments.items()
            if compat.is_late(value) and (self._is_templated or name in self._decisive)
        }
        if hasattr(task, "op_kwargs"):
            task.op_kwargs = {**task.op_kwargs, **arguments}
            arguments = {name: arguments[name] for name in task.settings_among(arguments)}
        vars(task).update(arguments)

    def _is_data(self, name: str) -> bool:
        """Airflow fills in no template in a value that came from XCom."""
        written = compat.expand_input_of(self.task)[0]
        written = written[self._index] if isinstance(written, list) else written
        return compat.is_late(written[name] if isinstance(written, Mapping) else written)

    def _filled(self, written: Any, own: Any, pulls: bool = True) -> Any:
        """What the sibling has for an argument that was written so, and that is `own` in this instance."""
        if key := compat.group_argument_name(written):
            return self._expansion.inputs[self._index][key]
        if compat.is_task_output(written):
            return self._pulled(written, own) if pulls else own
        if isinstance(written, dict):
            return {name: self._filled(value, own[name], pulls) for name, value in written.items()}
        if isinstance(written, list | tuple):
            return [self._filled(value, mine, pulls) for value, mine in zip(written, own, strict=True)]
        return self._rendered(written)

    def _rendered(self, value: Any) -> Any:
        is_template = "{" in str(value if isinstance(value, str) else getattr(as_table(value), "name", ""))
        return self.task.render_template(value, self._context, self._environment) if is_template else value

    def _pulled(self, output: Any, own: Any) -> Any:
        producer, group = getattr(output, "operator", None), self._expansion.group
        if producer is None or group is None or producer.get_closest_mapped_task_group() is not group:
            return own
        return self._context["ti"].xcom_pull(task_ids=producer.task_id, key=output.key, map_indexes=self._index)
