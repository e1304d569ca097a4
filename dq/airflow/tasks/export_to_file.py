"""`dq.export_to_file`: a table or a frame into a file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dq.airflow.tasks.base import Task, choice, file_argument, table_argument, with_task_id
from dq.core.file import File
from dq.core.frames import frame_kind

if TYPE_CHECKING:
    from dq.airflow.compat import Context, XComArg


class ExportToFileOperator(Task):
    template_fields: Sequence[str] = ("input_data", "output_file")
    input_fields = ("input_data",)
    output_fields = ("output_file",)

    def __init__(self, *, input_data: Any, output_file: Any, if_exists: str = "exception", **kwargs: Any) -> None:
        self.input_data = input_data
        self.output_file = output_file
        self.if_exists = choice("if_exists", if_exists, ("exception", "replace"))
        super().__init__(**kwargs)

    def run(self, context: Context) -> File:
        from dq.service.reading import export

        file = file_argument("output_file", self.output_file)
        data = self.input_data if frame_kind(self.input_data) else table_argument("input_data", self.input_data)
        rows, source = export(data, file, overwrite=self.if_exists == "replace")
        if source:
            self.note_read(source)
        self.note_written(file, rows)
        self.log.info("Wrote %s rows to %s.", rows, file.label)
        return file


def export_to_file(
    input_data: Any,
    output_file: File | XComArg,
    if_exists: str = "exception",
    task_id: str | None = None,
    **kwargs: Any,
) -> XComArg:
    """Write a table or a frame as CSV, JSON, JSON lines or Parquet. The task's output is the file.

    Args:
        input_data: A table, a frame, or a task's output that is one.
        output_file: The `dq.File` to write. Its extension or `filetype` gives the format.
        if_exists: If the file exists: fail with "exception", or "replace" it.
        task_id: The task's id. By default `export_to_file`, numbered if there are several.
        **kwargs: Airflow's arguments for the task, such as `retries`, and `upstream_tasks`.
    """
    arguments = with_task_id("export_to_file", kwargs | {"task_id": task_id})
    return ExportToFileOperator(input_data=input_data, output_file=output_file, if_exists=if_exists, **arguments).output
