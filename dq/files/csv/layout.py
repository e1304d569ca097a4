"""Finding the table in a CSV file: its delimiter, its header, and any titles above or totals below.

DuckDB's sniffer is not used. It skips leading rows that are narrower than later ones, even if they are data, and it
mistakes a title padded with delimiters for the header.
"""

from __future__ import annotations

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise

from dq.core.errors import FileError
from dq.core.file import File
from dq.files.local import LocalFile

log = logging.getLogger(__name__)

DELIMITERS = (",", ";", "\t", "|")
MAX_FIELD_SIZE = 32 * 2**20
_HEAD_LINES = 200
_TAIL_BYTES = 2**16
_NUMBER = re.compile(r"[-+(−]?[$€£¥]?-?\d[\d\s.,:/'TZ+-]*[)%]?")
_YEAR = re.compile(r"(19|20)\d\d")
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|gesamt|totaal|totale|合计|合計|итого):?", re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_SIZE))


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: tuple[str, ...]
    """One for each field of a row; empty where the header has none."""
    first_line: int
    """How many lines come before the first row of data."""
    padded: bool
    """Whether a space follows each separator."""
    first_row_is_first_line: bool = True
    """Whether the first row is exactly the first line, from which DuckDB detects the line ending."""


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    start: int
    end: int

    @property
    def filled(self) -> set[int]:
        return {index for index, cell in enumerate(self.cells) if cell.strip()}

    @property
    def numbers(self) -> set[int]:
        return {index for index, cell in enumerate(self.cells) if _NUMBER.fullmatch(cell.strip())}


def find_layout(local: LocalFile, file: File, declared_names: Sequence[str]) -> Layout:
    skipped = file.skip_rows or 0
    with local.text(file.encoding) as stream:
        lines = list(islice(stream, skipped, skipped + _HEAD_LINES))
    delimiter = file.delimiter
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        delimiter, lines, skipped = delimiter or hint[1], lines[1:], skipped + 1
    delimiter = delimiter or max(DELIMITERS, key=lambda each: _regularity(_rows(lines, each)))
    rows = _rows(lines, delimiter)
    if not rows:
        raise FileError(f"{local.label} is empty: it does not even have a header. Check the export that wrote it.")

    if file.header_rows == 0:
        width = len(rows[0].cells)
        names = tuple(declared_names) if len(declared_names) == width else ("",) * width
        return Layout(
            delimiter, names, skipped + rows[0].start, padded=False, first_row_is_first_line=skipped + rows[0].end == 1
        )
    titles = _count_titles(rows) if file.skip_rows is None else 0
    header, *data = rows[titles:]
    if file.skip_rows is None and len(header.cells) == 1 and data and data[0].start > header.end:
        raise FileError(
            f"In {local.label}, {header.cells[0][:80]!r} is above an empty line, so it may be a title or the header. "
            f"Say which with dq.File(..., skip_rows={skipped + data[0].start}) or skip_rows=0."
        )
    spaced = [cell.startswith(" ") for cell in header.cells[1:] if cell]
    padded = bool(spaced) and all(spaced)
    if titles and padded and header.start == 1 and len(rows[0].cells) == 1:
        raise FileError(
            f"In {local.label}, {rows[0].cells[0][:80]!r} may be a title, or the header of one column with "
            f"{delimiter!r} in its values. Say which with dq.File(..., skip_rows={skipped + 1}) or another delimiter."
        )
    if file.header_rows is None:
        _refuse_doubtful_header(local, header, data, skipped)
    if titles:
        log.warning("In %s, the header is taken to be line %d, under a title.", local.label, skipped + header.start + 1)
    last = [header, *data][: file.header_rows or 1][-1]
    names = tuple(cell.strip() for cell in header.cells)
    return Layout(delimiter, names, skipped + last.end, padded, first_row_is_first_line=skipped + last.end == 1)


