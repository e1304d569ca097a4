"""The Astro SDK's fallback: a numbered copy of the rows as pandas reads them, short rows and stray quotes included."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from dq.core.errors import FileError
from dq.core.file import File
from dq.files.csv.layout import Layout
from dq.files.csv.numbered_copy import without_footer
from dq.files.local import LocalFile


def write_through_pandas(local: LocalFile, layout: Layout, file: File, copy: Path) -> None:
    """The copy is plain CSV. pandas does not say on which line a row was, so the first field is empty."""
    with copy.open("w", encoding="utf-8", newline="") as target:
        target.writelines(without_footer(_records(local, layout, file), file.skip_footer))


def _records(local: LocalFile, layout: Layout, file: File) -> Iterator[str]:
    width = len(layout.names)
    with local.text(file.encoding) as stream:
        deque(islice(stream, layout.first_line), maxlen=0)
        try:
            # One extra column, or pandas would use the first field of a long row as an index.
            spare = list(range(width + 1))
            for chunk in pd.read_csv(
                stream, names=spare, dtype=str, na_filter=False, chunksize=50_000, **layout.csv_options
            ):
                if not isinstance(chunk.index, pd.RangeIndex) or chunk[width].str.strip().any():
                    raise pd.errors.ParserError("a row has more fields than the header")
                for cells in chunk.to_numpy().tolist():
                    yield "".join(',"' + cell.replace('"', '""') + '"' for cell in cells[:width]) + "\n"
        except pd.errors.ParserError as error:
            raise FileError(f"pandas cannot read {local.label} either: {str(error).strip()}. Fix that row.") from None
