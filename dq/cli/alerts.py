"""`dq alerts`: the watchdog, and the alerts that did not get through."""

from __future__ import annotations

import getpass
from typing import Annotated

import typer

from dq.alerts.message import Message
from dq.alerts.outbox import retry_undelivered, undelivered
from dq.core.errors import UsageError
from dq.service.watch import watch
from dq.store import expected_runs

command = typer.Typer(help="Alert on overdue contracts; see and retry undelivered alerts.", no_args_is_help=True)


@command.command("list")
def list_waiting() -> None:
    """Show the alerts that are waiting, and why."""
    _show()


@command.command()
def retry() -> None:
    """Try every waiting alert now. Exit 1 if any is left."""
    retry_undelivered()
    raise typer.Exit(1 if _show() else 0)


@command.command("watch")
def watch_once() -> None:
    """Alert on contracts that are overdue or have run again, and send what is waiting. Exit 1 if any alert is left."""
    overdue = watch()
    for late in overdue:
        print(f"{late.contract_id} is overdue. {late.reason}")
    if not overdue:
        print("No contract is overdue.")
    raise typer.Exit(1 if _show() else 0)


@command.command()
def forget(
    dag_id: Annotated[str, typer.Argument(help="A DAG that was renamed or removed.")],
    contract: Annotated[str | None, typer.Option(help="Only for the contract with this id.")] = None,
) -> None:
    """Expect no more runs of a DAG, so that its contracts are not overdue. Its next scheduled run undoes this."""
    contract_ids = expected_runs.forget(dag_id, contract, actor=getpass.getuser())
    if not contract_ids:
        what = f" to check {contract!r}" if contract else ""
        raise UsageError(f"No DAG {dag_id!r} is expected{what}. `dq alerts watch` names the DAGs that are late.")
    print(f"{dag_id} is no longer expected to check {', '.join(contract_ids)}.")


def _show() -> int:
    waiting = undelivered()
    for alert in waiting:
        print(f"{alert.created_at:%Y-%m-%d %H:%M} UTC  {Message.model_validate_json(alert.message).title}")
        print(f"  {alert.last_error or 'Not tried yet.'} Attempts: {alert.attempts}.")
    if not waiting:
        print("No alert is waiting.")
    return len(waiting)
