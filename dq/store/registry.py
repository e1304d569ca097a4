"""The versions of contracts that were saved through dq, and the texts that each version ran with."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from dq.core.run import now
from dq.store.database import reading, writing
from dq.store.statements import add_audit_entry, upsert
from dq.store.tables import checksums, versions


@dataclass(frozen=True)
class SavedVersion:
    contract_id: str
    version: int
    checksum: str | None
    created_at: datetime | None
    is_breaking: bool | None
    diff_summary: str | None
    saved_by: str | None
    yaml: str | None


def register(
    contract_id: str,
    version: int,
    *,
    yaml: str,
    checksum: str,
    is_breaking: bool,
    diff_summary: str | None,
    saved_by: str,
) -> None:
    """Notes a version whose file was just written, in the audit trail too. Races are settled by the file."""
    saved = SavedVersion(contract_id, version, checksum, now(), is_breaking, diff_summary, saved_by, yaml)
    with writing() as connection:
        upsert(connection, versions, vars(saved))
        add_audit_entry(connection, saved_by, "saved", f"{contract_id}@v{version}", {"checksum": checksum})


def saved_versions(contract_id: str) -> list[SavedVersion]:
    """Lowest first."""
    query = sa.select(versions).where(versions.c.contract_id == contract_id).order_by(versions.c.version)
    with reading() as connection:
        return [SavedVersion(**row) for row in connection.execute(query).mappings()]


def texts_run(contract_id: str) -> dict[int, dict[str, datetime]]:
    """For each version that ran, when it first did so with each checksum. Pruning leaves them."""
    query = sa.select(checksums).where(checksums.c.contract_id == contract_id).order_by(checksums.c.first_run_at)
    found: dict[int, dict[str, datetime]] = {}
    with reading() as connection:
        for row in connection.execute(query):
            found.setdefault(row.version, {})[row.checksum] = row.first_run_at
    return found
