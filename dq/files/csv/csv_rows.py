"""CSV files as rows of text.

DuckDB reads in strict mode, because its lenient mode silently drops extra fields. A file that it rejects (mixed line
endings, lines of spaces, another encoding) is rewritten by Python's `csv`, and DuckDB reads the copy.
"""

from __future__ import annotations

import csv
import logging
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from dq.core.errors import FileError
from dq.core.file import File
from dq.files.csv.layout import Layout, find_layout, refuse_totals
from dq.files.duckdb_sql import exact_paths, identifier, literal
from dq.files.format_reader import FormatReader, refuse_repeated
from dq.files.local import LocalFile, scratch_file
from dq.files.types.inference import FileColumn

log = logging.getLogger(__name__)

_MAX_LINE_BYTES = 8 * 2**20


class CsvReader(FormatReader):
    def __init__(self, files: list[LocalFile], file: File, names: Sequence[str], folder: Path, pandas: bool) -> None:
        self._file, self._folder, self._pandas = file, folder, pandas
        self._parts = [(local, find_layout(local, file, names)) for local in files]
        self._is_rewritten = False
        self.assumes_decimal_point = all(layout.delimiter != ";" for _, layout in self._parts)
        self.columns = self._all_columns()
        if pandas or file.encoding or file.skip_footer or any(_needs_rewriting(layout) for _, layout in self._parts):
            self.repair()
        for local, layout in self._parts if file.skip_footer is None else ():
            refuse_totals(local, layout.delimiter)

    def _all_columns(self) -> list[FileColumn]:
        columns: dict[str, FileColumn] = {}
        for local, layout in self._parts:
            refuse_repeated(_names(layout), local.label)
            for name, given in zip(_names(layout), layout.names, strict=True):
                columns.setdefault(name.lower(), FileColumn(name, unnamed=not given))
        for local, layout in self._parts:
            own = {name.lower() for name in layout.names}
            if lacking := [column.name for key, column in columns.items() if key not in own and not column.unnamed]:
                log.warning("%s lacks the columns %s of the other files; they are NULL.", local.label, lacking)
        return list(columns.values())

    def sql(self) -> str:
        alike = groupby(self._parts, key=lambda part: part[1])
        return " UNION ALL BY NAME ".join(
            _select([local.path for local, _ in parts], layout) for layout, parts in alike
        )

    def repair(self) -> bool:
        if self._is_rewritten:
            return False
        self._parts = [self._rewritten(local, layout) for local, layout in self._parts]
        self._is_rewritten = True
        return True

    def _rewritten(self, local: LocalFile, layout: Layout) -> tuple[LocalFile, Layout]:
        copy = replace(local, path=scratch_file(self._folder))
        pending: deque[tuple[int, list[str]]] = deque()
        with copy.path.open("w", encoding="utf-8", newline="") as stream:
            writer = csv.writer(stream)
            writer.writerow(range(len(layout.names)))  # Numbers, since names may contain line breaks.
            for row in (_read_by_pandas if self._pandas else _read)(local, layout, self._file.encoding):
                pending.append(row)
                if len(pending) > (self._file.skip_footer or 0):
                    writer.writerow(_fitted(local, layout, *pending.popleft()))
        return copy, replace(layout, delimiter=",", first_line=1, padded=False)


def _needs_rewriting(layout: Layout) -> bool:
    """Whether DuckDB could misread it: blank lines in a single column, or quotes in a title or after a space."""
    return len(layout.names) == 1 or not layout.first_row_is_first_line or layout.padded


def _names(layout: Layout) -> list[str]:
    return [name or f"column_{number}" for number, name in enumerate(layout.names, 1)]


def _select(paths: list[Path], layout: Layout) -> str:
    names = _names(layout)
    as_text = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in names)
    reader = (
        f"read_csv({exact_paths(paths)}, auto_detect = false, header = {layout.first_line > 0}, "
        f"delim = {literal(layout.delimiter)}, quote = '\"', escape = '\"', compression = 'none', "
        f"hive_partitioning = false, max_line_size = {_MAX_LINE_BYTES}, buffer_size = {2 * _MAX_LINE_BYTES}, "
        f"columns = {{{as_text}}})"
    )
    has_value = " OR ".join(f"{identifier(name)} IS NOT NULL" for name in names)
    return f"SELECT * FROM {reader}" + (f" WHERE {has_value}" if len(names) > 1 else "")


def _read(local: LocalFile, layout: Layout, encoding: str | None) -> Iterator[tuple[int, list[str]]]:
    with local.text(encoding) as stream:
        lines = islice(stream, layout.first_line, None)
        reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=layout.padded, strict=True)
        line, blanks = layout.first_line + 1, 0
        try:
            for cells in reader:
                if any(map(str.strip, cells)) or (cells and len(layout.names) == 1):
                    yield from [(line, [""])] * blanks
                    yield line, cells
                    blanks = 0
                elif len(layout.names) == 1:
                    blanks += 1
                line = layout.first_line + reader.line_num + 1
        except csv.Error as error:
            raise FileError(
                f"The row at line {line} of {local.label} is not valid CSV ({error}). "
                'A field that opens with " must close with one, and a " inside it is written twice.'
            ) from None


def _read_by_pandas(local: LocalFile, layout: Layout, encoding: str | None) -> Iterator[tuple[int, list[str]]]:
    """The rows as read by pandas, which pads short rows and tolerates stray quotes."""
    import pandas as pd

    with local.text(encoding) as stream:
        deque(islice(stream, layout.first_line), maxlen=0)
        # One extra column, or pandas would use the first field of a long row as an index.
        spare = list(range(len(layout.names) + 1))
        try:
            chunks = pd.read_csv(
                stream,
                sep=layout.delimiter,
                names=spare,
                dtype=str,
                na_filter=False,
                skipinitialspace=layout.padded,
                chunksize=50_000,
            )
            for chunk in chunks:
                if not isinstance(chunk.index, pd.RangeIndex):
                    raise pd.errors.ParserError("the first row has more fields than the header")
                yield from zip(chunk.index + layout.first_line + 1, chunk.to_numpy().tolist(), strict=True)
        except pd.errors.ParserError as error:
            raise FileError(f"pandas cannot read {local.label} either: {str(error).strip()}. Fix that row.") from None


def _fitted(local: LocalFile, layout: Layout, line: int, cells: list[str]) -> list[str]:
    width = len(layout.names)
    if sum(map(len, cells)) >= _MAX_LINE_BYTES:
        raise FileError(f"The row at line {line} of {local.label} is over 8 MB long. Save such rows as Parquet.")
    if len(cells) == width:
        return cells
    if any(map(str.strip, cells[width:])) or any(layout.names[len(cells) :]):
        raise FileError(
            f"Line {line} of {local.label} has {len(cells)} fields separated by {layout.delimiter!r}, but the header "
            f"has {width}. Fix the row, putting quotes around a value that contains the separator; or see delimiter, "
            "skip_rows and skip_footer on dq.File."
        )
    return [*cells, *[""] * width][:width]
