"""Transactions on the store, which is migrated first if it is not up to date."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy.engine import URL, Connection

from dq.store import tables
from dq.store.engines import connected, store_url
from dq.store.statements import revision_of


def reading(dsn: str | None = None) -> AbstractContextManager[Connection]:
    """A transaction that only reads. Raises StoreError if the store is down or refused."""
    return _current(store_url(dsn), write=False)


def writing(dsn: str | None = None) -> AbstractContextManager[Connection]:
    """A transaction that commits at the end. On SQLite it is the only writer; on PostgreSQL, see `lock`."""
    return _current(store_url(dsn), write=True)


@contextmanager
def _current(url: URL, *, write: bool) -> Iterator[Connection]:
    # Asked each time, because a newer release may migrate the store under a long-lived server.
    with connected(url, write=write) as connection:
        if revision_of(connection) == tables.REVISION:
            yield connection
            return
    # Alembic takes longer to import than a small check takes to run.
    from dq.store.migrate import migrate

    migrate(url)
    with connected(url, write=write) as connection:
        yield connection
