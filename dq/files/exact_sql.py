"""DuckDB expressions that hand a value to another format unchanged, at any depth, or raise an error naming its column.

Each takes the value's SQL, its type, and the name of its column.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa

from dq.core.arrow_types import with_leaves
from dq.files.duckdb_sql import batches, identifier, literal

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

KEPT_AS_TEXT = ("time with time zone", "bit", "bignum", "varint")
"""The types that Arrow and most warehouses lack."""

_LISTS = ("list", "array")
_NESTED = (*_LISTS, "struct", "map")
_OUTSIDE_STRINGS = r'^(?:[^"]|"(?:[^"\\]|\\.)*")*'
# DuckDB's JSON type admits both of these, and JSON does not.
_NOT_FINITE = literal(f"(?i){_OUTSIDE_STRINGS}(?:nan|inf)")
_TRAILING_COMMA = literal(_OUTSIDE_STRINGS + r",\s*[\]}]")
_MICROSECONDS_A_DAY = 86_400_000_000
_MAX_ARROW_HOURS = 2**63 // (3600 * 10**9)


def refusal(column: str, problem: str) -> str:
    return f"error({literal(f'the column {column!r} {problem}')})"


def unless(is_lost: str, value: str, column: str, problem: str) -> str:
    return f"CASE WHEN {is_lost} THEN {refusal(column, problem)} ELSE {value} END"


def exact_batches(connection: duckdb.DuckDBPyConnection, query: str) -> pa.RecordBatchReader:
    """The query's rows in Arrow's types, with JSON marked as such."""
    rows = connection.sql(query)
    columns = zip(rows.columns, map(identifier, rows.columns), rows.types, strict=True)
    values = ", ".join(f"{_for_arrow(value, type, name)} AS {value}" for name, value, type in columns)
    query = f"SELECT {values} FROM ({query})"
    leaves = iter([leaf for type in connection.sql(query).types for leaf in _leaves(type)])
    reader = batches(connection, query)
    marked = with_leaves(pa.struct(reader.schema), lambda leaf: pa.json_() if _is_json(next(leaves)) else leaf)
    return reader if (schema := pa.schema(marked)) == reader.schema else reader.cast(schema)


def json_text(value: str, type: DuckDBPyType, column: str, depth: int = 0) -> str:
    """Valid JSON on one line, or NULL. JSON inside it is copied as text, since parsing it would round long numbers."""
    if _is_json(type):
        text = f"CAST({value} AS VARCHAR)"
        one_line = f"replace(replace({text}, chr(10), ' '), chr(13), ' ')"
        rewritten = f"CAST(json({text}) AS VARCHAR)"
        valid = f"CASE WHEN regexp_matches({text}, {_TRAILING_COMMA}) THEN {rewritten} ELSE {one_line} END"
        return _finite(f"regexp_matches({text}, {_NOT_FINITE})", valid, column)
    if not any(map(_is_json, _leaves(type))):
        return f"CAST(to_json({_for_json(value, type, column)}) AS VARCHAR)"
    item = f"item_{depth}"
    if type.id == "struct":
        fields = _fields(value, type)
        members = json_object((name, json_text(field, own, column, depth + 1)) for name, field, own in fields)
        return f"CASE WHEN {value} IS NOT NULL THEN {members} END"
    if type.id == "map":
        text = json_text(f"({item}).value", _children(type)[1], column, depth + 1)
        member = f"concat(to_json(CAST(({item}).key AS VARCHAR)), ':', coalesce({text}, 'null'))"
        return f"'{{' || array_to_string(list_transform(map_entries({value}), lambda {item}: {member}), ',') || '}}'"
    text = json_text(item, _children(type)[0], column, depth + 1)
    return f"'[' || array_to_string(list_transform({value}, lambda {item}: coalesce({text}, 'null')), ',') || ']'"


def json_object(members: Iterable[tuple[str, str]]) -> str:
    """The text of an object, from each key and the SQL for its value's JSON text."""
    parts = [f"{literal(json.dumps(key, ensure_ascii=False) + ':')}, coalesce({text}, 'null')" for key, text in members]
    return "concat('{', " + ", ',', ".join(parts) + ", '}')"


def for_csv(value: str, type: DuckDBPyType, column: str) -> str:
    """Lists and objects are written as JSON."""
    if type.id in _NESTED or _is_json(type):
        return json_text(value, type, column)
    return _without_bytes(value, column) if type.id == "blob" else value


def for_csv_of_one_column(value: str, type: DuckDBPyType, column: str) -> str:
    """A NULL would be a blank line, which readers pass over. So it is written as `""`, as pandas does."""
    text = f"CAST({for_csv(value, type, column)} AS VARCHAR)"
    problem = "has an empty string, which a CSV of one column cannot tell from NULL. Add a column, or export JSON"
    return unless(f"{text} = ''", f"coalesce({text}, '')", column, problem)


