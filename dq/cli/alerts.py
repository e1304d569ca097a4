"""`dq alerts`: the alerts that did not get through."""

from __future__ import annotations

import typer

from dq.alerts.message import Message
from dq.alerts.outbox import retry_undelivered, undelivered

command = typer.Typer(help="See and retry undelivered alerts.", no_args_is_help=True)


@command.command("list")
def list_waiting() -> None:
    """Show the alerts that are waiting, and why."""
    _show()


@command.command()
def retry() -> None:
    """Try every waiting alert now. Exit 1 if any is left."""
    retry_undelivered()
    raise typer.Exit(1 if _show() else 0)


def _show() -> int:
    waiting = undelivered()
    for alert in waiting:
        print(f"{alert.created_at:%Y-%m-%d %H:%M} UTC  {Message.model_validate_json(alert.message).title}")
        print(f"  {alert.last_error or 'Not tried yet.'} Attempts: {alert.attempts}.")
    if not waiting:
        print("No alert is waiting.")
    return len(waiting)
