"""Someone else's connection, made to behave as the psycopg2 one that a session expects."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import psycopg2.extensions


class BorrowedConnection:
    """Airflow's hook may use psycopg 3, and may ask for rows as dicts."""

    autocommit = True

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        # Whatever set the connection up may have opened a transaction.
        connection.commit()
        connection.autocommit = True

    @staticmethod
    def can_wrap(connection: object) -> bool:
        return any(kind.__module__.partition(".")[0] in ("psycopg", "psycopg2") for kind in type(connection).__mro__)

    def cursor(self) -> Any:
        if isinstance(self._connection, psycopg2.extensions.connection):
            return self._connection.cursor(cursor_factory=psycopg2.extensions.cursor)
        # Like psycopg2's, this cursor puts the parameters into the text, so one call can have several statements.
        return import_module("psycopg").ClientCursor(
            self._connection, row_factory=import_module("psycopg.rows").tuple_row
        )

    @property
    def server_version(self) -> int:
        return int(self.info.server_version)

    def get_backend_pid(self) -> int:
        return int(self.info.backend_pid)

    def get_parameter_status(self, name: str) -> Any:
        return self.info.parameter_status(name)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)
