"""CSV files as rows of text, parsed by DuckDB in strict mode, because its lenient mode silently drops extra fields.

A plain file is read where it is. Any other is read from a numbered copy, as is one whose line numbers are wanted.
The rejects table says which records of that copy are not rows.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import duckdb
import pyarrow as pa

from dq.core.errors import FileError
from dq.core.file import File
from dq.files.csv.empty_strings import keeps_empty_strings
from dq.files.csv.layout import Layout, find_layout
from dq.files.csv.numbered_copy import why_malformed, write_numbered
from dq.files.csv.records import MAX_RECORD_BYTES, Records
from dq.files.duckdb_sql import batches, exact_paths, identifier, literal, scratch_parquet
from dq.files.format_reader import LINE, MALFORMED, NO_LINE, NOT_MALFORMED, PATH, PATH_OPTION, FormatReader
from dq.files.header import KnownNames, all_columns, column_names
from dq.files.local import LocalFile, scratch_file, storable

_MALFORMED_LINES = pa.schema({"path": pa.string(), "line": pa.int64(), "text": pa.large_string()})
_REJECTED = r"SELECT DISTINCT CAST(regexp_extract(csv_line, '\d+') AS BIGINT) FROM reject_errors ORDER BY 1"
_LAST = '"dq:last"'
# DuckDB accepts a row with too many fields if the further ones are NULL, so in a file that is read in place none is.
_NO_FIELD = "'dq-null-5f0c9a71'"


@dataclass(frozen=True)
class _Part:
    original: LocalFile
    layout: Layout
    copy: Path | None = None
    records: int = 0
    """How many the copy has."""


class CsvReader(FormatReader):
    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        files: list[LocalFile],
        file: File,
        known: KnownNames,
        folder: Path,
        *,
        through_pandas: bool = False,
        refuses_nul: bool = False,
    ) -> None:
        self._connection, self._file, self._known, self._folder = connection, file, known, folder
        self._parts = [_Part(local, self._layout_of(local, refuses_nul)) for local in files]
        self._malformed_lines: Path | None = None
        self._has_looked_for_rejects = through_pandas
        self._with_semicolons = {part.original.label for part in self._parts if part.layout.delimiter == ";"}
        self.files = files
        headers = [(part.original.label, part.layout.names) for part in self._parts]
        self.columns, lacking = all_columns(headers, file, known)
        self.notes = [*(note for part in self._parts for note in part.layout.notes), *lacking]
        if through_pandas:
            self._read_from([self._through_pandas(part) for part in self._parts])
        elif file.encoding or file.skip_footer or any(_needs_a_copy(part.layout) for part in self._parts):
            self.number_lines()

    def _layout_of(self, local: LocalFile, refuses_nul: bool) -> Layout:
        layout = find_layout(local, self._file, self._known)
        return replace(
            layout,
            keeps_empty_strings=keeps_empty_strings(local, layout, self._file),
            refuses_nul=refuses_nul and (bool(self._file.encoding) or local.may_contain("\0")),
        )

    def assumes_decimal_point(self, local: LocalFile) -> bool:
        return local.label not in self._with_semicolons

    def sql(self) -> str:
        alike = groupby(self._parts, key=lambda part: part.layout)
        queries = [self._select(list(parts)) for _, parts in alike]
        if self._malformed_lines:
            lines = f"read_parquet({exact_paths([self._malformed_lines])}, hive_partitioning = false)"
            queries.append(f"SELECT path AS {PATH}, line AS {LINE}, text AS {MALFORMED} FROM {lines}")
        return " UNION ALL BY NAME ".join(queries)

    def number_lines(self) -> None:
        self._read_from([part if part.copy else self._numbered(part) for part in self._parts])

    def repair(self) -> bool:
        if self._has_looked_for_rejects:
            return False
        self._has_looked_for_rejects = True
        self.number_lines()
        lines = (line for part in self._parts for line in self._rejects(part))
        if scratch_parquet(path := scratch_file(self._folder), _MALFORMED_LINES, lines):
            self._malformed_lines = path
        return True

    def _read_from(self, parts: list[_Part]) -> None:
        self._parts = parts
        self.files = [replace(part.original, path=part.copy or part.original.path) for part in parts]

    def _numbered(self, part: _Part) -> _Part:
        copy = scratch_file(self._folder)
        return replace(part, copy=copy, records=write_numbered(part.original, part.layout, self._file, copy))

    def _through_pandas(self, part: _Part) -> _Part:
        from dq.files.csv.through_pandas import write_through_pandas

        write_through_pandas(part.original, part.layout, self._file, copy := scratch_file(self._folder))
        plain = replace(part.layout, delimiter=",", quote='"', escape='"', keeps_empty_strings=False)
        return _Part(part.original, plain, copy)

    def _rejects(self, part: _Part) -> Iterator[tuple[str, int, str]]:
        self._connection.execute("DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans")
        survey = f"SELECT count({LINE}) FROM {self._read_csv([part], 'store_rejects = true')}"
        [(rows,)] = self._connection.execute(survey).fetchall()
        label, rejected = part.original.label, 0
        with part.original.text(self._file.encoding, keeps_bad_bytes=True) as source:
            # The rejects table has only the start of a long line, and the copy lacks some lines' text.
            records = Records(source, part.layout)
            for batch in batches(self._connection, _REJECTED) if rows < part.records else ():
                for line in batch.column(0).to_pylist():
                    text, is_sound = records.text_at(line)
                    if not self.first_malformed:
                        self.first_malformed = why_malformed(label, line, text, is_sound, part.layout, self._file)
                    rejected += 1
                    yield str(part.copy), line, storable(text)
        if rows + rejected != part.records:
            raise FileError(
                f"{label} has {part.records:,} records, but {rows + rejected:,} were read. "
                "Check how its fields are quoted, and see quote and escape on dq.File."
            )

    def _select(self, parts: Sequence[_Part]) -> str:
        names = list(map(identifier, column_names(parts[0].layout.names, self._known)))
        reader = self._read_csv(parts, f"ignore_errors = {bool(self._malformed_lines)}")
        layout = parts[0].layout
        kept = {name for name, stated in zip(names, layout.names, strict=True) if stated or not any(layout.names)}
        kept = kept if layout.keeps_empty_strings else set()
        has_value = " OR ".join(f"trim({name}) <> ''" + f" OR {name} = ''" * (name in kept) for name in names)
        values = [name if name in kept else f"nullif({name}, '') AS {name}" for name in names]
        values += [PATH, LINE if parts[0].copy else NO_LINE, NOT_MALFORMED]
        return f"SELECT {', '.join(values)} FROM {reader}" + (f" WHERE {has_value}" if len(names) > 1 else "")

    def _read_csv(self, parts: Sequence[_Part], on_errors: str) -> str:
        layout = parts[0].layout
        columns = [f"{identifier(name)}: 'VARCHAR'" for name in column_names(layout.names, self._known)]
        start = f"header = {layout.first_line > 0}, nullstr = {_NO_FIELD}"
        if parts[0].copy:
            columns = [f"{LINE}: 'BIGINT'", *columns, f"{_LAST}: 'VARCHAR'"]
            start = r"header = false, new_line = '\n', allow_quoted_nulls = false"
        room = MAX_RECORD_BYTES + 2**16  # For what the copy adds to a record.
        return (
            f"read_csv({exact_paths(part.copy or part.original.path for part in parts)}, auto_detect = false, {start}, "
            f"delim = {literal(layout.delimiter)}, quote = {literal(layout.quote)}, escape = {literal(layout.escape)}, "
            f"compression = 'none', hive_partitioning = false, filename = {PATH_OPTION}, {on_errors}, "
            f"max_line_size = {room if parts[0].copy else MAX_RECORD_BYTES}, buffer_size = {2 * room}, "
            f"columns = {{{', '.join(columns)}}})"
        )


def _needs_a_copy(layout: Layout) -> bool:
    """Whether DuckDB could misread it where it is, as it does blank lines in a single column, or quotes in a title."""
    has_escapes = bool(layout.quote) and layout.escape != layout.quote
    has_own_ways = layout.padded or layout.surplus > 0 or layout.keeps_empty_strings or layout.refuses_nul
    return len(layout.names) == 1 or not layout.first_row_is_first_line or has_escapes or has_own_ways
