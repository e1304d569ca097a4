"""JSON and JSON lines as rows, with nested objects flattened into columns."""

from __future__ import annotations

import codecs
import json
import logging
import shutil
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from dq.core.errors import FileError
from dq.core.file import File
from dq.files.duckdb_sql import exact_paths, identifier, literal, literals, reason
from dq.files.format_reader import FormatReader, refuse_repeated
from dq.files.local import LocalFile, scratch_file
from dq.files.types.inference import FileColumn
from dq.sql.fields import FieldPath

log = logging.getLogger(__name__)

# An object with more keys than this is treated as a map and stays one column.
_MAX_KEYS = 200
_NUMBERS = ("BIGINT", "UBIGINT", "HUGEINT", "DOUBLE")
_LISTS = {"VARCHAR": "VARCHAR[]", "NULL": "VARCHAR[]", "BOOLEAN": "BOOLEAN[]", "DOUBLE": "DOUBLE[]"}
_LISTS |= {"BIGINT": "BIGINT[]", "UBIGINT": "BIGINT[]"}
# DuckDB parses a long number as a float. Quoting it first keeps every digit.
_LONG_NUMBERS_QUOTED = r"""CASE WHEN regexp_matches(json, '"\s*:\s*-?[\d.]{17}') THEN array_to_string(list_transform(
    regexp_extract_all(json, '"(?:[^"\\]|\\.)*"|:\s*-?\d[\d.eE+-]*|[^":]+|:'),
    lambda token: regexp_replace(token, '^:\s*(-?[\d.]{17}.*)', ':"\1"')), '') ELSE json END"""


class JsonReader(FormatReader):
    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        files: list[LocalFile],
        file: File,
        declared: Collection[str],
        separator: str,
        folder: Path,
    ) -> None:
        self._declared, self._separator = declared, separator
        copies = [_as_plain_utf8(local, file.encoding, folder) for local in files]
        self._records = f"read_json_objects({exact_paths(local.path for local in copies)}, hive_partitioning = false)"
        structure = self._structure(connection, copies, file)
        paths = (path for name in declared if name not in structure for path in FieldPath.parse(name).readings())
        self._read_into = {path.column.lower() for path in paths if path.steps}
        self._fields = list(self._flatten(structure, ()))
        self.columns = [self._column(separator.join(keys), shape) for keys, shape in self._fields]
        refuse_repeated((column.name for column in self.columns), file.label)

    def _structure(self, connection: duckdb.DuckDBPyConnection, files: list[LocalFile], file: File) -> dict[str, Any]:
        """The keys and types of all records, so that a key that appears only late in the file is not lost."""
        try:
            survey = f"SELECT json_group_structure(json), count(*) FROM {self._records}"
            [(text, records)] = connection.execute(survey).fetchall()
        except duckdb.Error as error:
            cause = reason(error)
            for local in files:
                cause = cause.replace(str(local.path), local.label)
                with local.text(None) as stream:  # Another encoding is the likeliest cause.
                    stream.read(2**20)
            raise FileError(f"{cause}. JSON allows no comments, fences or trailing commas; fix the file.") from None
        structure = json.loads(text or "null")
        if not records and self._declared and all(local.path.stat().st_size > 1 for local in files):
            return dict.fromkeys(self._declared, "NULL")
        if structure in (None, "NULL"):
            raise FileError(f"{file.label} is empty: no record names its columns. Check the export that wrote it.")
        if not isinstance(structure, dict):
            raise FileError(f"{file.label} must contain objects, one for each row: in one array, or one on each line.")
        if records == 1 and all(isinstance(shape, dict) and "0" in shape for shape in structure.values()):
            raise FileError(f"{file.label} contains columns, not rows. Write it with to_json(orient='records').")
        if records == 1 and (lists := [key for key, shape in structure.items() if _nested_type(shape) == "JSON[]"]):
            log.warning("%s is one object, and so one row. For a row each, save %r as the file.", file.label, lists[0])
        return structure

    def _flatten(self, structure: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
        for key, shape in structure.items():
            keys = (*above, key)
            is_record = isinstance(shape, dict) and 0 < len(shape) <= _MAX_KEYS
            if not is_record or self._is_declared(keys):
                yield keys, shape
            elif self._separator.join(keys).lower() in self._read_into and self._separator != ".":
                # A path leads into it, so it stays whole. Columns that the contract names are spread from it too.
                yield keys, shape
                yield from (inner for inner in self._flatten(shape, keys) if self._is_declared(inner[0]))
            else:
                yield from self._flatten(shape, keys)

    def _is_declared(self, keys: tuple[str, ...]) -> bool:
        return self._separator.join(keys).lower() in map(str.lower, self._declared)

    def _column(self, name: str, shape: Any) -> FileColumn:
        # The shape JSON is a mix, such as of objects and strings. As text it could not be read into.
        stays_json = shape == "JSON" and name.lower() in self._read_into
        return FileColumn(name, typed=True) if stays_json else _column(name, shape)

    def sql(self) -> str:
        texts = f"json_extract_string({_LONG_NUMBERS_QUOTED}, {literals(_pointer(keys) for keys, _ in self._fields)})"
        selected = []
        for number, (column, (keys, shape)) in enumerate(zip(self.columns, self._fields, strict=True), 1):
            nested = f"CAST(nullif(json_extract(json, {literal(_pointer(keys))}), 'null') AS {_nested_type(shape)})"
            selected.append(f"{nested if column.typed else f'texts[{number}]'} AS {identifier(column.name)}")
        return f"SELECT {', '.join(selected)} FROM (SELECT json, {texts} AS texts FROM {self._records})"


def _column(name: str, shape: Any) -> FileColumn:
    if not isinstance(shape, str):
        return FileColumn(name or "column_1", typed=True)
    families = {"VARCHAR": ("temporal",), "BOOLEAN": ("boolean",), **dict.fromkeys(_NUMBERS, ("number",))}
    return FileColumn(name or "column_1", families=families.get(shape))


def _nested_type(shape: Any) -> str:
    if isinstance(shape, list):
        return _LISTS.get(shape[0], "JSON[]") if isinstance(shape[0], str) else "JSON[]"
    return "JSON"


def _pointer(keys: tuple[str, ...]) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


def _as_plain_utf8(local: LocalFile, encoding: str | None, folder: Path) -> LocalFile:
    with local.path.open("rb") as stream:
        if not encoding and stream.read(3) != codecs.BOM_UTF8:
            return local
    copy = replace(local, path=scratch_file(folder))
    with local.text(encoding) as source, copy.path.open("w", encoding="utf-8", newline="") as target:
        shutil.copyfileobj(source, target)
    return copy
