"""The query that gives a file's rows their names and types, and puts what cannot be read in raw columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from dq.files.duckdb_sql import identifier, literal, literals
from dq.files.format_reader import LINE, MALFORMED, PATH, FormatReader
from dq.files.types.inference import FileColumn, Inference
from dq.sql.columns import FILE_NAME, LINE_NUMBER, RAW_LINE, raw_name
from dq.sql.logical_types import DeclaredType


def typed_query(
    source: str,
    columns: Sequence[FileColumn],
    inference: Inference,
    name_of: Callable[[FileColumn], str],
    added: Mapping[str, str],
) -> str:
    """`added` has further values, by name."""
    # Parsed first, in a query of their own, because both the column and its raw column need the result.
    parsed = {c.name: identifier(f"dq:value {number}") for number, c in enumerate(columns) if c.has_strays}
    values, raw, padding = [], [], []
    for column in columns:
        value = parsed.get(column.name) or inference.value(column)
        if column.is_padding:
            padding.append(f"{value} IS NULL")
            continue
        values.append(f"{_without_nan(column, value)} AS {identifier(name_of(column))}")
        if column.has_strays:
            raw.append(f"{inference.stray(column, value)} AS {identifier(raw_name(name_of(column)))}")
    if parsed:
        readings = (f"{inference.value(c)} AS {parsed[c.name]}" for c in columns if c.has_strays)
        source = f"SELECT *, {', '.join(readings)} FROM ({source})"
    selected = [*values, *raw, *(f"{value} AS {identifier(name)}" for name, value in added.items())]
    where = f" WHERE {' AND '.join(padding)}" if padding else ""
    return f"SELECT {', '.join(selected)} FROM ({source}) AS file{where}"


def origin_columns(reader: FormatReader) -> dict[str, str]:
    """Where each row is from, and the text of a line that is not a row."""
    origin = {FILE_NAME: for_each_file(reader, [local.label for local in reader.files]), LINE_NUMBER: LINE}
    return origin | ({RAW_LINE: MALFORMED} if reader.first_malformed else {})


def for_each_file(reader: FormatReader, texts: Sequence[str | None]) -> str:
    """SQL for the one of these texts that belongs to a row's file."""
    listed = ", ".join("NULL" if text is None else literal(text) for text in texts)
    if len(set(texts)) == 1:
        return f"CAST([{listed}][1] AS VARCHAR)"
    return f"CAST([{listed}][list_position({literals(str(local.path) for local in reader.files)}, {PATH})] AS VARCHAR)"


def _without_nan(column: FileColumn, value: str) -> str:
    """In a required column, NaN is a missing value, as it is in a frame."""
    if not (isinstance(column.declared, DeclaredType) and column.declared.required):
        return value
    if column.typed:
        is_nan = f"typeof({value}) IN ('FLOAT', 'DOUBLE') AND isnan(TRY_CAST({value} AS DOUBLE))"
        return f"CASE WHEN {is_nan} THEN NULL ELSE {value} END"
    return f"nullif({value}, 'NaN')" if column.text_format and column.text_format.type == "DOUBLE" else value
