"""`dq profile`."""

from __future__ import annotations

import re
import sys
from pathlib import Path, PurePath
from typing import Annotated

import typer

from dq.cli.progress import progress
from dq.contracts.edit.draft import id_from
from dq.contracts.edit.editing import from_draft
from dq.core.errors import UsageError
from dq.core.file import File
from dq.service.authoring.profile import profile, profile_file, suggested_draft

_FILE_LIKE = re.compile(r"/|\.(csv|tsv|parquet|json|ndjson|jsonl|xlsx?)(\.\w+)?$", re.I)


def command(
    table_or_file: Annotated[str, typer.Argument(help="A table's name, or a data file's path or URL.")],
    backend: Annotated[str | None, typer.Option(help="Where the table is; else default_backend.")] = None,
) -> None:
    """Print a contract that passes on the data, to start from."""
    is_file = not backend and (_FILE_LIKE.search(table_or_file) or Path(table_or_file).is_file())
    with progress(f"Profiling {table_or_file}"):
        if is_file:
            found = profile_file(File(table_or_file), id_from(PurePath(table_or_file).name.partition(".")[0]))
        else:
            found = profile(table_or_file, backend)
    if not found.columns:
        raise UsageError(
            f"There is no table {table_or_file}. Check its name and --backend. For a file, leave --backend out."
        )
    # A contract is UTF-8, whatever the terminal is.
    typer.echo(from_draft(suggested_draft(found)).text.encode(), nl=False)
    print(f"Rows: {found.row_count:,}. Columns: {len(found.columns):,}.", file=sys.stderr)
