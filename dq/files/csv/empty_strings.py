"""Whether `""` in a CSV file is an empty string or a missing value."""

from __future__ import annotations

import re
from itertools import islice

from dq.core.file import File
from dq.files.csv.layout import Layout
from dq.files.csv.records import Records
from dq.files.header import HEAD_ROWS
from dq.files.local import LocalFile


def keeps_empty_strings(local: LocalFile, layout: Layout, file: File) -> bool:
    """False too if the file has none, since it can then be read where it is."""
    is_text = file.keep_empty_strings
    if not layout.quote or not (_writes_null_otherwise(local, layout, file) if is_text is None else is_text):
        return False
    edge, empty = re.escape(layout.delimiter), re.escape(layout.quote * 2)
    alone = rf"{empty}(?<![^{edge}\r\n ]{empty})(?![^{edge}\r\n ])"
    return bool(file.encoding) or local.may_contain(layout.quote, alone)


def _writes_null_otherwise(local: LocalFile, layout: Layout, file: File) -> bool:
    """Whether its first rows have a bare empty field, or quotes only where a value needs them, as an export has."""
    named = [index for index, name in enumerate(layout.names) if name] or range(len(layout.names))
    with local.text(file.encoding, keeps_bad_bytes=True) as stream:
        lines = list(islice(stream, layout.first_line + HEAD_ROWS))
    records = Records(lines, layout)
    rows = [records.fields(text) for _, text, is_sound in records if is_sound]
    if len(layout.names) == 1:
        # Python and pandas write a missing value as "" here, since a blank line would be lost.
        return [""] in rows[:-1]
    rows = [row for row in rows if any(row) and len(row) == len(layout.names) + layout.surplus]
    if any(not row[index] for row in rows for index in named):
        return True
    header = records.fields(lines[layout.first_line - 1].rstrip("\r\n")) if layout.first_line else []
    quote, marks = re.escape(layout.quote), re.escape(f"{layout.delimiter}{layout.quote}#")
    is_needless = re.compile(rf" *{quote}[^{marks}\r\n]+{quote} *").fullmatch
    return not any(is_needless(field) for row in (header, *rows) for field in row)
