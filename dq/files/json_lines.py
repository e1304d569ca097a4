"""The records of JSON files, with the line of each and the lines that are not records."""

from __future__ import annotations

import codecs
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from dq.core.errors import FileError
from dq.core.file import File
from dq.files.duckdb_sql import exact_paths, reason, scratch_parquet
from dq.files.format_reader import LINE, MALFORMED, NO_LINE, NOT_MALFORMED, PATH, PATH_OPTION
from dq.files.local import LocalFile, has_bad_bytes, has_nul, not_text, scratch_file, storable

_LINES = pa.schema({"line": pa.int64(), "text": pa.large_string(), "is_text": pa.bool_()})
_IS_OBJECT = "is_text AND starts_with(ltrim(text, ' ' || chr(9)), '{') AND json_valid(text)"
# Only an odd number of backslashes makes an escape.
_ESCAPED_NUL = re.compile(r"(?<!\\)(?:\\\\)*\\u0000")
_HEAD_LINES = 20
_MAX_HEAD_CHARACTERS = 32 * 2**20


@dataclass(frozen=True)
class Fault:
    condition: str
    """On a record, which is named `json`."""
    problem: str
    """The cause and the fix, as they follow the words "Line 7"."""


class JsonRecords:
    """Only a file with one object on each line can be read past a fault. An array is read whole, or not at all."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, files: list[LocalFile], file: File, folder: Path, refuses_nul: bool
    ) -> None:
        self._refuses_nul = refuses_nul
        self._faults: list[Fault] = []
        self._connection, self._encoding, self._folder = connection, file.encoding, folder
        self._originals = files
        self._numbered: set[Path] = set()
        self.first_malformed: str | None = None
        self.files = list(files)
        for index, local in enumerate(files):
            if file.encoding or _has_bom(local):
                self.files[index] = self._by_line(local) if self._has_lines(local, 1) else self._in_utf8(local)

    def sql(self) -> str:
        """A query for `json`, which is NULL for a malformed line, and the columns that every reader adds."""
        queries, options = [], f"hive_partitioning = false, filename = {PATH_OPTION}"
        if whole := [local.path for local in self.files if local.path not in self._numbered]:
            objects = f"read_json_objects({exact_paths(whole)}, {options})"
            queries.append(f"SELECT json, {PATH}, {NO_LINE}, {NOT_MALFORMED} FROM {objects}")
        if numbered := [local.path for local in self.files if local.path in self._numbered]:
            lines = f"SELECT *, {_IS_OBJECT} AS is_object FROM read_parquet({exact_paths(numbered)}, {options})"
            queries.append(
                f"SELECT CAST(CASE WHEN is_object THEN text END AS JSON) AS json, {PATH}, line AS {LINE}, "
                f"CASE WHEN NOT is_object THEN text END AS {MALFORMED} FROM ({lines})"
            )
        query = " UNION ALL ".join(queries)
        if not self._faults:
            return query
        is_faulty = " OR ".join(f"({fault.condition})" for fault in self._faults)
        return (
            f"SELECT CASE WHEN is_faulty THEN NULL ELSE json END AS json, {PATH}, {LINE}, "
            f"CASE WHEN is_faulty THEN CAST(json AS VARCHAR) ELSE {MALFORMED} END AS {MALFORMED} "
            f"FROM (SELECT *, {is_faulty} AS is_faulty FROM ({query}))"
        )

    def set_apart(self, faults: list[Fault]) -> None:
        """Make malformed lines of the records that have these faults, each of which some record has."""
        self.number_lines()
        if not self.first_malformed:
            first = f"SELECT {PATH}, {LINE} FROM ({self.sql()}) WHERE {faults[0].condition} LIMIT 1"
            [(path, line)] = self._connection.execute(first).fetchall()
            label = next(local.label for local in self.files if str(local.path) == path)
            self.first_malformed = f"{f'Line {line}' if line else 'A record'} of {label} {faults[0].problem}."
        self._faults += faults

    def survey(self, aggregates: str) -> list[Any]:
        """These figures of all records. Lines that are not objects are found first, and left out."""
        others = "bool_or(NOT starts_with(json, '{'))"
        while True:
            try:
                query = f"SELECT {aggregates}, {others} FROM ({self.sql()}) WHERE json IS NOT NULL"
                [(*figures, has_others)] = self._connection.execute(query).fetchall()
                if not (has_others and self.number_lines(_HEAD_LINES)):
                    return figures
            except duckdb.Error as error:
                if not self.number_lines(_HEAD_LINES):
                    raise self._explained(error) from None

    def _explained(self, error: duckdb.Error) -> FileError:
        cause = reason(error)
        for local in (local for local in self.files if local.path not in self._numbered):
            cause = cause.replace(str(local.path), local.label)
            with local.text(None) as stream:  # Another encoding is the likeliest cause.
                stream.read(2**20)
        return FileError(f"{cause}. JSON allows no comments, fences or trailing commas; fix the file.")

    def number_lines(self, head: int = 1) -> bool:
        """Do so in each file that has a whole object on one of its first `head` lines. False if there is no new one."""
        before = len(self._numbered)
        for index, local in enumerate(self._originals):
            if self.files[index].path not in self._numbered and self._has_lines(local, head):
                self.files[index] = self._by_line(local)
        return len(self._numbered) > before

    def _has_lines(self, local: LocalFile, head: int) -> bool:
        with local.text(self._encoding, keeps_bad_bytes=True) as stream:
            lines = (line for line in iter(lambda: stream.readline(_MAX_HEAD_CHARACTERS), "") if line.strip())
            for number, line in enumerate(islice(lines, head)):
                if not number and (line.lstrip().startswith("[") or line.rstrip().endswith(("{", "["))):
                    return False
                with suppress(ValueError, RecursionError):
                    if line.startswith("{") and not has_bad_bytes(line) and json.loads(line) is not None:
                        return True
        return False

    def _by_line(self, local: LocalFile) -> LocalFile:
        copy = replace(local, path=scratch_file(self._folder))
        scratch_parquet(copy.path, _LINES, self._lines(local))
        self._numbered.add(copy.path)
        lines = f"read_parquet({exact_paths([copy.path])}, hive_partitioning = false)"
        first = f"SELECT line, text, is_text FROM {lines} WHERE NOT ({_IS_OBJECT}) LIMIT 1"
        for line, text, is_text in [] if self.first_malformed else self._connection.execute(first).fetchall():
            where = f"Line {line} of {local.label}"
            broken = f"{where} is not a JSON object. JSON allows no comments, fences or trailing commas; fix the line."
            unreadable = has_nul(where) if self._has_nul(text) else not_text(where, self._encoding)
            self.first_malformed = broken if is_text else unreadable
        return copy

    def _lines(self, local: LocalFile) -> Iterator[tuple[int, str, bool]]:
        with local.text(self._encoding, keeps_bad_bytes=True) as stream:
            for number, line in enumerate(stream, 1):
                if not line.isspace():
                    text = line.rstrip("\r\n")
                    is_text = not (has_bad_bytes(text) or "\0" in text or self._has_nul(text))
                    yield number, text if is_text else storable(text), is_text

    def _has_nul(self, text: str) -> bool:
        return self._refuses_nul and r"\u0000" in text and bool(_ESCAPED_NUL.search(text))

    def _in_utf8(self, local: LocalFile) -> LocalFile:
        copy = replace(local, path=scratch_file(self._folder))
        with local.text(self._encoding) as source, copy.path.open("w", encoding="utf-8", newline="") as target:
            shutil.copyfileobj(source, target)
        return copy


def _has_bom(local: LocalFile) -> bool:
    with local.path.open("rb") as stream:
        return stream.read(3) == codecs.BOM_UTF8
