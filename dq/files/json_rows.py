"""JSON and JSON lines as rows, with nested objects flattened into columns."""

from __future__ import annotations

import json
import logging
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import duckdb

from dq.core.errors import FileError
from dq.core.file import File
from dq.files.format_reader import LINE, MALFORMED, PATH, FormatReader, refuse_repeated
from dq.files.json_columns import JsonColumns, nested_type
from dq.files.json_faults import JsonFaults
from dq.files.json_lines import JsonRecords
from dq.files.local import LocalFile

log = logging.getLogger(__name__)


class JsonReader(FormatReader):
    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        files: list[LocalFile],
        file: File,
        declared: Mapping[str, str],
        separator: str,
        folder: Path,
        replaced: frozenset[str],
        *,
        expected: Collection[str],
        refuses_nul: bool,
    ) -> None:
        """`expected` are the columns that the rows must fit."""
        self._declared = declared
        self._records = JsonRecords(connection, files, file, folder, refuses_nul)
        structure, finder = self._structure(files, file), JsonFaults(self._records, expected, separator)
        while faults := finder.find(structure):
            self._records.set_apart(faults)
            structure = self._structure(files, file)
        objects = f"(FROM ({self._records.sql()}) WHERE json IS NOT NULL)"
        self._json_columns = JsonColumns(connection, objects, structure, declared, separator, replaced)
        self.columns = self._json_columns.columns
        refuse_repeated((column.name for column in self.columns), file.label)
        self._follow_records()

    def number_lines(self) -> None:
        self._records.number_lines()
        self._follow_records()

    def _follow_records(self) -> None:
        self.files, self.first_malformed = self._records.files, self._records.first_malformed

    def _structure(self, files: list[LocalFile], file: File) -> dict[str, Any]:
        """The keys and types of all records, so that a key that appears only late in the file is not lost."""
        text, records = self._records.survey("json_group_structure(json), count(json)")
        structure = json.loads(text or "null")
        if not records and self._declared and all(local.path.stat().st_size > 1 for local in files):
            return dict.fromkeys(self._declared, "NULL")
        if not records and self._records.first_malformed:
            raise FileError(self._records.first_malformed)
        if structure in (None, "NULL"):
            raise FileError(f"{file.label} is empty: no record names its columns. Check the export that wrote it.")
        if not isinstance(structure, dict):
            raise FileError(f"{file.label} must contain objects, one for each row: in one array, or one on each line.")
        if records == 1 and all(isinstance(shape, dict) and "0" in shape for shape in structure.values()):
            raise FileError(f"{file.label} contains columns, not rows. Write it with to_json(orient='records').")
        if records == 1 and (lists := [key for key, shape in structure.items() if nested_type(shape) == "JSON[]"]):
            log.warning("%s is one object, and so one row. For a row each, save %r as the file.", file.label, lists[0])
        return structure

    def sql(self) -> str:
        return self._json_columns.sql(f"({self._records.sql()})", also=[PATH, LINE, MALFORMED])
