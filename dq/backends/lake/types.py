"""Giving a table in DuckDB the types that a lake can store, so that what is checked is what is published."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import duckdb

from dq.core.errors import UsageError
from dq.files.duckdb_sql import identifier

_STORED = {
    "boolean", "tinyint", "smallint", "integer", "bigint", "float", "double", "decimal", "date", "time", "timestamp",
    "timestamp with time zone", "blob", "uuid",
}  # fmt: skip
_NEAREST = {
    "utinyint": "INTEGER",
    "usmallint": "INTEGER",
    "uinteger": "BIGINT",
    "ubigint": "DECIMAL(38,0)",
    "hugeint": "DECIMAL(38,0)",
    "uhugeint": "DECIMAL(38,0)",
    "timestamp_s": "TIMESTAMP",
    "timestamp_ms": "TIMESTAMP",
    "timestamp_ns": "TIMESTAMP",
    "timestamptz_ns": "TIMESTAMPTZ",
}


def stored_type(type: Any, lacking: Mapping[str, str]) -> str:
    """For one of DuckDB's types. `lacking` has what the format uses in place of further ones; the rest become text."""
    if type.id in ("list", "array"):
        return f"{stored_type(type.children[0][1], lacking)}[]"
    if type.id == "map":
        return f"MAP({', '.join(stored_type(part, lacking) for _, part in type.children)})"
    if type.id == "struct":
        fields = (f"{identifier(name)} {stored_type(part, lacking)}" for name, part in type.children)
        return f"STRUCT({', '.join(fields)})"
    return lacking.get(type.id) or (str(type) if type.id in _STORED else _NEAREST.get(type.id, "VARCHAR"))


def types_of(connection: duckdb.DuckDBPyConnection, table: str) -> dict[str, Any]:
    relation = connection.sql(f"FROM {table}")
    return dict(zip(relation.columns, relation.types, strict=True))


def make_storable(connection: duckdb.DuckDBPyConnection, table: str, lacking: Mapping[str, str]) -> None:
    for name, type in types_of(connection, table).items():
        stored, column = stored_type(type, lacking), identifier(name)
        if stored == str(type) or str(connection.sqltype(stored)) == str(type):
            continue
        changed = f"FROM {table} WHERE CAST(CAST({column} AS {stored}) AS {type}) IS DISTINCT FROM {column} LIMIT 1"
        if re.search(r"TIMESTAMP(TZ)?_NS", str(type)) and connection.execute(changed).fetchall():
            raise UsageError(
                f"The column {name} has nanoseconds, and a lake stores microseconds, so nothing was written. "
                "Round it first, or write it as text."
            )
        connection.execute(f"ALTER TABLE {table} ALTER COLUMN {column} TYPE {stored}")
