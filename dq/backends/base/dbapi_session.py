"""A session on a DB-API connection, whether that comes from a pool or straight from a driver."""

from __future__ import annotations

from contextlib import closing
from typing import Any

from dq.backends.base.backend import Backend
from dq.backends.base.session import Rows, Session


class DbApiSession(Session):
    def __init__(self, backend: Backend, connection: Any, *, writes: bool) -> None:
        super().__init__(backend, writes=writes)
        self.connection = connection
        self.cursor: Any = None
        """The cursor of the running statement, for drivers that cancel through it."""

    def begin(self) -> None:
        """Set the connection up as `Backend.reading` or `Backend.writing` promises."""

    def end(self) -> None:
        """Reset the connection for the pool's next user. If this raises, the connection is closed instead."""

    def cancel(self) -> None:
        self.cursor.cancel()

    def _run(self, sql: str, parameters: Any, max_rows: int | None) -> Rows:
        with closing(self.connection.cursor()) as self.cursor:
            self.cursor.execute(*((sql,) if parameters is None else (sql, parameters)))
            if not self.cursor.description:
                return Rows(affected=self.cursor.rowcount)
            rows = self.cursor.fetchall() if max_rows is None else self.cursor.fetchmany(max_rows)
            return Rows([column[0] for column in self.cursor.description], list(map(tuple, rows)), self.cursor.rowcount)
