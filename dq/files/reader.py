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
from dq.files.csv.csv_rows import CsvSource
from dq.files.json_rows import JsonSource
from dq.files.local import LocalFile
from dq.files.source import ParquetSource, Source
from dq.files.sql import identifier, reason, workspace
from dq.files.types.inference import Column, Inference

T = TypeVar("T")
Capitalization = Literal["original", "lower", "upper"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReadOptions:
    declared: Mapping[str, str] = field(default_factory=dict)
    """From a column's name to its logical type, which is empty if only the name is known."""
    nested_separator: str = "_"
    capitalization: Capitalization = "original"
    through_pandas: bool = False


def attach(connection: duckdb.DuckDBPyConnection, name: str, file: File, declared: Mapping[str, str]) -> None:
    """Make the file's rows the temporary table or view `name`. `declared` maps columns to their logical types."""
    with open_rows(file, ReadOptions(declared)) as rows:
        # A check reads the rows several times, and Parquet alone is as quick to read as a table.
        kind = "VIEW" if rows.is_local_parquet else "TABLE"
        rows.feed(lambda query: connection.execute(f"CREATE OR REPLACE TEMP {kind} {identifier(name)} AS {query}"))


@contextmanager
def open_rows(file: File, how: ReadOptions) -> Iterator[FileRows]:
    with workspace() as (connection, folder):
        yield FileRows(connection, folder, file, how)


def capitalized(name: str, capitalization: Capitalization) -> str:
    return {"original": name, "lower": name.lower(), "upper": name.upper()}[capitalization]


class FileRows:
    """Types come from the first rows. If a later value does not fit, they are chosen again from all the rows."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path, file: File, how: ReadOptions) -> None:
        self.connection = connection
        self.file, self._how = file, how
        files = storage.fetch(file, folder)
        self.is_local_parquet = all(local.filetype == "parquet" and folder not in local.path.parents for local in files)
        with self._explaining():
            self._source = self._open(files, folder)
            self._columns = self._source.columns
            self._inference = Inference(connection, file, self._source.point_is_usual)
            self._match_declared()
            self._sample()
            if any(column.rival for column in self._columns):
                self._survey()

    def feed(self, consume: Callable[[str], T]) -> T:
        """Call `consume` with the query of the rows, which any DuckDB connection can run.

        If the query fails at a row that can be read after all, `consume` is called once more, and must start afresh.
        """
        query = self._query()
        try:
            result = consume(query)
        except Exception:
            with self._explaining():
                self._survey()
            if self._query() == query:
                raise
            log.warning(
                "%s is read a second time, because a row after the first %d (%s) is unlike them.",
                *(self.file.label, _sample_size(), options.LOAD_TABLE_AUTODETECT_ROWS_COUNT.name),
            )
            result = consume(self._query())
        self._inference.warn_of_text(self._columns)
        return result

    def _open(self, files: list[LocalFile], folder: Path) -> Source:
        kinds = {local.filetype.removeprefix("nd") for local in files}
        if len(kinds) > 1:
            listed = " and ".join(sorted(kinds))
            raise FileError(f"{self.file.label} matches {listed} files. Narrow it to one type, as with *.csv.")
        how = self._how
        if kinds == {"csv"}:
            return CsvSource(files, self.file, list(how.declared), folder, how.through_pandas)
        if kinds == {"json"}:
            return JsonSource(self.connection, files, self.file, how.declared, how.nested_separator, folder)
        return ParquetSource(self.connection, files)

    def _match_declared(self) -> None:
        """Find each declared column: by its name, else as a header words it (`Payment ID` for `payment_id`)."""
        self._renamed: dict[str, str] = {}
        unmatched = dict(self._how.declared)
        free = list(self._columns)
        for key in (str, _words):
            for name in list(unmatched):
                matches = [column for column in free if key(column.name) == key(name)]
                if len(matches) == 1:
                    matches[0].declared, self._renamed[matches[0].name] = unmatched.pop(name) or None, name
                    free.remove(matches[0])

    def _sample(self) -> None:
        untyped = [column for column in self._columns if not column.typed]
        if untyped:
            texts = ", ".join(map(self._inference.text, untyped))
            for row in self._fetch(lambda source: f"SELECT {texts} FROM ({source}) LIMIT {_sample_size()}"):
                for column, value in zip(untyped, row, strict=True):
                    if value is not None:
                        column.seen[value] = None
        self._inference.choose(self._columns)

    def _survey(self) -> None:
        """Read all the rows, and choose again until every value fits. Values that fit are not kept."""
        while True:
            finds = [self._misfits(column) for column in self._columns]
            [found] = self._fetch(lambda source: f"SELECT {', '.join(finds)} FROM ({source})")  # noqa: B023
            news = [(c, value) for c, pair in zip(self._columns, found, strict=True) for value in pair[1:] if value]
            if all(value in column.seen for column, value in news):
                break
            for column, value in news:
                column.seen[value] = None
            self._inference.choose(self._columns)
        self._inference.refuse_guesses(self._columns)

    def _misfits(self, column: Column) -> str:
        # Counting makes DuckDB read, and so vet, a column that has no type to miss.
        counted = f"CAST(count({identifier(column.name)}) AS VARCHAR)"
        if not column.spelling:
            return f"[{counted}]"
        misfit = f"CASE WHEN {self._inference.misfit(column)} THEN {self._inference.text(column)} END"
        return f"[{counted}, min({misfit}), max({misfit})]"

    def _fetch(self, query: Callable[[str], str]) -> list[tuple[Any, ...]]:
        try:
            return self.connection.execute(query(self._source.sql())).fetchall()
        except duckdb.Error:
            if not self._source.mend():
                raise
        return self.connection.execute(query(self._source.sql())).fetchall()

    def _query(self) -> str:
        selected, padding = [], []
        for column in self._columns:
            name = capitalized(self._renamed.get(column.name, column.name), self._how.capitalization)
            if column.is_padding:
                padding.append(f"{self._inference.value(column)} IS NULL")
            else:
                selected.append(f"{self._inference.value(column)} AS {identifier(name)}")
        where = f" WHERE {' AND '.join(padding)}" if padding else ""
        return f"SELECT {', '.join(selected)} FROM ({self._source.sql()}) AS file{where}"

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, OSError) as error:
            raise FileError(
                f"{self.file.label} cannot be read: {reason(error)}. "
                "Check that the file is whole, and of the type that its name or filetype says."
            ) from None


def _sample_size() -> int:
    return settings.get(options.LOAD_TABLE_AUTODETECT_ROWS_COUNT)


def _words(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())
