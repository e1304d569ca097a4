"""Finding the header among the first rows of a CSV file or a sheet. No row is passed over on a guess."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from dq.core.errors import FileError
from dq.core.file import File
from dq.files.format_reader import refuse_repeated
from dq.files.types.inference import FileColumn

HEAD_ROWS = 200
_NUMBER = re.compile(r"[-+(−]?[$€£¥]?-?\d[\d\s.,:/'TZ+-]*[)%]?")
_YEAR = re.compile(r"(19|20)\d\d")
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum|summe|gesamt|totaal|totale|合计|合計|итого):?", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    cells: list[str]
    start: int
    """How many lines of the file are above it."""
    end: int

    @cached_property
    def filled(self) -> set[int]:
        return {index for index, cell in enumerate(self.cells) if cell.strip()}

    @cached_property
    def numbers(self) -> set[int]:
        """Its cells that look like numbers or dates."""
        return {index for index, cell in enumerate(self.cells) if _NUMBER.fullmatch(cell.strip())}

    def names_among(self, known: Collection[str]) -> int:
        """How many of these loose names it has."""
        return len({loose_name(cell) for cell in self.cells}.intersection(known))

    def shown(self, label: str) -> str:
        return f"Line {self.start + 1} of {label} ({','.join(self.cells)[:80]!r})"


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    """One for each field of a row; empty where the header has none."""
    end: int
    """How many lines come before the first row of data."""
    row: Row | None = None
    notes: tuple[str, ...] = ()
    """What is passed over."""


@dataclass(frozen=True)
class KnownNames:
    """What the columns are called elsewhere."""

    declared: Sequence[str] = ()
    stored: Sequence[str] = ()
    """Those of the target, as it is now."""
    in_order: Sequence[str] = ()
    """Those that a file without a header is taken to have."""

    @cached_property
    def loose(self) -> frozenset[str]:
        return frozenset(map(loose_name, (*self.declared, *self.stored)))


def loose_name(name: str) -> str:
    """The same for `Payment ID` and `payment_id`."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def find_header(rows: list[Row], label: str, file: File, known: KnownNames) -> Header:
    """`rows` are the first that are not empty, after `skip_rows`."""
    if not rows:
        raise FileError(f"{label} is empty: it does not even have a header. Check the export that wrote it.")
    if file.header_rows == 0:
        width = len(rows[0].cells)
        names = tuple(known.in_order) if len(known.in_order) == width else ("",) * width
        return Header(names, rows[0].start, notes=_left_out(label, file))
    titles = _count_titles(rows, label, known) if file.skip_rows is None else 0
    header, *data = rows[titles:]
    if file.header_rows is None:
        _refuse_doubtful_header(label, header, data, known)
    notes = _left_out(label, file)
    if titles:
        notes += (f"In {label}, the header is line {header.start + 1}. What is above it is not loaded.",)
    last = [header, *data][: file.header_rows or 1][-1]
    return Header(tuple(cell.strip() for cell in header.cells), last.end, header, notes)


def _left_out(label: str, file: File) -> tuple[str, ...]:
    counts = {
        "at the top (skip_rows)": file.skip_rows or 0,
        "under the names (header_rows)": (file.header_rows or 1) - 1,
        "at the end (skip_footer)": file.skip_footer or 0,
    }
    said = [f"{count} {'row' if count == 1 else 'rows'} {where}" for where, count in counts.items() if count]
    return (f"Left out of {label}: {', '.join(said)}.",) if said else ()


def column_names(names: Iterable[str], known: KnownNames) -> list[str]:
    """With one spelling for a declared column, however each file of a glob has it."""
    names = [name or f"column_{number}" for number, name in enumerate(names, 1)]
    own, declared = Counter(map(loose_name, names)), Counter(map(loose_name, known.declared))
    spelling = {key: name for name in known.declared if own[key := loose_name(name)] == declared[key] == 1}
    return [spelling.get(loose_name(name), name) for name in names]


def all_columns(
    headers: Sequence[tuple[str, Sequence[str]]], file: File, known: KnownNames
) -> tuple[list[FileColumn], list[str]]:
    """The columns of several files, each given by its label and its header's names, and notes on missing ones."""
    _refuse_strangers(headers, file, known)
    notes = []
    columns: dict[str, FileColumn] = {}
    for label, given in headers:
        refuse_repeated(names := column_names(given, known), label)
        for name, stated in zip(names, given, strict=True):
            column = columns.setdefault(name.lower(), FileColumn(name, unnamed=True))
            column.unnamed &= not stated
    for label, given in headers:
        own = {name.lower() for name in column_names(given, known)}
        if lacking := [column.name for key, column in columns.items() if key not in own and not column.unnamed]:
            notes.append(f"{label} lacks the columns {lacking} of the other files; they are NULL.")
    return list(columns.values()), notes


def _refuse_strangers(headers: Sequence[tuple[str, Sequence[str]]], file: File, known: KnownNames) -> None:
    """A first line that has none of the other files' names is a row of data, or an error page."""
    named = [(label, {loose_name(name) for name in names if name}) for label, names in headers if any(names)]
    uses = Counter(name for _, names in named for name in names)
    if known.loose & uses.keys():
        usual = known.loose.union(*(names for _, names in named if names & known.loose))
        strangers = [label for label, names in named if not names & usual]
    else:
        strangers = [label for label, names in named if len(named) > 1 and all(uses[name] == 1 for name in names)]
    if strangers and file.header_rows is None:
        raise FileError(
            f"The first line of {strangers[-1]} has none of the column names of the other files. Give it a header, or "
            "leave it out if it is not data. If these are its names, say so with dq.File(..., header_rows=1)."
        )


