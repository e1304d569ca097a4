"""`dq store`: look after the results store."""

from __future__ import annotations

import getpass
from typing import Annotated

import typer

from dq.cli.progress import progress
from dq.core import options, settings
from dq.core.errors import UsageError

command = typer.Typer(help="Look after the results store.", no_args_is_help=True)


@command.command()
def migrate() -> None:
    """Create the store or bring it up to date, and record the results that waited for it."""
    from dq.service.record import record_spooled
    from dq.store import migrate, tables
    from dq.store.engines import describe, store_url

    url = store_url()
    with progress("Migrating the store") as say:
        before = migrate.migrate(url)
        say("recording the results that waited")
        recorded = record_spooled()
    outcome = {None: "Created", tables.REVISION: "Nothing to migrate in"}.get(before, "Migrated")
    print(f"{outcome} the store {describe(url)} (revision {tables.REVISION}).")
    if recorded:
        print(f"Recorded {recorded:,} that waited on disk.")


@command.command()
def prune(
    days: Annotated[int | None, typer.Option(min=1, help="Days to keep, in place of results_retention_days.")] = None,
) -> None:
    """Remove old results. Open held rows always stay."""
    from dq.store import audit, retention

    days = days or settings.get(options.RESULTS_RETENTION_DAYS)
    if not days:
        raise UsageError("results_retention_days is 0, which keeps everything. Set it, or pass --days.")
    with progress("Pruning") as say:
        pruned = retention.prune(days, say)
    audit.note(getpass.getuser(), "pruned", f"results older than {days} days", **vars(pruned))
    print(f"Removed what was older than {days} days: {pruned}.")


@command.command("import")
def import_command(
    source: Annotated[
        str | None, typer.Option("--from", metavar="DSN", help="airflow-dq's database, if not the store's own.")
    ] = None,
) -> None:
    """Import airflow-dq's history. Its tables stay as they are, and nothing is imported twice."""
    from dq.store.airflow_dq import Imported
    from dq.store.import_history import import_history

    with progress("Importing") as say:
        imported = import_history(source, actor=getpass.getuser(), say=say)
    if imported == Imported():
        print("Nothing new: airflow-dq's history is in the store.")
    else:
        print(f"Imported {imported}.")
    if imported.renumbered:
        print(f"{imported.renumbered:,} held rows got new ids, because the store had already used theirs.")
