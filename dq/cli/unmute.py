"""`dq unmute`: end a mute early."""

from __future__ import annotations

import getpass
from typing import Annotated

import typer

from dq.cli.mute import By, Check, ContractId
from dq.core.render import one_line


def command(
    check: Check,
    reason: Annotated[str, typer.Option(help="Why, for the incident's history.")] = "",
    contract: ContractId = None,
    by: By = None,
) -> None:
    """End a check's mute now."""
    from dq.service.incidents.muting import unmute

    ended = unmute(check, by=by or getpass.getuser(), reason=reason, contract=contract)
    print(one_line(f"{check} of {ended.contract_id} is no longer muted."))
