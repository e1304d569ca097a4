"""`dq coverage`."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum
from typing import Annotated

import typer

from dq.backends.table_patterns import EVERY_TABLE
from dq.cli import target
from dq.cli.progress import progress
from dq.core.errors import UsageError
from dq.core.render import one_line
from dq.service.coverage import Coverage, coverage_of


class Format(str, Enum):
    TABLE = "table"
    JSON = "json"


def command(
    pattern: Annotated[str, typer.Argument(help="Which tables, such as 'sales.*'. By default all.")] = EVERY_TABLE,
    backend: target.Backend = None,
    format: Annotated[Format, typer.Option(help="How to print the answer.")] = Format.TABLE,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 if anything is listed.")] = False,
) -> None:
    """List the tables and columns that have no contract, and the contracts that do not run."""
    with progress(f"Reading {pattern}"):
        found = coverage_of(pattern, backend)
    if not found.tables:
        raise UsageError(f"No table matches {pattern}. Check the pattern and --backend.")
    gaps = list(_gaps(found))
    if format is Format.JSON:
        print(found.model_dump_json(indent=2))
    else:
        covered = sum(bool(each.contracts) for each in found.tables)
        print(f"Tables with a contract: {covered:,} of {len(found.tables):,}.", *gaps, sep="\n")
    raise typer.Exit(1 if strict and gaps else 0)


def _gaps(found: Coverage) -> Iterator[str]:
    sections = {
        "Tables with no contract": [each.table for each in found.tables if not each.contracts],
        "Columns that no contract names": [
            f"{each.table}: {each.error or ', '.join(each.uncovered_columns)}"
            for each in found.tables
            if each.uncovered_columns or each.error
        ],
        "Contracts that do not run": [f"{each.contract_id}: {each.reason}" for each in found.idle_contracts],
    }
    for title, lines in sections.items():
        if lines:
            yield from (f"\n{title}:", *(f"  {one_line(line)}" for line in lines))
