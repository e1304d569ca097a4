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
    if (own := _Target.of(task)) is None:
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

        expanded = {} if expansion.group else dict(expansion.inputs[index])
        if hasattr(own, "op_kwargs"):
            vars(task)["op_kwargs"] = {**own.op_kwargs, **expanded}
            expanded = {name: expanded[name] for name in own.settings_among(expanded)}
        elif isinstance(params := expanded.pop("params", None), Mapping):
            variables.update(params={**context["params"], **params})
        target = own.output_fields[0]
        written = own.unrendered | expanded
        vars(task).update(expanded)
        if expansion.group:
            names = [name for name in own.input_fields if name in written]
            # Pulling every sibling's input is only worth it where a template may read it.
            templated = "{" in f"{written.get('replace_where')}{getattr(written.get(target), 'name', '')}"
            vars(task).update({name: self._filled(written[name], getattr(own, name), templated) for name in names})
        vars(task)[target] = self._filled(written.get(target), getattr(own, target))
        condition = written.get("replace_where")
        if isinstance(condition, str):
            condition = render_condition("replace_where", condition, self._context, task.template_values())
        else:
            condition = self._filled(condition, own.replace_where)
        vars(task)["replace_where"] = condition

    def _filled(self, written: Any, own: Any, pulls: bool = True) -> Any:
        """What the sibling has for an argument that was written so, and that is `own` in this instance."""
        if key := compat.group_argument_name(written):
            return self._rendered(self._expansion.inputs[self._index][key])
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
