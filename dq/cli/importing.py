"""`dq import`: a contract to start from, out of another tool's file."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from dq.contracts.edit.editing import from_draft
from dq.contracts.importers.dbt.importer import import_dbt
from dq.core import limits
from dq.core.errors import FileError

command = typer.Typer(help="Start a contract from another tool's file.", no_args_is_help=True)


@command.command()
def dbt(
    file: Annotated[Path, typer.Argument(help="A dbt properties file, such as schema.yml.")],
    dataset: Annotated[
        str | None, typer.Option("--dataset", "--model", help="The model, or source.table; else the first.")
    ] = None,
) -> None:
    """Print a contract with a dbt model's columns and tests. Skipped tests are listed on standard error."""
    draft = import_dbt(_text_of(file), dataset, str(file))
    # A contract is UTF-8, whatever the terminal is.
    typer.echo(from_draft(draft).text.encode(), nl=False)
    for skipped in draft.skipped_tests:
        test = json.dumps(skipped.test, ensure_ascii=False)
        print(f"Skipped {test}{f' on {skipped.column}' if skipped.column else ''}: {skipped.reason}", file=sys.stderr)
    if dataset is None and len(draft.datasets) > 1:
        print(
            f"This is {draft.datasets[0]}. For another, give --dataset: {', '.join(draft.datasets[1:])}.",
            file=sys.stderr,
        )


def _text_of(file: Path) -> str:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            # One character past the limit is enough to be refused.
            return stream.read(limits.CONTRACT_BYTES + 1)
    except OSError as error:
        raise FileError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise FileError(f"{file} is not UTF-8, which dbt needs too. Save it again as UTF-8.") from None
