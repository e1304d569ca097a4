"""Which columns a file's JSON records give, and the SQL that reads each from a record, which is named `json`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import duckdb

from dq.files.duckdb_sql import identifier, literal, literals
from dq.files.types.inference import FileColumn
from dq.sql.fields import FieldPath

Keys = tuple[str, ...]

# An object with more keys than this is treated as a map and stays one column.
MAX_KEYS = 200
# PostgreSQL's limit. It applies everywhere, so that a file has the same columns in a check and in any warehouse.
_MAX_NAME_BYTES = 63
_INTEGERS = ("BIGINT", "UBIGINT", "HUGEINT")
_NUMBERS = (*_INTEGERS, "DOUBLE")
_LISTS = {"VARCHAR": "VARCHAR[]", "NULL": "VARCHAR[]", "BOOLEAN": "BOOLEAN[]", "DOUBLE": "DOUBLE[]"}
_LISTS |= dict.fromkeys(_INTEGERS, "BIGINT[]")
_FAMILIES = {"VARCHAR": ("temporal",), "BOOLEAN": ("boolean",), **dict.fromkeys(_NUMBERS, ("number",))}
# DuckDB parses a long number as a float. Making a marked string of it first keeps every digit.
_MARK = "dq-number-5f0c9a71:"
_MARKED = rf"""CASE WHEN regexp_matches(json, '[:,\[]\s*-?[\d.]{{17}}') THEN replace(
    regexp_replace(json, '("(?:[^"\\]|\\.)*")|(-?[\d.]{{17}}[\d.eE+-]*)', '\1"{_MARK}\2"', 'g'), '"{_MARK}"', '')
    ELSE json END"""
# It also writes 1.10 as 1.1, so for a column of text every number is marked.
_ALL_MARKED = rf"""replace(
    regexp_replace(json, '("(?:[^"\\]|\\.)*")|(-?\d[\d.eE+-]*)', '\1"{_MARK}\2"', 'g'), '"{_MARK}"', '')"""
# An integer of 16 digits, or a fraction of 18.
_BEYOND_A_FLOAT = r"'[\[,]-?\d{16,}[,\]]|[1-9](\.?\d){16,}\.?[1-9]'"


@dataclass(frozen=True)
class _Field:
    keys: Keys
    shape: Any
    """As `json_structure` gives it."""
    type: str | None = None
    """None for a scalar, whose type is inferred from its text."""

    @property
    def pointer(self) -> str:
        return json_pointer(self.keys)

    @property
    def extracted(self) -> str:
        return f"nullif(json_extract(marked, {literal(self.pointer)}), 'null')"


class JsonColumns:
    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        records: str,
        structure: dict[str, Any],
        declared: Mapping[str, str],
        separator: str,
        replaced: Collection[str],
    ) -> None:
        """`records` is the SQL for the records, and `structure` has the keys and types of them all."""
        self._separator = separator
        self._declared = {name.lower(): type for name, type in declared.items()}
        self._kept_whole = self._declared.keys() - {name.lower() for name in replaced}
        self._declared_names = list(declared)
        paths = (path for name in declared if name not in structure for path in FieldPath.parse(name).readings())
        self._read_into = {path.column.lower() for path in paths if path.steps}
        self._fields = self._with_absent_objects(self._surveyed(connection, records, self._spread(structure)))
        self.columns = list(map(self._column, self._fields))

    def sql(self, records: str, also: Sequence[str]) -> str:
        """`also` are further columns of `records` to select."""
        scalars = [field for field in self._fields if not field.type]
        as_written = list(filter(self._may_be_a_number_as_text, scalars))
        parsed = [field for field in scalars if field not in as_written]
        texts = []
        values: dict[Keys, str] = {}
        for name, source, fields in (("texts", "marked", parsed), ("written", _ALL_MARKED, as_written)):
            if fields:
                texts.append(f"json_extract_string({source}, {literals(field.pointer for field in fields)}) AS {name}")
                values |= {field.keys: _text(f"{name}[{number}]", field) for number, field in enumerate(fields, 1)}
        selected = [
            f"{_nested(field) if field.type else values[field.keys]} AS {identifier(column.name)}"
            for column, field in zip(self.columns, self._fields, strict=True)
        ]
        return (
            f"SELECT {', '.join([*selected, *also])} FROM (SELECT {', '.join(['*', *texts])} FROM {_marked(records)})"
        )

    def _may_be_a_number_as_text(self, field: _Field) -> bool:
        declared = self._declared.get(self._name(field.keys).lower())
        return field.shape in (*_NUMBERS, "JSON") if declared == "string" else not declared and field.shape == "JSON"

    def _name(self, keys: Keys) -> str:
        return self._separator.join(keys)

    def _is_declared(self, keys: Keys) -> bool:
        return self._name(keys).lower() in self._declared

    def _column(self, field: _Field) -> FileColumn:
        name = self._name(field.keys) or "column_1"
        return FileColumn(name, typed=True) if field.type else FileColumn(name, families=_FAMILIES.get(field.shape))

    def _spread(self, structure: dict[str, Any]) -> list[_Field]:
        """An object stays whole if a column from it would have another's name, or too long a one."""
        whole: set[Keys] = set()
        while True:
            fields = list(self._flatten(structure, (), whole))
            uses = Counter(self._name(field.keys).lower() for field in fields)
            unspreadable = {
                keys[:-1]
                for keys in (field.keys for field in fields if len(field.keys) > 1)
                if uses[self._name(keys).lower()] > 1
                or (len(self._name(keys).encode()) > _MAX_NAME_BYTES and not self._is_declared(keys))
            }
            if not unspreadable:
                return [*fields, *self._declared_inside(fields, uses)]
            whole |= unspreadable

    def _declared_inside(self, fields: list[_Field], taken: Collection[str]) -> Iterator[_Field]:
        """An object that has to stay whole still gives the columns that are declared."""
        names = set(taken)
        for field in fields:
            if isinstance(field.shape, dict) and self._name(field.keys).lower() not in self._kept_whole:
                for inner in self._flatten(field.shape, field.keys, ()):
                    if self._is_declared(inner.keys) and (name := self._name(inner.keys).lower()) not in names:
                        names.add(name)
                        yield inner

    def _flatten(self, structure: dict[str, Any], above: Keys, whole: Collection[Keys]) -> Iterator[_Field]:
        for key, shape in structure.items():
            keys = (*above, key)
            is_record = isinstance(shape, dict) and 0 < len(shape) <= MAX_KEYS
            if not is_record or keys in whole or self._name(keys).lower() in self._kept_whole:
                yield _Field(keys, shape, nested_type(shape))
            elif self._name(keys).lower() in self._read_into and self._separator != ".":
                # A path leads into it, so it stays whole. Columns that the contract names are spread from it too.
                yield _Field(keys, shape, "JSON")
                yield from (inner for inner in self._flatten(shape, keys, whole) if self._is_declared(inner.keys))
            else:
                yield from self._flatten(shape, keys, whole)

    def _surveyed(self, connection: duckdb.DuckDBPyConnection, records: str, fields: list[_Field]) -> list[_Field]:
        """The fields, with the type JSON for each whose values fit no other."""
        tests = {n: test for n, field in enumerate(fields) if (test := self._needs_json(field))}
        if not tests:
            return fields
        selected = (
            f"bool_or({test}), bool_and({_unmarked(fields[n].extracted)} = '{{}}')" for n, test in tests.items()
        )
        [found] = connection.execute(f"SELECT {', '.join(selected)} FROM {_marked(records)}").fetchall()
        surveyed = list(fields)
        for n, needs_json, is_empty in zip(tests, found[::2], found[1::2], strict=True):
            if needs_json:
                surveyed[n] = replace(fields[n], type="JSON[]" if fields[n].type else "JSON")
            if is_empty:
                surveyed[n] = replace(surveyed[n], shape={})
        return surveyed

    def _needs_json(self, field: _Field) -> str | None:
        """A condition on a record. None if the field's shape settles its type."""
        text, name = _unmarked(field.extracted), self._name(field.keys).lower()
        if field.type == "BIGINT[]":
            fitting = f"list_count(TRY_CAST(CAST({text} AS JSON) AS BIGINT[]))"
            return f"{fitting} IS DISTINCT FROM list_count(CAST({field.extracted} AS VARCHAR[]))"
        if field.type == "DOUBLE[]":
            return f"regexp_matches({text}, {_BEYOND_A_FLOAT})"
        if field.shape != "JSON":
            return None
        # The shape JSON is a mix. Where a scalar is declared, an object is a bad cell, and has to be text to be held.
        if name in self._read_into:
            return "true"
        is_scalar = self._declared.get(name) not in (None, "", "object", "array")
        return None if is_scalar else f"json_type({field.extracted}) IN ('OBJECT', 'ARRAY')"

    def _with_absent_objects(self, fields: list[_Field]) -> list[_Field]:
        """An object that is null or empty in every record gives the declared columns that it would be spread into."""
        taken = {self._name(field.keys).lower() for field in fields}
        completed = []
        for field in fields:
            prefix = (self._name(field.keys) + self._separator).lower()
            is_absent = field.shape in ("NULL", {}) and not self._is_declared(field.keys)
            is_spread = is_absent and self._name(field.keys).lower() not in self._read_into
            inner = [n for n in self._declared_names if is_spread and n.lower().startswith(prefix)]
            inner = [name for name in inner if name.lower() not in taken]
            taken |= {name.lower() for name in inner}
            completed += [_Field((*field.keys, name[len(prefix) :]), "NULL") for name in inner] or [field]
        return completed


def json_pointer(keys: Keys) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


def nested_type(shape: Any) -> str | None:
    """DuckDB's type for a list or an object. None for a scalar."""
    if isinstance(shape, list):
        return _LISTS.get(shape[0], "JSON[]") if isinstance(shape[0], str) else "JSON[]"
    return "JSON" if isinstance(shape, dict) else None


def _marked(records: str) -> str:
    return f"(SELECT *, {_MARKED} AS marked FROM {records})"


def _unmarked(json: str) -> str:
    return f"""regexp_replace({json}, '"{_MARK}([^"]*)"', '\\1', 'g')"""


def _text(text: str, field: _Field) -> str:
    if field.shape == "JSON":
        text = _unmarked(text)
    return f"replace({text}, '{_MARK}', '')" if field.shape in (*_NUMBERS, "JSON") else text


def _nested(field: _Field) -> str:
    if field.type == "JSON[]":
        item = f"CAST(nullif({_unmarked('item')}, 'null') AS JSON)"
        return f"list_transform(CAST({field.extracted} AS JSON[]), lambda item: {item})"
    return f"CAST(CAST({_unmarked(field.extracted)} AS JSON) AS {field.type})"
