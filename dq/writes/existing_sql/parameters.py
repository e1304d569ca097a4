"""A driver's placeholders, hidden from the SQL parser and put back afterwards."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import TokenError

from dq.sql.build import Sql

_PERCENT = re.compile(r"%%|%(?:\(([^)]*)\))?s")
_MARK = re.compile(r"dq_parameter_(\d+)_")


@dataclass(frozen=True)
class SqlCall:
    """What is sent to a driver at once: one statement or several, with parameters in the driver's own style."""

    sql: str
    parameters: Any = None


class MarkedSql:
    """A call's text in which each `%s`, `%(name)s` or `?` is a name, and so parses as a column."""

    def __init__(self, call: SqlCall, dialect: str, paramstyle: str) -> None:
        self._parameters = call.parameters
        self._placeholders: list[tuple[str, str | None]] = []
        self._escapes_percent = bool(call.parameters) and paramstyle == "format"
        self.text = call.sql
        if self._escapes_percent:
            self.text = _PERCENT.sub(
                lambda found: "%" if found[0] == "%%" else self._mark(found[0], found[1]), call.sql
            )
        elif call.parameters:
            with suppress(TokenError):
                self.text = self._with_question_marks_marked(call.sql, dialect)

    def as_call(self, text: str) -> SqlCall:
        """`text` is `self.text`, or an edit of it that has kept every mark."""
        text = text.replace("%", "%%") if self._escapes_percent else text
        return SqlCall(_MARK.sub(lambda mark: self._placeholders[int(mark[1])][0], text), self._parameters)

    @staticmethod
    def is_parameter(node: Sql) -> bool:
        return isinstance(node, exp.Placeholder) or (isinstance(node, exp.Column) and bool(_MARK.fullmatch(node.name)))

    def value_of(self, node: Sql) -> Any:
        """The value of a parameter, or None if it cannot be told."""
        key: str | int = node.name
        if mark := _MARK.fullmatch(node.name):
            key = self._placeholders[int(mark[1])][1] or int(mark[1])
        elif node.name.isdecimal():
            key = int(node.name) - 1
        if isinstance(self._parameters, Mapping):
            return self._parameters.get(key)
        is_listed = isinstance(self._parameters, Sequence) and isinstance(key, int) and key < len(self._parameters)
        return self._parameters[key] if is_listed else None

    def _mark(self, written: str, name: str | None) -> str:
        self._placeholders.append((written, name))
        return f"dq_parameter_{len(self._placeholders) - 1}_"

    def _with_question_marks_marked(self, sql: str, dialect: str) -> str:
        pieces, position = [], 0
        for token in sqlglot.tokenize(sql, dialect):
            if token.token_type == TokenType.PLACEHOLDER and sql[token.start] == "?":
                pieces += [sql[position : token.start], self._mark("?", None)]
                position = token.start + 1
        return "".join(pieces) + sql[position:]
