"""A copy of a CSV file's records that DuckDB can always read: UTF-8, one kind of line end, and numbered.

The first field of each record is its line in the original. A record that would mislead DuckDB has only that field, so
that it is rejected like any other that is too short.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from dq.core.file import File
from dq.files.csv.layout import Layout
from dq.files.csv.records import MAX_RECORD_BYTES, Records
from dq.files.local import LocalFile, has_bad_bytes, not_text

_SURELY_SHORT = MAX_RECORD_BYTES // 4


def write_numbered(local: LocalFile, layout: Layout, file: File, copy: Path) -> int:
    """Returns how many records the copy has."""
    count = 0
    with (
        local.text(file.encoding, keeps_bad_bytes=True) as source,
        copy.open("w", encoding="utf-8", newline="", buffering=2**20) as target,
    ):
        records = _numbered(Records(source, layout), layout)
        for count, record in enumerate(without_footer(records, file.skip_footer), 1):  # noqa: B007
            target.write(record)
    return count


def without_footer(records: Iterable[str], footer: int | None) -> Iterable[str]:
    def delayed() -> Iterator[str]:
        waiting: deque[str] = deque()
        for record in records:
            waiting.append(record)
            if len(waiting) > (footer or 0):
                yield waiting.popleft()

    return delayed() if footer else records


def _numbered(records: Records, layout: Layout) -> Iterator[str]:
    delimiter, is_one_column = layout.delimiter, len(layout.names) == 1
    empty = "" if is_one_column else f" \t{delimiter}"
    # A row may leave out the last columns if the header does not name them. DuckDB ignores extra empty fields.
    last_named = max((number for number, name in enumerate(layout.names, 1) if name), default=len(layout.names))
    end = delimiter * (len(layout.names) - last_named) + "\n"
    blanks: list[int] = []
    for line, text, is_sound in records:
        if not text.lstrip(empty):
            # Under one column, a blank line between values is a missing value.
            blanks += [line] * is_one_column
            continue
        if blanks:
            yield from (f"{blank}{delimiter}\n" for blank in blanks)
            blanks = []
        if not is_sound or has_bad_bytes(text) or (len(text) > _SURELY_SHORT and _is_too_long(text)):
            yield f"{line}\n"
        else:
            yield f"{line}{delimiter}{records.without_padding(text) if layout.padded else text}{end}"


def _is_too_long(text: str) -> bool:
    return len(text.encode()) >= MAX_RECORD_BYTES


def why_malformed(label: str, line: int, text: str, is_sound: bool, layout: Layout, file: File) -> str:
    """The cause and the fix, without any value."""
    if has_bad_bytes(text):
        return not_text(f"Line {line} of {label}", file.encoding)
    if not is_sound:
        inside = "is written twice" if layout.escape == layout.quote else f"follows a {layout.escape}"
        return (
            f"The row at line {line} of {label} is not valid CSV. A field that opens with {layout.quote} must close "
            f"with one, and one inside it {inside}. For other ways of quoting, see quote and escape on dq.File."
        )
    if _is_too_long(text):
        return f"The row at line {line} of {label} is over 8 MB long. Save such rows as Parquet."
    fields = sum(len(row.cells) for row in layout.rows([text]))
    return (
        f"Line {line} of {label} has {fields} fields separated by {layout.delimiter!r}, but the header has "
        f"{len(layout.names)}. Fix the row, putting quotes around a value that contains the separator; or see "
        "delimiter, skip_rows and skip_footer on dq.File."
    )
