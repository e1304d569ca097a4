"""The interface of the reader of each file format, and the reader of Parquet."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import duckdb

from dq.core.errors import FileError
from dq.files.duckdb_sql import exact_paths
from dq.files.local import LocalFile
from dq.files.types.inference import FileColumn

# A reader's query has these columns beside the file's own.
PATH = '"dq:path"'
LINE = '"dq:line"'
"""Where the row starts. NULL until `number_lines`, and in a format that has no lines."""
MALFORMED = '"dq:malformed"'
"""The text of a line that is not a row. The file's own columns are then NULL."""

PATH_OPTION = "'dq:path'"
NO_LINE = f"CAST(NULL AS BIGINT) AS {LINE}"
NOT_MALFORMED = f"CAST(NULL AS VARCHAR) AS {MALFORMED}"


class FormatReader(ABC):
    columns: list[FileColumn]
    files: list[LocalFile]
    """What `sql` reads, which may be copies."""
    notes: Sequence[str] = ()
    """What is passed over, for the report."""
    first_malformed: str | None = None
    """What is wrong with the first line that is not a row, and how to fix it, once one has been found."""

    @abstractmethod
    def sql(self) -> str: ...

    def assumes_decimal_point(self, local: LocalFile) -> bool:
        """Whether the point in 1.234 is a decimal point when nothing in this file says otherwise."""
        return True

    def number_lines(self) -> None:  # noqa: B027
        """Fill LINE from now on."""

    def repair(self) -> bool:
        """After DuckDB failed to read the files, set their malformed lines apart. False if that cannot help."""
        return False


class ParquetReader(FormatReader):
    def __init__(self, connection: duckdb.DuckDBPyConnection, files: list[LocalFile]) -> None:
        self.files = files
        self._source = f"{exact_paths(local.path for local in files)}, union_by_name = true, hive_partitioning = false"
        names = connection.sql(f"SELECT * FROM read_parquet({self._source})").columns
        self.columns = [FileColumn(name, typed=True) for name in names]

    def sql(self) -> str:
        return f"SELECT *, {NO_LINE}, {NOT_MALFORMED} FROM read_parquet({self._source}, filename = {PATH_OPTION})"


def refuse_repeated(names: Iterable[str], label: str) -> None:
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise FileError(f"{label} has two columns named {name!r}, ignoring letter case. Rename one of them.")
        seen.add(name.lower())
