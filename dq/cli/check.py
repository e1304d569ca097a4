from __future__ import annotations

import json
from enum import Enum
from typing import Annotated

import typer

from dq.cli import target
from dq.cli.progress import progress
from dq.core.check_options import CheckOptions
from dq.core.errors import CheckError, UsageError
from dq.core.report import Report, Status, worst
from dq.core.run import RunContext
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
    contract: Annotated[
        str | None, typer.Argument(metavar="CONTRACT", help="A ref such as payments@v1, or a file.")
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Check every contract. --select and --exclude then choose contracts.")
    ] = False,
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
    causes: Annotated[
        bool | None, typer.Option(help="Say where bad rows gather. By default, if the results are stored.")
    ] = None,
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
        causes=causes,
        tables=target.tables_of(other_files),
        incremental=incremental,
    )
    checked = target.target_of(table, file, file_options)
    run = target.run_of(logical_date, partition_key)
    if every == (contract is not None):
        raise UsageError("Give either a contract, such as payments@v1, or --all.")
    if every and (checked or other_files or incremental):
        raise UsageError("--all checks each contract's own table. Leave out --table, --file, --with and --incremental.")
    if every:
        raise typer.Exit(_EXIT_CODES[_check_all(options, run, format)])
    try:
        with progress(f"Checking {contract}"):
            report = check(checked, contract, options, run).report
    except CheckError as error:
        report = error.report
    print(_printed(report, format))
    raise typer.Exit(_EXIT_CODES[report.status])


def _check_all(options: CheckOptions, run: RunContext, format: Format) -> Status:
    from dq.cli.junit import as_junit
    from dq.service.check_all import check_each, chosen_contracts, tally

    files = chosen_contracts(options)
    reports = []
    with progress("Checking") as say:
        for report in check_each(files, options, run):
            reports.append(report)
            say(f"{len(reports)} of {len(files)} contracts")
            if format is Format.TABLE:
                print(report.summary(), flush=True)
    if format is Format.JSON:
        print(json.dumps([report.to_dict() for report in reports], indent=2))
    else:
        print(as_junit(*reports) if format is Format.JUNIT else f"\n{tally(reports)}")
    return worst(report.status for report in reports)


def _printed(report: Report, format: Format) -> str:
    if format is Format.JUNIT:
        from dq.cli.junit import as_junit

        return as_junit(report)
    return json.dumps(report.to_dict(), indent=2) if format is Format.JSON else str(report)
