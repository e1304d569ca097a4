"""The rows of data files as one typed DuckDB query, for checks and for loads alike."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

import duckdb

from dq.core import options, settings
from dq.core.errors import FileError
from dq.core.file import File
from dq.files import storage
from dq.files.csv.csv_rows import CsvReader
from dq.files.duckdb_sql import identifier, reason, workspace
from dq.files.format_reader import FormatReader, ParquetReader
from dq.files.json_rows import JsonReader
from dq.files.local import LocalFile
from dq.files.types.inference import FileColumn, Inference
from dq.sql.logical_types import DeclaredType

T = TypeVar("T")
Capitalization = Literal["original", "lower", "upper"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReadOptions:
    declared: Mapping[str, str] = field(default_factory=dict)
    """Each declared column's logical type, or "" if the contract gives only its name."""
    nested_separator: str = "_"
    capitalization: Capitalization = "original"
    through_pandas: bool = False


def attach(connection: duckdb.DuckDBPyConnection, name: str, file: File, declared: Mapping[str, str]) -> None:
    """Make the file's rows the temporary table or view `name`. `declared` maps columns to their logical types."""
    with open_rows(file, ReadOptions(declared)) as rows:
        # A check reads the rows several times, and only Parquet is as fast to read as a table.
        kind = "VIEW" if rows.is_local_parquet else "TABLE"
        rows.feed(lambda query: connection.execute(f"CREATE OR REPLACE TEMP {kind} {identifier(name)} AS {query}"))


@contextmanager
def open_rows(file: File, how: ReadOptions) -> Iterator[FileRows]:
    with workspace() as (connection, folder):
        yield FileRows(connection, folder, file, how)


def capitalized(name: str, capitalization: Capitalization) -> str:
    return {"original": name, "lower": name.lower(), "upper": name.upper()}[capitalization]


