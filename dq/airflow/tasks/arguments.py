"""The Astro SDK's classes for its tasks' arguments, so that a DAG which uses them only changes its imports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any


class FileType(str, Enum):
    """The formats that `dq.File` takes as its `filetype`."""

    CSV = "csv"
    JSON = "json"
    NDJSON = "ndjson"
    PARQUET = "parquet"


@dataclass
class QueryModifier:
    """Statements that run before and after a task's SQL, in its session.

    Args:
        pre_queries: The statements to run first.
        post_queries: The statements to run afterwards, if the task's SQL succeeded.
    """

    pre_queries: Sequence[str] | None = None
    post_queries: Sequence[str] | None = None


class PandasLoadOptions(dict[str, Any]):
    """pandas' names for how a file is read, as `load_file`'s `load_options`.

    Args:
        **options: Any of `delimiter`, `sep`, `encoding`, `decimal`, `skiprows`, `skipfooter`, `dayfirst`, `na_values`,
            `date_format` and `normalize_sep`. `load_file` refuses others.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(options)
