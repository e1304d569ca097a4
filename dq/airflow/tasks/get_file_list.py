"""`dq.get_file_list`: the files that a path names, to map a task over."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dq.airflow.tasks.base import Task, with_task_id
from dq.core.file import File

if TYPE_CHECKING:
    from dq.airflow.compat import Context, XComArg


class ListFileOperator(Task):
    template_fields: Sequence[str] = ("path", "conn_id")
    input_fields = ()

    def __init__(self, *, path: str, conn_id: str | None = None, **kwargs: Any) -> None:
        self.path = path
        self.conn_id = conn_id
        super().__init__(**kwargs)

    def run(self, context: Context) -> list[File]:
        from dq.files.storage import files_at

        return files_at(self.path, self.conn_id)


def get_file_list(path: str, conn_id: str | None = None, **kwargs: Any) -> XComArg:
    """List files as `dq.File`s, to `.expand()` a task over. The list may be empty.

    Args:
        path: A glob, a folder, or the start of the files' names; local or in object storage.
        conn_id: The Airflow Connection for object storage.
        **kwargs: Airflow's arguments for the task, such as `task_id` and `retries`, and `upstream_tasks`.
    """
    return ListFileOperator(path=path, conn_id=conn_id, **with_task_id("get_file_list", kwargs)).output