class FileRows:
    """The typed rows of a `File`. Types are inferred from the first rows, or from all if a later value does not fit."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path, file: File, how: ReadOptions) -> None:
        self.connection = connection
        self.file, self._how = file, how
        files = storage.fetch(file, folder)
        self.is_local_parquet = all(local.filetype == "parquet" and folder not in local.path.parents for local in files)
        with self._explaining():
            self._reader = self._open(files, folder)
            self._columns = self._reader.columns
            self._inference = Inference(connection, file, self._reader.assumes_decimal_point)
            self._match_declared()
            self._infer_from_sample()
            if any(column.alternative for column in self._columns):
                self._infer_from_all_rows()

    def feed(self, consume: Callable[[str], T]) -> T:
        """Call `consume` with a query for the rows, which any DuckDB connection can run.

        If the query fails on a late row that other types can read, `consume` is called again and must start from
        scratch.
        """
        query = self._query()
        try:
            result = consume(query)
        except Exception:
            with self._explaining():
                self._infer_from_all_rows()
            if self._query() == query:
                raise
            log.warning(
                "%s is read a second time, because a row after the first %d (%s) does not fit their types.",
                *(self.file.label, _sample_size(), options.LOAD_TABLE_AUTODETECT_ROWS_COUNT.name),
            )
            result = consume(self._query())
        self._inference.warn_about_text(self._columns)
        return result

    def _open(self, files: list[LocalFile], folder: Path) -> FormatReader:
        kinds = {local.filetype.removeprefix("nd") for local in files}
        if len(kinds) > 1:
            listed = " and ".join(sorted(kinds))
            raise FileError(f"{self.file.label} matches {listed} files. Narrow it to one type, as with *.csv.")
        how = self._how
        if kinds == {"csv"}:
            return CsvReader(files, self.file, list(how.declared), folder, how.through_pandas)
        if kinds == {"json"}:
            return JsonReader(self.connection, files, self.file, how.declared, how.nested_separator, folder)
        return ParquetReader(self.connection, files)

    def _match_declared(self) -> None:
        """Match each declared column by its exact name, or else loosely (`Payment ID` matches `payment_id`)."""
        self._renamed: dict[str, str] = {}
        unmatched = dict(self._how.declared)
        free = list(self._columns)
        for key in (str, _loose_name):
            for name in list(unmatched):
                matches = [column for column in free if key(column.name) == key(name)]
                if len(matches) == 1:
                    matches[0].declared, self._renamed[matches[0].name] = unmatched.pop(name) or None, name
                    free.remove(matches[0])

    def _infer_from_sample(self) -> None:
        untyped = [column for column in self._columns if not column.typed]
        if untyped:
            texts = ", ".join(map(self._inference.text, untyped))
            for row in self._fetch(lambda source: f"SELECT {texts} FROM ({source}) LIMIT {_sample_size()}"):
                for column, value in zip(untyped, row, strict=True):
                    if value is not None:
                        column.seen[value] = None
        self._inference.choose(self._columns)

    def _infer_from_all_rows(self) -> None:
        """Scan all rows and infer the types again, until every value fits. Only the misfits are kept in memory."""
        while True:
            searches = [self._misfits(column) for column in self._columns]
            [found] = self._fetch(lambda source: f"SELECT {', '.join(searches)} FROM ({source})")  # noqa: B023
            unfitting = [
                (c, value) for c, pair in zip(self._columns, found, strict=True) for value in pair[1:] if value
            ]
            if all(value in column.seen for column, value in unfitting):
                break
            for column, value in unfitting:
                column.seen[value] = None
            self._inference.choose(self._columns)
        self._inference.refuse_guesses(self._columns)

    def _misfits(self, column: FileColumn) -> str:
        # The count makes DuckDB read, and so validate, even a column that stays text.
        counted = f"CAST(count({identifier(column.name)}) AS VARCHAR)"
        if not column.text_format:
            return f"[{counted}]"
        misfit = f"CASE WHEN {self._inference.misfit(column)} THEN {self._inference.text(column)} END"
        return f"[{counted}, min({misfit}), max({misfit})]"

    def _fetch(self, query: Callable[[str], str]) -> list[tuple[Any, ...]]:
        try:
            return self.connection.execute(query(self._reader.sql())).fetchall()
        except duckdb.Error:
            if not self._reader.repair():
                raise
        return self.connection.execute(query(self._reader.sql())).fetchall()

    def _query(self) -> str:
        selected, padding = [], []
        for column in self._columns:
            name = capitalized(self._renamed.get(column.name, column.name), self._how.capitalization)
            if column.is_padding:
                padding.append(f"{self._inference.value(column)} IS NULL")
            else:
                selected.append(f"{self._value(column)} AS {identifier(name)}")
        where = f" WHERE {' AND '.join(padding)}" if padding else ""
        return f"SELECT {', '.join(selected)} FROM ({self._reader.sql()}) AS file{where}"

    def _value(self, column: FileColumn) -> str:
        """In a required column, NaN is a missing value, as it is in a frame."""
        value, declared = self._inference.value(column), self._how.declared.get(self._renamed.get(column.name, ""))
        if not (isinstance(declared, DeclaredType) and declared.required):
            return value
        if column.typed:
            is_nan = f"typeof({value}) IN ('FLOAT', 'DOUBLE') AND isnan(TRY_CAST({value} AS DOUBLE))"
            return f"CASE WHEN {is_nan} THEN NULL ELSE {value} END"
        return f"nullif({value}, 'NaN')" if column.text_format and column.text_format.type == "DOUBLE" else value

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError) as error:
            raise FileError(
                f"{self.file.label} cannot be read: {reason(error)}. "
                "Check that the file is complete, and of the type that its name or filetype says."
            ) from None


def _sample_size() -> int:
    return settings.get(options.LOAD_TABLE_AUTODETECT_ROWS_COUNT)


def _loose_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())
