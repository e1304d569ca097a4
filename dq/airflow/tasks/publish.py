"""The one task that `dq.publish` adds to a DAG."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dq.airflow import compat
from dq.airflow.contracts.gate import free_task_id
from dq.airflow.publication import Publication
from dq.airflow.tasks.base import Task
from dq.airflow.writing import named_write
from dq.core.frames import frame_kind
from dq.core.table import Table, as_table

if TYPE_CHECKING:
    from dq.airflow.compat import Context, XComArg


class PublishOperator(Task):
    template_fields: Sequence[str] = ("source", "target", "replace_where", "write_id")
    input_fields = ("source",)
    output_fields = ("target",)
    follows_input_backend = True
    custom_operator_name = "dq.publish"

    def __init__(
        self, *, source: Any, target: Any, publication: Publication, replace_where: Any, write_id: Any, **kwargs: Any
    ) -> None:
        # Airflow would store a template field's rows with the DAG.
        self._frame: Any = source if frame_kind(source) else None
        self.source: Any = source if self._frame is None else None
        self.target = target if compat.is_late(target) else publication.bound(target)
        self.publication = publication
        self.if_exists = publication.how["if_exists"]
        self.replace_where = replace_where
        self.write_id = write_id
        super().__init__(**kwargs)

    def how(self) -> dict[str, Any]:
        return super().how() | dict(self.publication.how)

    def run(self, context: Context) -> Table:
        from dq.service.sources import as_source, fill_from

        source = as_source(self.source if self._frame is None else self._frame)
        target = self.publication.bound(self.target)
        write, guard = self.destination(target, context, self.publication.backend_for(source, target))
        fill = fill_from(source, write, guard and guard.contract, self.note_read)
        write_id = None if self.write_id is None else named_write(str(self.write_id))
        return self.write(write, guard, fill, context, write_id).table


def publish_task(
    source: Any, target: Any, publication: Publication, replace_where: Any, write_id: Any, arguments: dict[str, Any]
) -> XComArg:
    if "task_id" not in arguments:
        table = as_table(target)
        is_named = table and not table.temp and "{" not in table.name
        arguments["task_id"] = free_task_id(f"publish_{table.name}" if table and is_named else "publish", arguments)
    return PublishOperator(
        source=source,
        target=target,
        publication=publication,
        replace_where=replace_where,
        write_id=write_id,
        **arguments,
    ).output
