"""Writing rows to a file."""

from __future__ import annotations

from pathlib import PurePosixPath

import duckdb
import pyarrow as pa

from dq.core.errors import FileError, UsageError
from dq.core.file import File
from dq.files import exact_sql, storage
from dq.files.duckdb_sql import identifier, literal, reason, workspace
from dq.files.local import filetype_of, scratch_file

# A JSON record is put together as text, since DuckDB's own JSON format would round the numbers in a JSON column.
_AS_LINES = "FORMAT csv, HEADER false, QUOTE '', ESCAPE ''"
_FORMATS = {
    "csv": "FORMAT csv, HEADER",
    "json": f"{_AS_LINES}, PREFIX '[\n\t', NEW_LINE ',\n\t', SUFFIX '\n]\n'",
    "ndjson": _AS_LINES,
    "parquet": "FORMAT parquet",
}
_DELIMITERS = {".tsv": "\t", ".psv": "|"}
_FOR_READING = (
    "encoding",
    "quote",
    "escape",
    "sheet",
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
    if not (how := _FORMATS.get(filetype)):
        raise UsageError(f"{file.label} cannot be written in that format. Export CSV, JSON, JSON lines or Parquet.")
    if filetype == "csv":
        usual = [_DELIMITERS[each] for each in PurePosixPath(file.path.lower()).suffixes if each in _DELIMITERS]
        how += ", DELIMITER " + literal(file.delimiter or next(iter(usual), ","))
    with workspace() as (connection, folder):
        draft = scratch_file(folder)
        try:
            connection.register("exported", rows)
            values = _values(connection.table("exported"), filetype)
            copy = f"COPY (SELECT {values} FROM exported) TO {literal(str(draft))} ({how})"
            [(count,)] = connection.execute(copy).fetchall()
        except duckdb.Error as error:
            raise FileError(f"{file.label} was not written, and is unchanged: {reason(error)}.") from None
        storage.put(draft, file)
    return int(count)


def _values(rows: duckdb.DuckDBPyRelation, filetype: str) -> str:
    """The SELECT list that gives the rows as the format stores them."""
    columns = [(identifier(name), type, name) for name, type in zip(rows.columns, rows.types, strict=True)]
    if filetype in ("json", "ndjson"):
        return exact_sql.json_object((name, exact_sql.json_text(value, type, name)) for value, type, name in columns)
    for_csv = exact_sql.for_csv if len(columns) > 1 else exact_sql.for_csv_of_one_column
    converted = for_csv if filetype == "csv" else exact_sql.for_parquet
    return ", ".join(f"{converted(value, type, name)} AS {value}" for value, type, name in columns)
