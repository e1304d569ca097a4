"""Dropping a table, and its ledger with it."""

from __future__ import annotations

from dq.backends.lookup import backend_of, find_table, located
from dq.core.table import Table
from dq.writes.ledger.table import ledger_name


def drop_table(table: Table) -> Table:
    """Drop the table if it is there, and return it with the place where it was."""
    with backend_of(table).writing() as session:
        if not (found := find_table(session, table)):
            return table
        session.writer.drop(found.name)
        session.writer.drop(ledger_name(session.writer, found.name))
        return located(table, session, found.name)
