"""A workbook's sheets as rows of text, through openpyxl.

It alone among the readers gives a cell's number format, which is where leading zeros are, and its error values.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import islice
from typing import Any

from dq.core.errors import DqError, FileError
from dq.core.file import File
from dq.files.header import HEAD_ROWS, KnownNames, Row
from dq.files.local import LocalFile

_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]')
_ZEROS = re.compile(r"0[0 -]*0")


class Sheet:
    def __init__(self, local: LocalFile, worksheet: Any) -> None:
        self._local, self._worksheet = local, worksheet
        worksheet.reset_dimensions()  # Some programs state a size that is too small.
        self.label = f"the sheet {worksheet.title!r} of {local.label}"
        self.notes: list[str] = []
        self.last_fraction: dict[int, int] = {}
        """By column, the last line on which a cell was a number with a fraction, and not text."""
        self.last_date: dict[int, int] = {}
        self._valueless: set[tuple[int, int]] = set()

    def rows(self, skipped: int) -> Iterator[Row]:
        """Those that are not empty, each up to its last value."""
        for line, cells in enumerate(self._worksheet.iter_rows(min_row=skipped + 1), skipped + 1):
            texts = []
            for index, cell in enumerate(cells):
                if isinstance(cell.value, float) and not cell.value.is_integer():
                    self.last_fraction[index] = line
                elif isinstance(cell.value, date | time):
                    self.last_date[index] = line
                elif cell.value is None and cell.data_type == "n" and hasattr(cell, "row"):
                    self._valueless.add((line, index))
                texts.append("" if cell.value is None else _as_text(cell.value, cell.number_format or ""))
            while texts and not texts[-1].strip():
                texts.pop()
            if texts:
                yield Row(texts, line - 1, line)

    def refuse_formulas_without_values(self) -> None:
        """Call it after reading the rows. A program other than a spreadsheet saves formulas without their results."""
        if not self._valueless:
            return
        with _workbook(self._local, formulas=True) as workbook:
            (worksheet := workbook[self._worksheet.title]).reset_dimensions()
            for cell in (cell for cells in worksheet.iter_rows() for cell in cells if cell.data_type == "f"):
                if (cell.row, cell.column - 1) in self._valueless:
                    raise FileError(
                        f"The cell {cell.coordinate} of {self.label} has a formula that was never calculated. "
                        "Open the workbook in a spreadsheet, and save it."
                    )


@contextmanager
def open_sheet(local: LocalFile, file: File, known: KnownNames) -> Iterator[Sheet]:
    with _workbook(local, formulas=False) as workbook:
        sheets = workbook.worksheets
        names = [sheet.title for sheet in sheets]
        listed = ", ".join(map(repr, names))
        heads = [(each, list(islice(Sheet(local, each).rows(0), HEAD_ROWS))) for each in sheets if len(sheets) > 1]
        heads = [(sheet, head) for sheet, head in heads if head]
        if file.sheet is not None:
            by_name = [sheet for sheet in sheets if sheet.title.casefold() == str(file.sheet).casefold()]
            # On a command line a position is text too.
            by_position = [sheet for position, sheet in enumerate(sheets) if str(position) == str(file.sheet)]
            if not (found := by_position + by_name if isinstance(file.sheet, int) else by_name + by_position):
                raise FileError(f"{local.label} has no sheet {file.sheet!r}. Its sheets are {listed}.")
        else:
            found = _with_the_table(heads, known)
            if len(found) > 1:
                raise FileError(
                    f"{local.label} has several sheets: {listed}. "
                    f"Say which with dq.File(..., sheet={found[0].title!r})."
                )
        chosen = Sheet(local, worksheet := (found or sheets)[0])
        if others := ", ".join(repr(sheet.title) for sheet, _ in heads if sheet is not worksheet):
            chosen.notes.append(f"Only {chosen.label} is read, and not {others}.")
        yield chosen


def _with_the_table(heads: list[tuple[Any, list[Row]]], known: KnownNames) -> list[Any]:
    """`heads` has each sheet's first rows. If any has the known names, only those that have or continue them."""
    heads = [(sheet, head) for sheet, head in heads if sheet.sheet_state == "visible"] or heads
    enough = max(1, min(2, len(known.loose)))
    named = [(sheet, head) for sheet, head in heads if any(row.names_among(known.loose) >= enough for row in head)]
    if len(named) == 1:
        [(first, table)] = named
        return [first, *(sheet for sheet, head in heads if sheet is not first and _continues(head, table))]
    is_table = [any(len(row.filled) > 1 for row in head) for _, head in heads]
    if not named and len(heads) > 1 and is_table[0] and not any(is_table[1:]):
        return [heads[0][0]]  # The others have one column, as notes do.
    return [sheet for sheet, _ in named or heads]


def _continues(head: list[Row], table: list[Row]) -> bool:
    """Whether it starts with a row like the table's last, and not with a header or a title of its own."""
    first, last = head[0], table[-1]
    widths = {len(row.cells) for row in table[len(table) // 2 :]}
    has_its_width = any(len(row.cells) in widths for row in head) and max(len(row.cells) for row in head) <= max(
        len(row.cells) for row in table
    )
    return has_its_width and (bool(first.numbers & last.numbers) or (not last.numbers and len(first.filled) > 1))


@contextmanager
def _workbook(local: LocalFile, *, formulas: bool) -> Iterator[Any]:
    try:
        from openpyxl import load_workbook
    except ImportError:
        raise FileError(f"{local.label} is a workbook. To read it: pip install 'airflow-dq-toolkit[excel]'") from None
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions, which are not read.
        stream = stack.enter_context(local.path.open("rb"))
        try:
            opened = load_workbook(stream, read_only=True, data_only=not formulas, keep_links=False)
            yield stack.enter_context(closing(opened))
        except DqError:
            raise
        except Exception as error:  # Those of zipfile and of the XML parser, and KeyError for a missing part.
            raise FileError(
                f"{local.label} cannot be read as a workbook ({type(error).__name__}). "
                "Check that it is complete, has no password, and was saved as .xlsx."
            ) from None


def _as_text(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        is_whole = abs(value) < 10**19 and value == int(value)
        return _with_zeros(int(value), number_format) if is_whole else repr(value)
    if isinstance(value, datetime):
        is_day = value.time() == time() and "h" not in _LITERALS.sub("", number_format).lower()
        return value.date().isoformat() if is_day else value.isoformat(" ")
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(value), timedelta(minutes=1))
        sign, fraction = "-" * (value < timedelta()), f".{seconds.microseconds:06}" * bool(seconds.microseconds)
        return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{seconds.seconds:02}{fraction}"
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _with_zeros(number: int, number_format: str) -> str:
    """7 is shown as 00007 in the format 00000, which is how a spreadsheet keeps a postcode."""
    return str(number).zfill(_digits_shown(number_format)) if number >= 0 else str(number)


@cache
def _digits_shown(number_format: str) -> int:
    plain = number_format.partition(";")[0].replace("\\", "")
    return plain.count("0") if _ZEROS.fullmatch(plain) else 0
