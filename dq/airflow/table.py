"""The subclasses that `dq.Table(...)` gives in a DAG file. Importing this module, as `dq.Table` does, turns them on."""

from __future__ import annotations

from functools import cache
from typing import Any

from dq.airflow import compat
from dq.airflow.assets import asset, asset_uri
from dq.core.table import Table as Table


def _table_class(has_name: bool) -> type[Table]:
    if has_name:
        return _schedulable() if compat.can_build_dags() else Table
    return _NamedAtParse if compat.parsing_dag_file() else Table


Table.choose_class = _table_class


def _known_as_table(cls: type[Table]) -> type[Table]:
    # XCom stores a value's class by name, so every subclass must have Table's.
    cls.__module__ = Table.__module__
    cls.__name__ = Table.__name__
    cls.__qualname__ = Table.__qualname__
    return cls


@cache
def _schedulable() -> type[Table]:
    # Airflow 3 reads `objects`; Airflow 2 reads `uri` and `extra`.
    namespace = {"objects": property(lambda table: (asset(table),)), "uri": property(asset_uri), "extra": None}
    return _known_as_table(type("Schedulable", (Table, compat.Schedulable), namespace))


@_known_as_table
class _NamedAtParse(Table):
    """A table with a random name. The name is hidden outside tasks, or each parse would be a new DAG version."""

    def serialize(self) -> dict[str, Any]:
        return super().serialize() | ({} if compat.task_context() else {"name": ""})

    def __repr__(self) -> str:
        return super().__repr__() if compat.task_context() else super().__repr__().replace(self.name, "")
