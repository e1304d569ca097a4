"""The interface of the reader of each file format, and the reader of Parquet."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable

import duckdb

from dq.core.errors import FileError
from dq.files.duckdb_sql import exact_paths
from dq.files.local import LocalFile
from dq.files.types.inference import FileColumn


class FormatReader(ABC):
    columns: list[FileColumn]
    assumes_decimal_point = True
    """Whether the point in 1.234 is a decimal point when nothing says otherwise."""

    @abstractmethod
    def sql(self) -> str: ...

    def repair(self) -> bool:
        """After DuckDB failed to read the files, make readable copies or raise the cause. False if that cannot help."""
        return False


class ParquetReader(FormatReader):
    def __init__(self, connection: duckdb.DuckDBPyConnection, files: list[LocalFile]) -> None:
        self._paths = exact_paths(local.path for local in files)
        self.columns = [FileColumn(name, typed=True) for name in connection.sql(self.sql()).columns]

    def sql(self) -> str:
        return f"SELECT * FROM read_parquet({self._paths}, union_by_name = true, hive_partitioning = false)"


def refuse_repeated(names: Iterable[str], label: str) -> None:
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise FileError(f"{label} has two columns named {name!r}, ignoring letter case. Rename one of them.")
        seen.add(name.lower())
