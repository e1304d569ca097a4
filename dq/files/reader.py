"""The rows of data files as one typed DuckDB query, for checks and for loads alike."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from dq.files.excel.excel_rows import ExcelReader
from dq.files.format_reader import MALFORMED, FormatReader, ParquetReader
from dq.files.header import KnownNames, loose_name
from dq.files.json_rows import JsonReader
from dq.files.local import LocalFile
from dq.files.partitions import Partitions, partition_values
from dq.files.query import for_each_file, origin_columns, typed_query
from dq.files.types.inference import FileColumn, Inference
from dq.files.types.neighbours import refuse_borrowed_conventions
from dq.files.types.strays import settle_by_majority
from dq.sql.columns import Column

T = TypeVar("T")
Capitalization = Literal["original", "lower", "upper"]

log = logging.getLogger(__name__)

# Where bad rows are common, these show nearly every kind, at a small part of the cost of a large file.
_EARLY_ROWS = 100_000


@dataclass(frozen=True)
class ReadOptions:
    declared: Mapping[str, str] = field(default_factory=dict)
    """Each declared column's logical type, or "" if the contract gives only its name."""
    nested_separator: str = "_"
    capitalization: Capitalization = "original"
    through_pandas: bool = False
    stored: Sequence[Column] = ()
    """The target's columns."""
    replaced: frozenset[str] = frozenset()
    """The declared columns that only the table being replaced has. They keep no JSON object whole."""
    stored_types_only: frozenset[str] = frozenset()
    """Those of them whose types will stay, and which no contract gives a type."""
    sets_aside: bool = False
    """Whether what cannot be read goes to raw columns. If not, a stray makes its column text, and a bad line raises."""
    locates_every_row: bool = False
    """Whether each row says its file and line even if all could be read."""
    refuses_nul: bool = False
    """Whether the rows go where the NUL character cannot be stored, so that a line which has one is malformed."""
    where: str | None = None
    """A condition such that the rows which do not meet it need not be read."""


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
        self.file, self._how, self._folder = file, how, folder
        self.origin_columns: list[str] = []
        """Those of the last query that are not the file's own, apart from the raw columns of cells."""
        self.notes: list[str] = []
        """What is passed over, for the report."""
        self._has_seen_all = False
        with self._explaining():
            self._open_files()
            for note in self.notes:
                log.warning("%s", note)
            self._inference = Inference(connection, file, all(map(self._reader.assumes_decimal_point, self._files)))
            self._match_declared()
            if how.locates_every_row:
                self._reader.number_lines()
            self._infer_from_sample()
            self._settle()

    def feed(self, consume: Callable[[str], T]) -> T:
        """Call `consume` with a query for the rows, which any DuckDB connection can run.

        If the query fails on a late row that another can read, `consume` is called again and must start from scratch.
        """
        query, surveys = self._query(), [_EARLY_ROWS, None] if self._how.sets_aside else [None]
        while True:
            try:
                result = consume(query)
                break
            except Exception:
                failed = query
                while query == failed and surveys and not self._has_seen_all:
                    with self._explaining():
                        self._infer_from_rows(surveys.pop(0))
                        self._settle()
                    query = self._query()
                if query == failed:
                    raise
            log.warning(
                "%s is read a second time, because a row after the first %d (%s) does not fit their types.",
                *(self.file.label, _sample_size(), options.LOAD_TABLE_AUTODETECT_ROWS_COUNT.name),
            )
        if self._reader.first_malformed:
            log.warning("%s", self._reader.first_malformed)
        self._inference.warn_about_text(self._columns)
        return result

    def _open_files(self) -> None:
        types = {column.name: "" for column in self._how.stored if not self._declared_as(column.name)}
        for where in (self._how.where, None):
            partitions = Partitions(self.connection, self.file, {**self._how.declared, **types}, where)
            self.notes = []
            self._files = storage.fetch(self.file, self._folder, partitions.chosen, self.notes)
            self._reader = self._open(self._files)
            self.notes += self._reader.notes
            own = {loose_name(column.name) for column in self._reader.columns}
            # A column that the files have themselves need not agree with the folders' names.
            if not own & partitions.used_to_skip:
                break
        keys = partitions.columns([local.label for local in self._files])
        self._partition_keys = [column for column in keys if loose_name(column.name) not in own]
        self._columns = [*self._reader.columns, *self._partition_keys]
        self.is_local_parquet = all(f.filetype == "parquet" and self._folder not in f.path.parents for f in self._files)

    def _declared_as(self, name: str) -> bool:
        return loose_name(name) in map(loose_name, self._how.declared)

    def _open(self, files: list[LocalFile]) -> FormatReader:
        kinds = {local.filetype.removeprefix("nd") for local in files}
        if len(kinds) > 1:
            listed = " and ".join(sorted(kinds))
            raise FileError(f"{self.file.label} matches {listed} files. Narrow it to one type, as with *.csv.")
        how, folder = self._how, self._folder
        in_folders = {key for local in files for key in partition_values(local.label)}
        declared = [name for name in how.declared if loose_name(name) not in in_folders]
        known = KnownNames(list(how.declared), [column.name for column in how.stored], declared)
        if kinds == {"csv"}:
            return CsvReader(
                self.connection,
                files,
                self.file,
                known,
                folder,
                through_pandas=how.through_pandas,
                refuses_nul=how.refuses_nul,
            )
        if kinds == {"json"}:
            expected = how.declared.keys() - how.replaced
            if how.sets_aside:  # With no contract, a replace may give the table other columns.
                spread = {name.lower().rpartition(how.nested_separator)[0] for name in expected if how.nested_separator}
                expected |= {name for name in known.stored if name.lower() not in spread}
            return JsonReader(
                self.connection,
                files,
                self.file,
                how.declared,
                how.nested_separator,
                folder,
                how.replaced,
                expected=expected,
                refuses_nul=how.refuses_nul,
            )
        return (
            ExcelReader(files, self.file, known, folder) if kinds == {"xlsx"} else ParquetReader(self.connection, files)
        )

    def _match_declared(self) -> None:
        """Match each declared column by its exact name, or else loosely (`Payment ID` matches `payment_id`)."""
        self._renamed: dict[str, str] = {}
        how, unmatched, free = self._how, dict(self._how.declared), list(self._columns)
        numbers = {column.name for column in how.stored if column.family == "number"} & how.stored_types_only
        exact = {column.name.lower() for column in how.stored if column.kind in ("integer", "decimal")}
        for key in (str, loose_name):
            for name in list(unmatched):
                matches = [column for column in free if key(column.name) == key(name)]
                if len(matches) == 1:
                    free.remove(column := matches[0])
                    column.declared, self._renamed[column.name] = unmatched.pop(name), name
                    column.goes_to_numbers = name in numbers
                    column.may_have_strays = how.sets_aside and bool(column.declared or column.goes_to_numbers)
                    column.needs_fractions = column.declared == "number" and name.lower() not in exact
                    column.leaves_usual_strays = name in how.stored_types_only

    def _infer_from_sample(self) -> None:
        untyped = [column for column in self._columns if not column.typed]
        if untyped:
            texts = ", ".join(map(self._inference.text, untyped))
            for row in self._fetch(lambda source: f"SELECT {texts} FROM ({source}) LIMIT {_sample_size()}"):
                for column, value in zip(untyped, row, strict=True):
                    if value is not None:
                        column.seen[value] = None
        self._choose()

    def _infer_from_rows(self, limit: int | None) -> None:
        """Scan the rows and infer the types again, until every value fits. Only the misfits are kept in memory."""
        first = f"LIMIT {limit}" if limit else ""
        while True:
            searches = ", ".join(map(self._misfits, self._columns))
            [found] = self._fetch(lambda source: f"SELECT {searches} FROM (FROM ({source}) {first})")  # noqa: B023
            unfitting = [
                (c, value) for c, pair in zip(self._columns, found, strict=True) for value in pair[1:] if value
            ]
            if all(value in column.seen for column, value in unfitting):
                break
            for column, value in unfitting:
                column.seen[value] = None
            self._choose()
        self._has_seen_all = not limit

    def _choose(self) -> None:
        self._inference.choose(self._columns)
        if mixed := [column for column in self._columns if column.has_mixed_formats]:
            for column in mixed:
                settle_by_majority(column, self._inference, self._fetch)
            self._inference.choose(self._columns)

    def _settle(self) -> None:
        """Refuse a value that could be read in two ways, unless another in its file says which."""
        if any(column.alternative for column in self._columns) and not self._has_seen_all:
            self._infer_from_rows(None)
        self._inference.refuse_guesses(self._columns)
        refuse_borrowed_conventions(self._reader, self._inference, self._columns, self._fetch)

    def _misfits(self, column: FileColumn) -> str:
        # The count makes DuckDB read, and so validate, even a column that stays text.
        counted = f"CAST(count({identifier(column.name)}) AS VARCHAR)"
        if not column.text_format:
            return f"[{counted}]"
        misfit = f"CASE WHEN {self._inference.misfit(column)} THEN {self._inference.text(column)} END"
        return f"[{counted}, min({misfit}), max({misfit})]"

    def _fetch(self, query: Callable[[str], str]) -> list[tuple[Any, ...]]:
        try:
            return self.connection.execute(query(self._source())).fetchall()
        except duckdb.Error:
            if not self._reader.repair():
                raise
        return self.connection.execute(query(self._source())).fetchall()

    def _source(self) -> str:
        reader = self._reader
        if reader.first_malformed and not self._how.sets_aside:
            raise FileError(reader.first_malformed)
        keys, folders = [], [partition_values(local.label) for local in self._files if self._partition_keys]
        for column in self._partition_keys:
            value = for_each_file(reader, [each.get(loose_name(column.name)) for each in folders])
            keys.append(f"CASE WHEN {MALFORMED} IS NULL THEN {value} END AS {identifier(column.name)}")
        return f"SELECT *, {', '.join(keys)} FROM ({reader.sql()})" if keys else reader.sql()

    def _query(self) -> str:
        is_located = self._how.locates_every_row or any(column.has_strays for column in self._columns)
        if is_located or (self._how.sets_aside and self._reader.first_malformed):
            with self._explaining():
                self._reader.number_lines()
            origin = origin_columns(self._reader)
        else:
            origin = {}
        if taken := [name for column in self._columns if (name := self._name(column)).lower() in origin]:
            raise FileError(f"{self.file.label} has a column {taken[0]}, and held rows need that name. Rename it.")
        self.origin_columns = list(origin)
        return typed_query(self._source(), self._columns, self._inference, self._name, origin)

    def _name(self, column: FileColumn) -> str:
        return capitalized(self._renamed.get(column.name, column.name), self._how.capitalization)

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