def for_parquet(value: str, type: DuckDBPyType, column: str) -> str:
    """Parquet's interval is months, days and milliseconds, none of them negative."""

    def convert(value: str, leaf: DuckDBPyType) -> str:
        if leaf.id != "interval":
            return value
        months, total = _months_and_microseconds(value)
        return unless(
            f"{months} < 0 OR {total} < 0 OR {total} % 1000 <> 0",
            _with_whole_days(value),
            column,
            "has an interval that is negative or finer than a millisecond, which Parquet cannot store. "
            "Convert it to a number of seconds",
        )

    return _converted(value, type, convert)


def for_warehouse(value: str, type: DuckDBPyType, column: str) -> str:
    """A warehouse's times end at microseconds, and it would round the rest away."""

    def convert(value: str, leaf: DuckDBPyType) -> str:
        if not str(leaf).endswith("_NS"):
            return value
        is_finer = rf"regexp_matches(CAST({value} AS VARCHAR), '\.\d{{6}}0*[1-9]')"
        problem = "has nanoseconds, which the warehouse cannot store. Round it to microseconds, or convert it to text"
        return unless(is_finer, value, column, problem)

    return f"CAST({value} AS VARCHAR)" if type.id in KEPT_AS_TEXT else _converted(value, type, convert)


def _for_arrow(value: str, type: DuckDBPyType, column: str) -> str:
    def convert(value: str, leaf: DuckDBPyType) -> str:
        if leaf.id in ("hugeint", "uhugeint"):
            decimal = f"TRY_CAST({value} AS DECIMAL(38, 0))"
            problem = "has an integer of more than 38 digits. Cast it to text in SQL"
            return unless(f"{decimal} IS NULL AND {value} IS NOT NULL", decimal, column, problem)
        if leaf.id == "interval":
            return f"CASE WHEN abs(hour({value})) < {_MAX_ARROW_HOURS} THEN {value} ELSE {_with_whole_days(value)} END"
        if leaf.id in ("union", "variant"):
            return f"CAST({value} AS JSON)"
        return f"CAST({value} AS VARCHAR)" if leaf.id in KEPT_AS_TEXT else value

    return _converted(value, type, convert)


def _months_and_microseconds(interval: str) -> tuple[str, str]:
    months = f"(year({interval}) * 12 + month({interval}))"
    return months, f"epoch_us({interval} - to_months({months}))"


def _with_whole_days(interval: str) -> str:
    """An equal interval with under a day of hours. Many hours overflow, without an error, in Arrow and in Parquet."""
    months, total = _months_and_microseconds(interval)
    days, rest = f"{total} // {_MICROSECONDS_A_DAY}", f"{total} % {_MICROSECONDS_A_DAY}"
    return f"to_months({months}) + to_days({days}) + to_microseconds({rest})"


def _for_json(value: str, type: DuckDBPyType, column: str) -> str:
    def convert(value: str, leaf: DuckDBPyType) -> str:
        if leaf.id in ("float", "double"):
            return _finite(f"NOT isfinite({value})", value, column)
        return _without_bytes(value, column) if leaf.id == "blob" else value

    return _converted(value, type, convert)


def _finite(is_not_finite: str, value: str, column: str) -> str:
    return unless(is_not_finite, value, column, "has NaN or infinity, which JSON cannot store. Replace it with NULL")


def _without_bytes(value: str, column: str) -> str:
    problem = "has bytes, which JSON and CSV cannot store. Encode them as hex or base64 first"
    return unless(f"{value} IS NOT NULL", "CAST(NULL AS VARCHAR)", column, problem)


def _converted(value: str, type: DuckDBPyType, convert: Callable[[str, DuckDBPyType], str], depth: int = 0) -> str:
    """The value with `convert` applied to each part that is no list, struct or map."""
    if type.id not in _NESTED:
        return convert(value, type)
    if all(convert(value, leaf) == value for leaf in _leaves(type)):
        return value
    item = f"part_{depth}"
    if type.id in _LISTS:
        return f"list_transform({value}, lambda {item}: {_converted(item, _children(type)[0], convert, depth + 1)})"
    is_map = type.id == "map"
    fields = _fields(item if is_map else value, type)
    packed = ", ".join(f"{literal(name)}: {_converted(field, own, convert, depth + 1)}" for name, field, own in fields)
    if is_map:
        return f"map_from_entries(list_transform(map_entries({value}), lambda {item}: {{{packed}}}))"
    return f"CASE WHEN {value} IS NOT NULL THEN {{{packed}}} END"


def _fields(value: str, type: DuckDBPyType) -> list[tuple[str, str, DuckDBPyType]]:
    """The name, SQL and type of each field of a struct, or of a map's entry."""
    children: Any = type.children
    return [(name, f"struct_extract({value}, {literal(name)})", own) for name, own in children]


def _children(type: DuckDBPyType) -> list[DuckDBPyType]:
    # An array's second child is its size.
    children: Any = type.children[:1] if type.id in _LISTS else type.children
    return [child for _, child in children]


def _leaves(type: DuckDBPyType) -> Iterator[DuckDBPyType]:
    if type.id in _NESTED:
        for child in _children(type):
            yield from _leaves(child)
    else:
        yield type


def _is_json(type: DuckDBPyType) -> bool:
    return str(type) == "JSON"
