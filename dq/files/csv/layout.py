"""How a CSV file is laid out, as its first and last lines show: its delimiter, its header, and any totals.

DuckDB's sniffer is not used. It skips leading rows that are narrower than later ones, even if they are data, and it
mistakes a title padded with delimiters for the header.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from dq.core.errors import FileError
from dq.core.file import File
from dq.files.header import HEAD_ROWS, KnownNames, Row, find_header, refuse_totals
from dq.files.local import LocalFile, has_bad_bytes, not_text

DELIMITERS = (",", ";", "\t", "|")
MAX_FIELD_SIZE = 32 * 2**20
_TAIL_BYTES = 2**16

csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_SIZE))


@dataclass(frozen=True)
class Layout:
    delimiter: str
    quote: str
    """Empty if no field is quoted."""
    escape: str
    names: tuple[str, ...] = ()
    """One for each field of a row; empty where the header has none."""
    first_line: int = 0
    """How many lines come before the first row of data."""
    padded: bool = False
    """Whether a space follows each separator."""
    first_row_is_first_line: bool = True
    """Whether the first row is exactly the first line, from which DuckDB detects the line ending."""
    surplus: int = 0
    """How many more separators each row ends with than the header does."""
    keeps_empty_strings: bool = False
    """Whether `""` is text, and not NULL."""
    refuses_nul: bool = False
    """Whether a line that has the NUL character is malformed."""
    notes: tuple[str, ...] = field(default=(), compare=False)
    """What is passed over."""

    def with_escapes_kept(self, text: str) -> str:
        """Parsers drop an escape mark before any character, so one that escapes nothing is written twice."""
        if self.escape == self.quote or self.escape not in text:
            return text
        escape, quote = re.escape(self.escape), re.escape(self.quote)
        return re.sub(f"{escape}([{escape}{quote}])?", lambda found: self.escape + (found[1] or self.escape), text)

    @property
    def csv_options(self) -> dict[str, Any]:
        """As Python's `csv` and pandas take them."""
        is_doubled = self.escape == self.quote
        quoting = {"quotechar": self.quote} if self.quote else {"quoting": csv.QUOTE_NONE}
        escaping = {"doublequote": is_doubled, "escapechar": None if is_doubled else self.escape}
        return {"delimiter": self.delimiter, "skipinitialspace": self.padded, **quoting, **escaping}

    def rows(self, lines: Iterable[str], above: int = 0) -> list[Row]:
        """Those that are not empty, among a few lines that have `above` others before them."""
        reader, rows, start = csv.reader(map(self.with_escapes_kept, lines), **self.csv_options), [], above
        with suppress(csv.Error):  # Reading the whole file reports it, with its line.
            for cells in reader:
                rows.append(Row(cells, start, start := above + reader.line_num))
        return [row for row in rows if row.filled]


def find_layout(local: LocalFile, file: File, known: KnownNames) -> Layout:
    skipped = file.skip_rows or 0
    with local.text(file.encoding, keeps_bad_bytes=True) as stream:
        lines = list(islice(stream, skipped, skipped + HEAD_ROWS))
    if lines and ("\0" in lines[0] or has_bad_bytes(lines[0])):
        raise FileError(not_text(local.label, file.encoding))
    delimiter = file.delimiter
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        delimiter, lines, skipped = delimiter or hint[1], lines[1:], skipped + 1
    quote = '"' if file.quote is None else file.quote
    escape = file.escape or quote
    possible = [Layout(each, quote, escape) for each in delimiter or DELIMITERS if each not in (quote, escape)]
    layout = max(possible, key=lambda each: _score(each.rows(lines), known))
    rows = layout.rows(lines, skipped)
    header = find_header(rows, local.label, file, known)
    if any(map(has_bad_bytes, header.names)):
        raise FileError(not_text(local.label, file.encoding))
    spaced = [cell.startswith(" ") for cell in header.row.cells[1:] if cell] if header.row else []
    layout = replace(layout, padded=bool(spaced) and all(spaced))
    names = header.names
    if layout.padded and header.row:
        # Only now is a quote after a space known to open a name.
        [row] = layout.rows(lines[header.row.start - skipped : header.row.end - skipped])[:1]
        names = tuple(cell.strip() for cell in row.cells)
    first_row_end = header.end if header.row else rows[0].end
    if file.skip_footer is None:
        _refuse_totals(local, layout)
    data = [row for row in rows if row.start >= header.end]
    return replace(
        layout,
        names=names,
        first_line=header.end,
        first_row_is_first_line=first_row_end == 1,
        surplus=_surplus(data[: len(data) - (file.skip_footer or 0)], len(names)),
        notes=header.notes,
    )


def _surplus(rows: list[Row], width: int) -> int:
    """Beside a row that is as wide as the header, one with a further empty field has had its values shifted."""
    if not rows or any(len(row.cells) == width for row in rows):
        return 0
    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    ending_so = sum(len(row.cells) == usual and max(row.filled) < width for row in rows)
    return usual - width if usual > width and ending_so * 2 > len(rows) else 0


def _score(rows: list[Row], known: KnownNames) -> tuple[int, int, bool, int]:
    """For a delimiter: the known names that it finds, the rows of the most common width, a tie-breaker, that width."""
    if not rows:
        return 0, 0, False, 0
    header = max(rows, key=lambda row: row.names_among(known.loose)) if known.loose else rows[0]
    names = header.names_among(known.loose)
    width, count = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0]
    if width == 1 and len(rows[0].cells) > 1:
        # Notes under a short table, or a quote that is never closed.
        width, count = len(rows[0].cells), 0
    if width == 1 or (names and len(header.cells) == 1):
        return names, 0, False, 0
    # Where commas split the rows as evenly as semicolons do, they are decimal commas, or part of the text.
    return names, count, not any(mark in cell for cell in rows[-1].cells for mark in ";\t"), width


def _refuse_totals(local: LocalFile, layout: Layout) -> None:
    with local.path.open("rb") as stream:
        stream.seek(max(0, local.path.stat().st_size - _TAIL_BYTES))
        lines = stream.read().decode(errors="replace").splitlines()[1:]
    if last := next((rows[0] for line in reversed(lines) if (rows := layout.rows([line]))), None):
        refuse_totals(last, local.label)
