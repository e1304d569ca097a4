"""The checks that are muted. A mute ends by itself, at its `until`."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.run import now
from dq.store.paging import as_dicts
from dq.store.statements import equal_to, upsert
from dq.store.tables import mutes, results, runs


@dataclass(frozen=True)
class Mute:
    contract_id: str
    check_name: str
    until: datetime
    reason: str
    let_through: bool
    """Whether a failure of the check counts as a warning, and so stops nothing."""
    muted_by: str
    muted_at: datetime


def in_force(connection: Connection, contract_id: str | None = None, check_name: str | None = None) -> list[Mute]:
    """Those that end soonest come first."""
    chosen = equal_to((mutes.c.contract_id, contract_id), (mutes.c.check_name, check_name))
    query = sa.select(mutes).where(mutes.c.until > now(), *chosen).order_by(mutes.c.until, mutes.c.check_name)
    return [Mute(**row) for row in as_dicts(connection.execute(query))]


def keep(connection: Connection, mute: Mute) -> None:
    """In place of the check's earlier mute."""
    upsert(connection, mutes, asdict(mute))


def drop(connection: Connection, mute: Mute) -> None:
    own = equal_to((mutes.c.contract_id, mute.contract_id), (mutes.c.check_name, mute.check_name))
    connection.execute(mutes.delete().where(*own))


def checks_that_run(connection: Connection, contract_id: str | None) -> dict[str, set[str]]:
    """By contract, the checks of the runs that make up its present state."""
    current = [runs.c.standing == sa.true(), *equal_to((runs.c.contract_id, contract_id))]
    query = sa.select(runs.c.contract_id, results.c.check_name).join_from(runs, results).where(*current).distinct()
    found: dict[str, set[str]] = {}
    for id, check_name in connection.execute(query):
        found.setdefault(id, set()).add(check_name)
    return found
