"""Which contracts have run on a table. A task may write it under a contract whose dataset has another name."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

import sqlalchemy as sa

from dq.core.names import TableName
from dq.store.database import reading
from dq.store.engines import store_url
from dq.store.identity import differ_only_in_dates
from dq.store.tables import runs


def contracts_run_on(table: TableName, contract_ids: Collection[str]) -> set[str]:
    """Those of these contracts that have run on a table of this name, in any schema."""
    url = store_url()
    if url.drivername == "sqlite" and not Path(str(url.database)).exists():
        return set()  # Reading would create it.
    of_these = runs.c.contract_id.in_(list(contract_ids))
    newest = sa.select(sa.func.max(runs.c.number)).where(of_these).group_by(runs.c.contract_id, runs.c.target)
    with reading() as connection:
        found = connection.execute(sa.select(runs.c.contract_id, runs.c.details).where(runs.c.number.in_(newest))).all()
    names = ((id, details["table"]["name"]) for id, details in found if details.get("table"))
    return {id for id, name in names if differ_only_in_dates(name, table.name)}
