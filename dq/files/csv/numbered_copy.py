"""A copy of a CSV file's records that DuckDB can always read: UTF-8, one kind of line end, and numbered.

The first field of each record is its line in the original. A record that would mislead DuckDB has only that field, so
that it is rejected like any other that is too short. The last field is never empty, because DuckDB would
accept a row with too many fields if the further ones were.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path

from dq.core.file import File
from dq.files.csv.layout import Layout
from dq.files.csv.records import MAX_RECORD_BYTES, Records
from dq.files.local import LocalFile, has_bad_bytes, has_nul, not_text

LAST_FIELD = "0"
_SURELY_SHORT = MAX_RECORD_BYTES // 4


def write_numbered(local: LocalFile, layout: Layout, file: File, copy: Path) -> int:
    """Returns how many records the copy has."""
    count = 0
    with (
        local.text(file.encoding, keeps_bad_bytes=True) as source,
        copy.open("w", encoding="utf-8", newline="", buffering=2**20) as target,
    ):
        blocks: Iterable[list[str]] = _Numbering(Records(source, layout), layout)
        if file.skip_footer:
            blocks = ([record] for record in without_footer(chain.from_iterable(blocks), file.skip_footer))
        for block in blocks:
            target.write("".join(block))
            count += len(block)
    return count


def without_footer(records: Iterable[str], footer: int | None) -> Iterable[str]:
    def delayed() -> Iterator[str]:
        waiting: deque[str] = deque()
        for record in records:
            waiting.append(record)
            if len(waiting) > (footer or 0):
                yield waiting.popleft()

    return delayed() if footer else records


class _Numbering:
    """Yields the records of the copy, some at a time."""

    def __init__(self, records: Records, layout: Layout) -> None:
        self._records, self._layout = records, layout
        self._end = f"{layout.delimiter}{LAST_FIELD}\n"
        self._empty = "" if len(layout.names) == 1 else f" \t{layout.delimiter}"
        self._blanks: list[int] = []
        width = len(layout.names)
        self._last_named = max((number for number, name in enumerate(layout.names, 1) if name), default=width)
        self._may_differ_in_width = self._last_named < width or layout.surplus > 0
        self._has_escapes = bool(layout.quote) and layout.escape != layout.quote

    def __iter__(self) -> Iterator[list[str]]:
        delimiter, end = self._layout.delimiter, self._end
        for start, texts, is_sound in self._records.blocks():
            if is_sound and self._are_plain(texts):
                yield [f"{line}{delimiter}{text}{end}" for line, text in enumerate(texts, start)]
            else:
                yield list(self._one_by_one(start, texts, is_sound))

    def _are_plain(self, texts: list[str]) -> bool:
        if self._blanks or self._layout.padded or self._may_differ_in_width:
            return False
        joined = "".join(texts)
        if self._is_unreadable(joined) or (self._has_escapes and self._layout.escape in joined):
            return False
        return all(map(str.lstrip, texts, repeat(self._empty)))

    def _one_by_one(self, start: int, texts: list[str], is_sound: bool) -> Iterator[str]:
        delimiter = self._layout.delimiter
        for line, text in enumerate(texts, start):
            if not text.lstrip(self._empty):
                # Under one column, a blank line between values is a missing value.
                self._blanks += [line] * (len(self._layout.names) == 1)
                continue
            if self._blanks:
                yield from (f"{blank}{delimiter}{self._end}" for blank in self._blanks)
                self._blanks = []
            fields = self._for_duckdb(text) if is_sound and not self._is_unreadable(text) else None
            yield f"{line}\n" if fields is None else f"{line}{delimiter}{fields}{self._end}"

    def _is_unreadable(self, text: str) -> bool:
        is_too_long = len(text) > _SURELY_SHORT and _is_too_long(text)
        return is_too_long or has_bad_bytes(text) or (self._layout.refuses_nul and "\0" in text)

    def _for_duckdb(self, text: str) -> str | None:
        """None if it has the wrong number of fields."""
        layout, records, width = self._layout, self._records, len(self._layout.names)
        if layout.padded:
            text = records.without_padding(text)
        if self._has_escapes and layout.escape in text:
            text = records.with_escapes_kept(text)
        if not self._may_differ_in_width:
            return text
        fields = records.fields(text)
        # A row may leave out the last columns if the header does not name them.
        least = width + layout.surplus if layout.surplus else self._last_named
        has_more = any(field.strip() not in ("", layout.quote * 2) for field in fields[width:])
        if has_more or not least <= len(fields) <= width + layout.surplus:
            return None
        return layout.delimiter.join(fields[:width] + [""] * (width - len(fields)))


def _is_too_long(text: str) -> bool:
    return len(text.encode()) >= MAX_RECORD_BYTES


def why_malformed(label: str, line: int, text: str, is_sound: bool, layout: Layout, file: File) -> str:
    """The cause and the fix, without any value."""
    if has_bad_bytes(text):
        return not_text(f"Line {line} of {label}", file.encoding)
    if layout.refuses_nul and "\0" in text:
        return has_nul(f"Line {line} of {label}")
    if not is_sound:
        inside = "is written twice" if layout.escape == layout.quote else f"follows a {layout.escape}"
        return (
            f"The row at line {line} of {label} is not valid CSV. A field that opens with {layout.quote} must close "
            f"with one, and one inside it {inside}. For other ways of quoting, see quote and escape on dq.File."
        )
    if _is_too_long(text):
        return f"The row at line {line} of {label} is over 8 MB long. Save such rows as Parquet."
    fields, width = len(Records([], layout).fields(text)), len(layout.names)
    others = f"the other rows have {width} and then a separator" if layout.surplus else f"the header has {width}"
    return (
        f"Line {line} of {label} has {fields} fields separated by {layout.delimiter!r}, but {others}. "
        "Fix the row, putting quotes around a value that contains the separator; or see "
        "delimiter, skip_rows and skip_footer on dq.File."
    )
