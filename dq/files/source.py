"""What the reader of each file type gives: a query, and the columns that it has."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable

import duckdb

from dq.core.errors import FileError
from dq.files.local import LocalFile
from dq.files.sql import exact_paths
from dq.files.types.inference import Column


class Source(ABC):
    columns: list[Column]
    point_is_usual = True
    """Whether 1.234 is a little over one unless something says otherwise."""

    @abstractmethod
    def sql(self) -> str: ...

    def mend(self) -> bool:
        """After DuckDB refused the files, make them readable or raise the cause. False if there is nothing to try."""
        return False


class ParquetSource(Source):
    def __init__(self, connection: duckdb.DuckDBPyConnection, files: list[LocalFile]) -> None:
        self._paths = exact_paths(local.path for local in files)
        self.columns = [Column(name, typed=True) for name in connection.sql(self.sql()).columns]

    def sql(self) -> str:
        return f"SELECT * FROM read_parquet({self._paths}, union_by_name = true, hive_partitioning = false)"


def refuse_repeated(names: Iterable[str], label: str) -> None:
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise FileError(f"{label} has two columns named {name!r}, letter case aside. Rename one of them.")
        seen.add(name.lower())
