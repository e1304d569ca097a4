"""A driver that runs nothing: it notes each statement, and answers those that the test has an answer for."""

import re
from types import SimpleNamespace


class Recorder:
    """The connection and its cursor in one."""

    rowcount = -1
    closed = False
    info = SimpleNamespace(transaction_status=0)

    def __init__(self, monkeypatch, connect, answers=None):
        """`answers` has, for each pattern, the rows or a function from the statement to them. The first match wins."""
        self.answers, self.statements, self.logins = answers or {}, [], []
        monkeypatch.setattr(connect, self._connect)

    def _connect(self, *positional, **named):
        self.logins.append(dict(enumerate(positional)) | named)
        return self

    def execute(self, sql, parameters=None):
        self.statements.append(sql)
        rows = next((rows for pattern, rows in self.answers.items() if re.search(pattern, sql, re.DOTALL)), [])
        self._rows = rows(sql) if callable(rows) else rows
        self.description = [(f"c{number}",) for number in range(len(self._rows[0]))] if self._rows else None

    def matching(self, pattern):
        """With the random parts of names taken out."""
        found = (sql for sql in self.statements if re.search(pattern, sql))
        return [re.sub(r"(?i)(_dq_stage|dq_load|dq)[_-][0-9a-f_]{32,}", r"\1", sql) for sql in found]

    def cursor(self):
        return self

    def fetchall(self):
        return self._rows

    def fetchmany(self, size):
        return self._rows[:size]

    def autocommit(self, on):
        self.commits_each = on

    def close(self):
        pass
