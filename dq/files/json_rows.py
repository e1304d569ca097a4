"""JSON and JSON lines as rows, with nested objects flattened into columns."""

from __future__ import annotations

import codecs
import json
import logging
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from dq.core.errors import FileError
from dq.core.file import File
from dq.files.duckdb_sql import exact_paths, reason
from dq.files.format_reader import FormatReader, refuse_repeated
from dq.files.json_columns import JsonColumns, nested_type
from dq.files.local import LocalFile, scratch_file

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
    ) -> None:
        self._declared = declared
        copies = [_as_plain_utf8(local, file.encoding, folder) for local in files]
        self._records = f"read_json_objects({exact_paths(local.path for local in copies)}, hive_partitioning = false)"
        structure = self._structure(connection, copies, file)
        self._json_columns = JsonColumns(connection, self._records, structure, declared, separator)
        self.columns = self._json_columns.columns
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
        if records == 1 and (lists := [key for key, shape in structure.items() if nested_type(shape) == "JSON[]"]):
            log.warning("%s is one object, and so one row. For a row each, save %r as the file.", file.label, lists[0])
        return structure

    def sql(self) -> str:
        return self._json_columns.sql(self._records)


def _as_plain_utf8(local: LocalFile, encoding: str | None, folder: Path) -> LocalFile:
    with local.path.open("rb") as stream:
        if not encoding and stream.read(3) != codecs.BOM_UTF8:
            return local
    copy = replace(local, path=scratch_file(folder))
    with local.text(encoding) as source, copy.path.open("w", encoding="utf-8", newline="") as target:
        shutil.copyfileobj(source, target)
    return copy
