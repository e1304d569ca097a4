"""`dq import`: contracts to start from, out of another tool's file."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from dq.cli.progress import progress
from dq.contracts import folder
from dq.contracts.edit.editing import from_draft
from dq.contracts.importers.datacontract.importer import import_datacontract
from dq.contracts.importers.dbt.importer import import_dbt
from dq.contracts.importers.dbt.manifest import import_manifest
from dq.contracts.importers.imported import Imported, Remarks
from dq.contracts.importers.saving import save_new
from dq.contracts.importers.soda.importer import import_soda
from dq.core import limits
from dq.core.errors import ContractError, FileError, UsageError

command = typer.Typer(help="Start contracts from another tool's file.", no_args_is_help=True)

Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write into this folder of contracts. No file is overwritten.")
]


@command.command()
def dbt(
    file: Annotated[Path, typer.Argument(help="dbt's manifest.json, or a properties file such as schema.yml.")],
    dataset: Annotated[
        str | None,
        typer.Option("--dataset", "--model", help="One model, or source.table. Of a properties file, else the first."),
    ] = None,
    output: Output = None,
) -> None:
    """Print a dbt model's contract, or write one for each table of a manifest. Skipped tests are listed."""
    if file.suffix.lower() == ".json" and '"nodes"' in (text := _text_of(file, limits.DBT_MANIFEST_BYTES)):
        with progress("Importing"):
            imported = import_manifest(text, str(file), dataset)
        _deliver(imported, output or (None if dataset and len(imported.contracts) == 1 else folder.folder()))
        return
    draft = import_dbt(_text_of(file), dataset, str(file))
    remarks = Remarks()
    for skipped in draft.skipped_tests:
        remarks.skip(skipped.column or draft.id, skipped.test, skipped.reason)
    draft.extra |= {"quality": remarks.as_rules()}
    _deliver(Imported([from_draft(draft)], remarks), output)
    if dataset is None and len(draft.datasets) > 1:
        _say(f"This is {draft.datasets[0]}. For another, give --dataset: {', '.join(draft.datasets[1:])}.")


@command.command()
def soda(
    file: Annotated[Path, typer.Argument(help="SodaCL checks, or a Soda contract.")],
    var: Annotated[list[str] | None, typer.Option(help="NAME=VALUE, for a variable in the file. Repeatable.")] = None,
    output: Output = None,
) -> None:
    """Print one contract with a Soda file's checks, or write one for each table. Skipped checks are listed."""
    if any("=" not in pair for pair in var or ()):
        raise UsageError("--var takes NAME=VALUE.")
    variables = dict(pair.split("=", 1) for pair in var or ())
    _deliver(import_soda(_text_of(file), str(file), variables, in_one=output is None), output)


@command.command()
def datacontract(
    file: Annotated[Path, typer.Argument(help="A file in the Data Contract Specification, such as datacontract.yaml.")],
    output: Output = None,
) -> None:
    """Print the file as an ODCS contract. What dq will not check is listed."""
    _deliver(import_datacontract(_text_of(file), str(file)), output)


def _deliver(imported: Imported, output: Path | None) -> None:
    for remark in dict.fromkeys(imported.remarks):
        _say(str(remark))
    if not imported.contracts:
        raise ContractError("Nothing in the file gives a check, so there is no contract.")
    if output is None:
        # A contract is UTF-8, whatever the terminal is.
        typer.echo(imported.contracts[0].text.encode(), nl=False)
        return
    written = 0
    for contract in imported.contracts:
        path, is_new = save_new(contract, output)
        written += is_new
        print(f"Wrote {path}" if is_new else f"Kept {path}, which exists.")
    skipped = sum(remark.is_skipped for remark in set(imported.remarks))
    _say(f"Contracts written: {written}. Kept as they were: {len(imported.contracts) - written}. Skipped: {skipped}.")


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _text_of(file: Path, limit: int = limits.CONTRACT_BYTES) -> str:
    try:
        if file.stat().st_size > limit:
            raise FileError(f"{file} is larger than the limit of {limit:,} bytes.")
        with file.open(encoding="utf-8-sig") as stream:
            # A pipe has no size, and one character past the limit is enough to be refused.
            return stream.read(limit + 1)
    except OSError as error:
        raise FileError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise FileError(f"{file} is not UTF-8. Save it again as UTF-8.") from None