def _rows(lines: Iterable[str], delimiter: str) -> list[_Row]:
    reader, rows, start = csv.reader(lines, delimiter=delimiter), [], 0
    with suppress(csv.Error):  # Reading the whole file reports it, with its line.
        for cells in reader:
            rows.append(_Row(cells, start, reader.line_num))
            start = reader.line_num
    return [row for row in rows if row.filled]


def _regularity(rows: list[_Row]) -> tuple[int, bool, int]:
    """A score for a delimiter: how many rows have the most common width, a tie-breaker, and that width."""
    if not rows:
        return 0, False, 0
    width, count = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0]
    if width == 1:
        return 0, False, 0
    # Where commas split the rows as evenly as semicolons do, they are decimal commas, or part of the text.
    return count, not any(mark in cell for row in rows[-1:] for cell in row.cells for mark in ";\t"), width


def _count_titles(rows: list[_Row]) -> int:
    """How many title rows come before the header. A title leaves most columns empty, or names groups of them."""
    used = set().union(*(row.filled for row in rows[len(rows) // 2 :]))
    if Counter(len(row.cells) for row in rows).most_common(1)[0][0] == 1 and len(rows[-1].cells) == 1:
        return 0
    for index, (row, below) in enumerate(pairwise(rows)):
        gaps = used - row.filled - {0}  # pandas leaves its index, the first column, unnamed.
        names_below = used <= below.filled and not below.numbers and any(r.numbers for r in rows[index + 2 :])
        remark = len(row.cells) <= max(used) and bool(row.numbers or re.search("^#|:", row.cells[0]))
        if not gaps or not (len(row.filled) == 1 or len(row.filled) * 2 < len(used) or remark or names_below):
            return index
    return len(rows) - 1


def _refuse_doubtful_header(local: LocalFile, header: _Row, data: list[_Row], skipped: int) -> None:
    def shown(row: _Row) -> str:
        return f"Line {skipped + row.start + 1} of {local.label} ({','.join(row.cells)[:80]!r})"

    def numeric(rows: list[_Row]) -> set[int]:
        numbers = [row.numbers for row in rows]
        return set().union(*numbers) - set().union(*(row.filled - f for row, f in zip(rows, numbers, strict=True)))

    years = {index for index in header.numbers if _YEAR.fullmatch(header.cells[index].strip())}
    if header.numbers - years and numeric(data) & header.filled <= header.numbers and numeric(data) & header.numbers:
        raise FileError(
            f"{shown(header)} looks like data, not a header. Say what it is with dq.File(..., header_rows=0) if the "
            "file has no header, header_rows=1 if these are the names, or see skip_rows and delimiter."
        )
    if len(data) > 1 and not any(character.isdigit() for cell in data[0].cells for character in cell):
        words = {index for index in data[0].filled if data[0].cells[index].strip() != "-"}
        if words and words <= numeric(data[1:]) and len(header.cells) > 1:
            raise FileError(
                f"{shown(data[0])} looks like a row of units. Leave it out with dq.File(..., header_rows=2), "
                "or keep it as data with header_rows=1."
            )


def refuse_totals(local: LocalFile, delimiter: str) -> None:
    """Refuse a last row of totals, which would double every sum if it were loaded."""
    with local.path.open("rb") as stream:
        stream.seek(max(0, local.path.stat().st_size - _TAIL_BYTES))
        lines = stream.read().decode(errors="replace").splitlines()[1:]
    last = next((rows[0] for line in reversed(lines) if (rows := _rows([line], delimiter))), None)
    words = [last.cells[index].strip() for index in last.filled - last.numbers] if last else []
    if last and last.numbers and len(words) == 1 and _TOTAL.fullmatch(words[0]):
        raise FileError(
            f"The last row of {local.label} ({','.join(last.cells)[:80]!r}) looks like totals. "
            "Leave it out with dq.File(..., skip_footer=1), or keep it as data with skip_footer=0."
        )
