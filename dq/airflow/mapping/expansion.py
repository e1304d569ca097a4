"""All instances of a mapped task, or of a task in a mapped group, as one of them sees them."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dq.airflow import compat
from dq.airflow.attempt import attempt_of
from dq.airflow.mapping.inputs import UnknownInput, described, is_name
from dq.core.errors import UsageError

if TYPE_CHECKING:
    from dq.airflow.compat import Context
    from dq.writes.ledger.write_id import WriteId

_AIRFLOWS_MAX_MAP_LENGTH = 1024


@dataclass(frozen=True)
class Expansion:
    task: tuple[str, str, str]
    """The ids of the DAG, its run and the task."""
    map_index: int
    inputs: Mapping[int, Mapping[str, Any]]
    """Each instance's expanded arguments by its index, with their templates not filled in."""
    group: Any = None
    """The task group that was expanded, if it was not the task itself."""

    @cached_property
    def input_ids(self) -> dict[int, str]:
        """Raises `UnknownInput`. An input that is mapped twice is two writes, told apart by their order."""
        from dq.writes.ledger.write_id import WriteId

        seen: Counter[str] = Counter()
        ids = {}
        for index, arguments in self.inputs.items():
            seen[text := json.dumps(described(arguments))] += 1
            ids[index] = WriteId.of(text, seen[text]).value
        return ids

    @property
    def input_id(self) -> str | None:
        try:
            return self.input_ids[self.map_index]
        except UnknownInput:
            return None

    def write_id(self, call: int | None = None) -> WriteId:
        """For a write that adds rows: the task's own, or with `call`, one of its calls of `dq.publish`."""
        from dq.writes.ledger.write_id import WriteId

        try:
            ids = {index: WriteId.of_input((*self.task, call), each) for index, each in self.input_ids.items()}
        except UnknownInput as kind:
            raise UsageError(
                f"{self.task[2]} has an input of the class {kind}, which dq cannot recognise after a clear, so a "
                "rerun could double rows. Nothing was written. Map it over files, tables, frames, plain values or "
                "dataclasses, or write with replace_where."
            ) from None
        indexes = dict.fromkeys([self.map_index, *range(max(len(self.inputs), _AIRFLOWS_MAX_MAP_LENGTH))])
        return WriteId(
            ids[self.map_index],
            former=tuple(WriteId.of(*self.task, index).value for index in indexes) if call is None else (),
            siblings=frozenset(ids.values()),
            input_is_name=all(map(is_name, self.inputs[self.map_index].values())),
        )


def expansion_of(context: Context, own_inputs: Mapping[str, Any] | None = None) -> Expansion | None:
    """None in a task that is not mapped. `own_inputs` serve an operator that is run without its DAG."""
    instance: Any = context["ti"]
    if instance.map_index is None or instance.map_index < 0:
        return None
    attempt = attempt_of(context["task"])
    if attempt.expansion is None:
        expand_input, group = compat.expand_input_of(context["task"])
        inputs = {instance.map_index: own_inputs or {}}
        if expand_input is not None:
            inputs = dict(enumerate(_all_inputs(expand_input, context)))
        task = (instance.dag_id, instance.run_id, instance.task_id)
        attempt.expansion = Expansion(task, instance.map_index, inputs, group)
    expansion: Expansion = attempt.expansion
    return expansion


def _all_inputs(expand_input: Any, context: Context) -> list[Mapping[str, Any]]:
    def resolved(value: Any) -> Any:
        return value.resolve(context) if compat.is_late(value) else value

    if not isinstance(expand_input, dict):
        return [resolved(arguments) for arguments in _items(resolved(expand_input))]
    # As in Airflow, the last argument changes fastest.
    combinations = itertools.product(*(_items(resolved(values)) for values in expand_input.values()))
    return [dict(zip(expand_input, values, strict=True)) for values in combinations]


def _items(values: Sequence[Any] | Mapping[Any, Any]) -> list[Any]:
    return list(values.items()) if isinstance(values, Mapping) else compat.all_values(values)