def refuse_totals(last: Row, label: str) -> None:
    """Refuse a last row of totals, which would double every sum if it were loaded."""
    words = [last.cells[index].strip() for index in last.filled - last.numbers]
    if last.numbers and len(words) == 1 and _TOTAL.fullmatch(words[0]):
        raise FileError(
            f"The last row of {label} ({','.join(last.cells)[:80]!r}) looks like totals. "
            "Leave it out with dq.File(..., skip_footer=1), or keep it as data with skip_footer=0."
        )


def _count_titles(rows: list[Row], label: str, known: KnownNames) -> int:
    if (named := _found_by_names(rows, label, known)) is not None:
        return named
    likely = _likely_titles(rows)
    if not likely and len(rows[0].cells) == 1 and rows[1:] and rows[1].start > rows[0].end:
        likely = 1
    if likely and not _are_set_apart(rows[:likely], rows[likely], rows[likely + 1 :]):
        raise FileError(
            f"{rows[0].shown(label)} may be a title or the header. Say which with "
            f"dq.File(..., skip_rows={rows[likely].start}) or skip_rows=0, or name the columns in a contract. "
            "If its values contain the separator, see delimiter."
        )
    return likely


def _found_by_names(rows: list[Row], label: str, known: KnownNames) -> int | None:
    counts = [row.names_among(known.loose) for row in rows] if known.loose else [0]
    if not max(counts):
        return None
    # A header that is repeated further down, even with more columns, is not the first.
    index = next(index for index, count in enumerate(counts) if count >= min(2, max(counts)))
    header = rows[index]
    above = zip(rows[:index], counts, strict=False)
    if counts[index] > 1:
        is_certain = all(not count or len(row.filled) < len(header.filled) for row, count in above)
        if is_certain and (data := next((row for row in rows[:index] if _could_be_data(row, header)), None)):
            raise FileError(
                f"{data.shown(label)} is above the header, but as wide as a row of data. If it is one, move the header "
                f"to the top. If not, leave it out with dq.File(..., skip_rows={header.start})."
            )
    else:
        # One name may also be a value.
        is_whole = len(known.loose) == len(header.filled) == 1 and index > 0 and rows[index - 1].end < header.start
        is_certain = not index or is_whole or (all(len(row.filled) == 1 for row, _ in above) and len(header.filled) > 1)
    return index if is_certain else None


def _could_be_data(row: Row, header: Row) -> bool:
    """A spreadsheet pads a title to the header's width too, but leaves most of it empty, and starts it with a word."""
    is_comment = row.cells[0].startswith("#") and not row.numbers
    is_filled = len(row.filled) * 2 > len(header.filled) or min(row.filled) in row.numbers
    return len(row.cells) > max(header.filled) and is_filled and not is_comment


def _likely_titles(rows: list[Row]) -> int:
    """How many rows look like titles. A title leaves most columns empty, or names groups of them."""
    later = rows[len(rows) // 2 :]
    # A few ragged rows do not make the table wider.
    width = Counter(len(row.cells) for row in reversed(later)).most_common(1)[0][0]
    used = {index for row in later for index in row.filled if index < width}
    for index, (row, below) in enumerate(pairwise(rows)):
        gaps = used - row.filled - {0}  # pandas leaves its index, the first column, unnamed.
        names_below = used <= below.filled and not below.numbers and any(r.numbers for r in rows[index + 2 :])
        remark = len(row.cells) < width and bool(row.numbers or re.search("^#|:", row.cells[0]))
        if not gaps or not (len(row.filled) == 1 or len(row.filled) * 2 < len(used) or remark or names_below):
            return index
    return len(rows) - 1


def _are_set_apart(titles: list[Row], header: Row, data: list[Row]) -> bool:
    """Whether they are comments or stand above an empty line, and the row below has words over columns of numbers."""
    are_apart = titles[-1].end < header.start or all(row.cells[0].startswith("#") for row in titles)
    are_short = all(len(row.filled) < len(header.filled) for row in titles)
    return are_apart and are_short and bool(_numeric(data) & (header.filled - header.numbers))


def _numeric(rows: list[Row]) -> set[int]:
    return set().union(*(row.numbers for row in rows)) - set().union(*(row.filled - row.numbers for row in rows))


def _refuse_doubtful_header(label: str, header: Row, data: list[Row], known: KnownNames) -> None:
    years = {index for index in header.numbers if _YEAR.fullmatch(header.cells[index].strip())}
    numeric = _numeric(data)
    if header.numbers - years and numeric & header.filled <= header.numbers and numeric & header.numbers:
        raise FileError(
            f"{header.shown(label)} looks like data, not a header. Say what it is with dq.File(..., header_rows=0) if "
            "the file has no header, header_rows=1 if these are the names, or see skip_rows and delimiter."
        )
    if not data and not header.names_among(known.loose) and (known.declared or header.numbers - years):
        raise FileError(
            f"{header.shown(label)} is its only row, and does not look like a header. Check the export that wrote it, "
            "or say what it is with dq.File(..., header_rows=0) for data, or header_rows=1 for names."
        )
    if len(data) > 1 and not any(character.isdigit() for cell in data[0].cells for character in cell):
        words = {index for index in data[0].filled if data[0].cells[index].strip() != "-"}
        if words and words <= _numeric(data[1:]) and len(data[0].cells) == len(header.cells) > 1:
            raise FileError(
                f"{data[0].shown(label)} looks like a row of units. Leave it out with dq.File(..., header_rows=2), "
                "or keep it as data with header_rows=1."
            )
