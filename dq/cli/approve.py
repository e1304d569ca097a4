"""`dq approve`: publish a refused batch."""

from __future__ import annotations

import getpass
from typing import Annotated

import typer

from dq.cli.mute import By
from dq.cli.progress import progress
from dq.core.names import TableName
from dq.core.render import one_line, summary


def command(
    report_id: Annotated[str, typer.Argument(help="The id of the run whose batch was refused, or its link.")],
    reason: Annotated[str, typer.Option(help="Why the batch may be published although it failed.")],
    by: By = None,
    backend: Annotated[str | None, typer.Option(help="Where the table is, if its name does not resolve here.")] = None,
) -> None:
    """Publish a refused batch as it is, unless a later write has overtaken it."""
    from dq.service.incidents.approving import approve
    from dq.store.runs import find_run

    report_id = report_id.partition("?")[0].partition("#")[0].rstrip("/").rpartition("/")[2]
    with progress("Publishing"):
        done = approve(report_id, reason=reason, by=by or getpass.getuser(), backend=backend)
    table = TableName(done.table.name, done.table.schema)
    if done.already:
        print(one_line(f"{done.approval.by} has approved this batch already, so nothing was written to {table}."))
    else:
        print(one_line(f"Rows published to {table}: {done.rows:,}."))
        if stored := find_run(report_id):
            print(summary(stored.report))
    print("If a task was refused, clear it: it will succeed without writing again.")
