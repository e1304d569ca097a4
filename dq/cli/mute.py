"""`dq mute`: silence a check for a time."""

from __future__ import annotations

import getpass
from typing import Annotated

import typer

from dq.core.render import one_line

Check = Annotated[str, typer.Argument(help="The check's full name, such as payments.amount.valueRange.")]
ContractId = Annotated[str | None, typer.Option(help="The contract's id, if several have a check of that name.")]
By = Annotated[str | None, typer.Option(help="Who is recorded. By default, your login.")]


def command(
    check: Check,
    until: Annotated[str, typer.Option(help="A span such as 4h or 2d, or a time such as 2026-03-02T09:00 (UTC).")],
    reason: Annotated[str, typer.Option(help="Why, for whoever is on call next.")],
    let_through: Annotated[
        bool, typer.Option("--let-through", help="Also make its failure a warning, which stops and holds nothing.")
    ] = False,
    contract: ContractId = None,
    by: By = None,
) -> None:
    """Send no alerts for a check until a given time. It still runs, and still blocks."""
    from dq.service.incidents.muting import mute

    by = by or getpass.getuser()
    muted = mute(check, until=until, reason=reason, by=by, let_through=let_through, contract=contract)
    effect = "Its bad rows are let through." if let_through else "Its failure still blocks."
    print(one_line(f"{check} of {muted.contract_id} is muted until {muted.until:%Y-%m-%d %H:%M} UTC. {effect}"))
