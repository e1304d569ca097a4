"""`dq diff`."""

from __future__ import annotations

from enum import Enum
from typing import Annotated

import typer

from dq.cli.main import EXIT_REFUSED
from dq.cli.progress import progress
from dq.contracts.contract import Contract
from dq.service.authoring.answers import Diff, Impact
from dq.service.authoring.versions import compare


class Format(str, Enum):
    text = "text"
    json = "json"


def command(
    old: Annotated[str, typer.Argument(help="A ref such as payments@v1, or a file.")],
    new: Annotated[str, typer.Argument(help="A ref or a file.")],
    backend: Annotated[str | None, typer.Option(help="Also try both versions on this backend's data.")] = None,
    format: Format = Format.text,
) -> None:
    """Classify the changes between two versions. Exit 1 if one is breaking, 2 if a check could not be tried."""
    with progress("Comparing"):
        diff = compare(Contract.load(old), Contract.load(new), backend)
    print(diff.model_dump_json(indent=2) if format is Format.json else "\n".join(_lines(diff)))
    untried = any(item.status == "error" for item in diff.impact or ())
    raise typer.Exit(EXIT_REFUSED if untried else 1 if diff.is_breaking else 0)


def _lines(diff: Diff) -> list[str]:
    lines = [f"{'BREAKING' if change.breaking else 'safe':<8}  {change.message}" for change in diff.changes]
    lines = lines or [diff.summary]
    if diff.impact:
        lines += ["", "On live data:", *map(_impact_line, diff.impact)]
    elif diff.impact is not None:
        lines += ["", "On live data, every check of the new version passes."]
    return lines


def _impact_line(item: Impact) -> str:
    before = f"before: {item.status_before}" if item.status_before else "a new check"
    if not item.row_level:
        return f"{item.status.upper():<8}  {item.check_name}: {item.observed_value} ({before})"
    before += f", {item.rows_failed_before:,}" if item.rows_failed_before else ""
    return f"{item.status.upper():<8}  {item.check_name}: rows that would fail: {item.rows_failed:,} ({before})"
