"""The Astro SDK's fallback: a numbered copy of the rows as pandas reads them, short rows and stray quotes included."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import pandas as pd

from dq.core.errors import FileError
from dq.core.file import File
from dq.files.csv.layout import Layout
from dq.files.csv.numbered_copy import LAST_FIELD, without_footer
from dq.files.local import LocalFile


def write_through_pandas(local: LocalFile, layout: Layout, file: File, copy: Path) -> None:
    """The copy is plain CSV. pandas does not say on which line a row was, so the first field is empty."""
    with (
        local.text(file.encoding) as source,
        TemporaryFile("w+", encoding="utf-8", newline="", dir=copy.parent) as lines,
        copy.open("w", encoding="utf-8", newline="") as target,
    ):
        lines.writelines(map(layout.with_escapes_kept, islice(source, layout.first_line, None)))
        try:
            target.writelines(without_footer(_records(lines, layout), file.skip_footer))
        except (pd.errors.ParserError, csv.Error) as error:
            raise FileError(f"pandas cannot read {local.label} either: {str(error).strip()}. Fix that row.") from None


def _records(lines: IO[str], layout: Layout) -> Iterator[str]:
    width, most = len(layout.names), len(layout.names) + layout.surplus
    # pandas cannot tell a further empty field from none.
    lines.seek(0)
    for cells in csv.reader(lines, **layout.csv_options):
        if "".join(cells[width:] if len(cells) <= most else cells).strip():
            raise pd.errors.ParserError("a row has more fields than the header")
    lines.seek(0)
    options = {"dtype": str, "na_filter": False, "chunksize": 50_000, **layout.csv_options}
    for chunk in pd.read_csv(lines, names=list(range(most + 1)), index_col=False, **options):
        for row in chunk.to_numpy().tolist():
            yield "".join(',"' + cell.replace('"', '""') + '"' for cell in row[:width]) + f",{LAST_FIELD}\n"
