"""Importing airflow-dq's history on request, which `dq store import` does."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext

from dq.core.errors import StoreError
from dq.store.airflow_dq import RESULTS_TABLE, HistoryImport, Imported, has_history
from dq.store.database import writing
from dq.store.engines import connected, describe, store_url


def import_history(source_dsn: str | None, *, actor: str, say: Callable[[str], None] = lambda step: None) -> Imported:
    """Imports what is new since the last import, from the store's own database or from another."""
    url = store_url(source_dsn)
    if url.drivername == "sqlite":
        raise StoreError(
            f"airflow-dq kept its history in PostgreSQL, and {describe(url)} is SQLite. "
            "Name its database with --from postgresql://user@host/database."
        )
    with connected(url, write=False) if source_dsn else nullcontext() as other, writing() as store:
        if not has_history(other or store):
            raise StoreError(
                f"{describe(url)} has no table dq.{RESULTS_TABLE}. Name airflow-dq's database with --from."
            )
        return HistoryImport(other or store, store, say).run(actor)
