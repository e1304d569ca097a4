from __future__ import annotations

import json
from enum import Enum
from typing import Annotated

import typer

from dq.cli import target
from dq.cli.progress import progress
from dq.core.check_options import CheckOptions
from dq.core.errors import CheckError
from dq.core.report import Report
from dq.service.check import check

_EXIT_CODES = {"pass": 0, "warn": 0, "fail": 1, "error": 2}


class Format(str, Enum):
    TABLE = "table"
    JSON = "json"
    JUNIT = "junit"


class OnSkipped(str, Enum):
    ALLOW = "allow"
    WARN = "warn"
    FAIL = "fail"


def command(
    contract: target.ContractArgument,
    backend: target.Backend = None,
    table: target.TableName = None,
    file: target.FilePath = None,
    file_options: target.FileOptions = None,
    other_files: target.OtherFiles = None,
    where: target.Where = None,
    select: target.Select = None,
    exclude: target.Exclude = None,
    on_skipped: Annotated[
        OnSkipped, typer.Option(help="What to do if part of the contract is not checked.")
    ] = OnSkipped.ALLOW,
    as_of: target.AsOf = None,
    logical_date: target.LogicalDate = None,
    partition_key: target.PartitionKey = None,
    incremental: Annotated[str | None, typer.Option(help="A column that only grows: check just the new rows.")] = None,
    format: Annotated[Format, typer.Option(help="How to print the report.")] = Format.TABLE,
    record: Annotated[bool, typer.Option(help="Store the results and send alerts.")] = True,
) -> None:
    """Check a table or a file. Exits 0 on pass and warn, 1 on fail, and 2 on error or a refusal."""
    options = CheckOptions(
        backend,
        on_fail="warn",
        select=select or None,
        exclude=exclude,
        on_skipped=on_skipped.value,
        where=where,
        as_of=target.moment_of("--as-of", as_of),
        record=record,
        tables=target.tables_of(other_files),
        incremental=incremental,
    )
    checked = target.target_of(table, file, file_options)
    run = target.run_of(logical_date, partition_key)
    try:
        with progress(f"Checking {contract}"):
            report = check(checked, contract, options, run).report
    except CheckError as error:
        report = error.report
    print(_printed(report, format))
    raise typer.Exit(_EXIT_CODES[report.status])


def _printed(report: Report, format: Format) -> str:
    if format is Format.JUNIT:
        from dq.cli.junit import as_junit

        return as_junit(report)
    return json.dumps(report.to_dict(), indent=2) if format is Format.JSON else str(report)
