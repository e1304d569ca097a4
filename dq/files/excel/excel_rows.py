"""Workbooks as rows of text. Each sheet is copied to a scratch file, from which DuckDB reads it."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa

from dq.core.file import File
from dq.files.duckdb_sql import exact_paths, identifier, literal, scratch_parquet
from dq.files.excel.sheets import Sheet, open_sheet
from dq.files.format_reader import LINE, NOT_MALFORMED, PATH, FormatReader
from dq.files.header import HEAD_ROWS, KnownNames, Row, all_columns, column_names, find_header, refuse_totals
from dq.files.local import LocalFile, scratch_file

_ROWS = pa.schema({"line": pa.int64(), "cells": pa.list_(pa.string())})


class ExcelReader(FormatReader):
    def __init__(self, files: list[LocalFile], file: File, known: KnownNames, folder: Path) -> None:
        self._known = known
        self._copies = []
        for local in files:
            with open_sheet(local, file, known) as sheet:
                self._copies.append(_SheetCopy(sheet, file, known, scratch_file(folder)))
        self.files = [replace(local, path=copy.path) for local, copy in zip(files, self._copies, strict=True)]
        self.columns, lacking = all_columns([(copy.label, copy.names) for copy in self._copies], file, known)
        self.notes = [*(note for copy in self._copies for note in copy.notes), *lacking]
        for column in self.columns:
            column.has_real_fractions = any(column.name.lower() in copy.with_fractions for copy in self._copies)
            column.has_real_dates = any(column.name.lower() in copy.with_dates for copy in self._copies)

    def sql(self) -> str:
        return " UNION ALL BY NAME ".join(map(self._select, self._copies))

    def _select(self, copy: _SheetCopy) -> str:
        names = enumerate(column_names(copy.names, self._known), 1)
        cells = ", ".join(f"nullif(cells[{number}], '') AS {identifier(name)}" for number, name in names)
        return (
            f"SELECT {cells}, {literal(str(copy.path))} AS {PATH}, line AS {LINE}, {NOT_MALFORMED} "
            f"FROM read_parquet({exact_paths([copy.path])}, hive_partitioning = false)"
        )


class _SheetCopy:
    def __init__(self, sheet: Sheet, file: File, known: KnownNames, path: Path) -> None:
        self.path, self.label, self._file = path, sheet.label, file
        rows = sheet.rows(file.skip_rows or 0)
        head = list(islice(rows, HEAD_ROWS))
        self._width = max((len(row.cells) for row in head), default=0)
        # A table need not start in the first column.
        self._margin = min((min(row.filled) for row in head), default=0)
        even = [replace(row, cells=(row.cells + [""] * self._width)[self._margin : self._width]) for row in head]
        header = find_header(even, sheet.label, file, known)
        self.notes = [*sheet.notes, *header.notes]
        scratch_parquet(path, _ROWS, self._data(row for row in chain(head, rows) if row.start >= header.end))
        sheet.refuse_formulas_without_values()
        self.names = [*[""] * self._margin, *header.names, *[""] * self._width][: self._width]
        names = [name.lower() for name in column_names(self.names, known)]
        self.with_fractions, self.with_dates = (
            {name for index, name in enumerate(names) if last.get(index, 0) > header.end}
            for last in (sheet.last_fraction, sheet.last_date)
        )

    def _data(self, rows: Iterator[Row]) -> Iterator[tuple[int, list[str]]]:
        waiting: deque[Row] = deque()
        last = None
        for last in rows:
            waiting.append(last)
            if len(waiting) > (self._file.skip_footer or 0):
                row = waiting.popleft()
                self._width = max(self._width, len(row.cells))
                yield row.end, row.cells
        if last and self._file.skip_footer is None:
            refuse_totals(last, self.label)
