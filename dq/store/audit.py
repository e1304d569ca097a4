"""Who changed what, and when. Entries are never pruned."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from dq.store.database import reading, writing
from dq.store.paging import Page
from dq.store.statements import add_audit_entry
from dq.store.tables import audit


@dataclass(frozen=True)
class AuditEntry:
    id: int
    at: datetime
    actor: str
    action: str
    subject: str
    details: dict[str, Any]


def note(actor: str, action: str, subject: str, **details: Any) -> None:
    """An entry for a change that was made outside the store."""
    with writing() as connection:
        add_audit_entry(connection, actor, action, subject, details)


def audit_trail(*, limit: int = 100, offset: int = 0) -> Page[AuditEntry]:
    """Newest first."""
    with reading() as connection:
        total = connection.execute(sa.select(sa.func.count()).select_from(audit)).scalar_one()
        page = sa.select(audit).order_by(audit.c.id.desc()).limit(limit).offset(min(offset, total))
        return Page([AuditEntry(*row) for row in connection.execute(page)], total)
