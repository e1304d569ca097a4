"""`dq profile`."""

from __future__ import annotations

import re
import sys
from collections import Counter
from pathlib import Path, PurePath
from typing import Annotated

import typer

from dq.backends.table_patterns import is_pattern
from dq.cli.progress import progress
from dq.contracts.edit.draft import id_from
from dq.contracts.edit.editing import from_draft
from dq.core.errors import UsageError
from dq.core.file import File
from dq.core.render import one_line
from dq.service.authoring.answers import Profile
from dq.service.authoring.onboarding import Onboarded, Onboarding
from dq.service.authoring.profile import profile, profile_file, suggested_draft

_FILE_LIKE = re.compile(r"/|\.(csv|tsv|parquet|json|ndjson|jsonl|xlsx?)(\.\w+)?$", re.I)


def command(
    table_or_file: Annotated[
        str, typer.Argument(help="A table's name, a data file's path or URL, or with --output a pattern: 'sales.*'.")
    ],
    backend: Annotated[str | None, typer.Option(help="Where the table is; else default_backend.")] = None,
    output: Annotated[
        Path | None, typer.Option(help="A folder. Each table that has no contract in it gets one.")
    ] = None,
) -> None:
    """Print a contract that passes on the data, or write one for each table. Exits 2 if a table cannot be read."""
    if output:
        _write_contracts(table_or_file, backend, output)
        return
    is_file = not backend and (_FILE_LIKE.search(table_or_file) or Path(table_or_file).is_file())
    with progress(f"Profiling {table_or_file}"):
        if is_file:
            found = profile_file(File(table_or_file), id_from(PurePath(table_or_file).name.partition(".")[0]))
        else:
            found = profile(table_or_file, backend)
    if not found.columns and is_pattern(table_or_file):
        raise UsageError(f"{table_or_file} may match many tables. Add --output, with the folder for their contracts.")
    if not found.columns:
        raise UsageError(
            f"There is no table {table_or_file}. Check its name and --backend. For a file, leave --backend out."
        )
    # A contract is UTF-8, whatever the terminal is.
    typer.echo(from_draft(suggested_draft(found)).text.encode(), nl=False)
    print(_summary(found), file=sys.stderr)


def _write_contracts(pattern: str, backend: str | None, output: Path) -> None:
    onboarding = Onboarding(pattern, backend, output)
    total = len(onboarding.tables)
    outcomes: Counter[str] = Counter()
    with progress(f"Profiling {pattern}"):
        for number, done in enumerate(onboarding.run(), 1):
            outcomes[done.outcome] += 1
            print(one_line(f"[{number}/{total}] {done.table}: {_what_happened(done)}"), file=sys.stderr, flush=True)
    print(f"{outcomes['written']:,} written to {output}, {outcomes['kept']:,} kept, {outcomes['failed']:,} failed.")
    if outcomes["failed"]:
        raise typer.Exit(2)


def _what_happened(done: Onboarded) -> str:
    if done.profile:
        return f"wrote {done.path}. {_summary(done.profile)}"
    return f"FAILED. {done.error}" if done.error else f"kept {done.path}, which exists."


def _summary(found: Profile) -> str:
    sensitive = ", ".join(column.name for column in found.columns if "classification" in column.extra)
    sizes = f"Rows: {found.row_count:,}. Columns: {len(found.columns):,}."
    return " ".join([sizes, *([f"Marked sensitive: {sensitive}."] if sensitive else []), *found.notes])
