"""Writing rows to a file."""

from __future__ import annotations

from pathlib import PurePosixPath

import duckdb
import pyarrow as pa

from dq.core.errors import FileError, UsageError
from dq.core.file import File
from dq.files import storage
from dq.files.duckdb_sql import literal, reason, workspace
from dq.files.local import filetype_of, scratch_file

_FORMATS = {
    "csv": "FORMAT csv, HEADER",
    "json": "FORMAT json, ARRAY",
    "ndjson": "FORMAT json",
    "parquet": "FORMAT parquet",
}
_DELIMITERS = {".tsv": "\t", ".psv": "|"}
_FOR_READING = (
    "encoding",
    "skip_rows",
    "header_rows",
    "skip_footer",
    "decimal",
    "day_first",
    "date_format",
    "null_values",
)


def write(rows: pa.RecordBatchReader, file: File) -> int:
    """Stream the rows into `file`, which appears only once it is complete. Returns the row count."""
    if ignored := [name for name in _FOR_READING if getattr(file, name) not in (None, "utf-8", ".")]:
        raise UsageError(
            f"{file.label} would be written as UTF-8 with one header row, decimal points and ISO dates, whatever "
            f"{' and '.join(ignored)} said. Leave that off a file that is written, or format the values first."
        )
    filetype = filetype_of(file, file.label)
    how = _FORMATS[filetype]
    if filetype == "csv":
        usual = [_DELIMITERS[each] for each in PurePosixPath(file.path.lower()).suffixes if each in _DELIMITERS]
        how += ", DELIMITER " + literal(file.delimiter or next(iter(usual), ","))
    with workspace() as (connection, folder):
        draft = scratch_file(folder)
        connection.register("exported", rows)
        try:
            [(count,)] = connection.execute(f"COPY exported TO {literal(str(draft))} ({how})").fetchall()
        except duckdb.Error as error:
            raise FileError(f"{file.label} was not written, and is unchanged: {reason(error)}.") from None
        storage.put(draft, file)
    return int(count)
