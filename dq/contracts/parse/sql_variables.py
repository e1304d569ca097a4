"""Putting a variable's value into SQL as one number, one name or part of one text, and never as more."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from sqlglot import exp

from dq.sql import guard
from dq.sql.errors import UnreadableSql, UnsafeSql

VARIABLE = re.compile(r"\{\{\s*vars\.(\w+)\s*\}\}")

_PIECE = re.compile(r"""(?P<text>'(?:[^']|'')*')|(?P<name>"[^"]*"|`[^`]*`)|--[^\n]*|/\*.*?\*/|[^'"`/-]+|.""", re.S)
# Engines disagree on where quotes and comments end around these.
_UNCLEAR_QUOTE = re.compile(r"""\\['"`]|(?<![\w}])(?:'''|\"\"\")""")
_UNCLEAR_OUTSIDE_QUOTES = re.compile(r"""\$(?!\{)|#|//|['"`]|/\*""")
# No way to escape these works on every engine, and a brace would start a template.
_SPECIAL = re.compile(r"(['\\{}\x00-\x1f])")
_QUOTED_NAME = re.compile(r"[\w .-]*")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NAME = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")


class Variable(NamedTuple):
    name: str
    default: str | None
    value: str


def filled_sql(sql: str, variables: Mapping[str, Variable]) -> str:
    """Raises ValueError if a value cannot stand where its variable does."""
    pieces = list(_PIECE.finditer(sql))
    outside = (piece[0] for piece in pieces if not piece.lastgroup and not piece[0].startswith("--"))
    if _UNCLEAR_QUOTE.search(sql) or any(map(_UNCLEAR_OUTSIDE_QUOTES.search, outside)):
        return _unquoted(sql, variables)
    fill = {"text": _in_text, "name": _in_quoted_name, None: _unquoted}
    return "".join(fill[piece.lastgroup](piece[0], variables) for piece in pieces)


def text_literal(value: str) -> str:
    """SQL for this text that means the same on every engine."""
    return f"CONCAT('{_escaped(value)}')" if _SPECIAL.search(value) else f"'{value}'"


def _escaped(value: str) -> str:
    return _SPECIAL.sub(lambda found: f"', CHR({ord(found[0])}), '", value)


def _in_text(literal: str, variables: Mapping[str, Variable]) -> str:
    filled = VARIABLE.sub(lambda use: _escaped(variables[use[1]].value), literal)
    is_split = any(_SPECIAL.search(variables[name].value) for name in VARIABLE.findall(literal))
    return f" CONCAT({filled})" if is_split else filled


def _in_quoted_name(name: str, variables: Mapping[str, Variable]) -> str:
    for used in VARIABLE.findall(name):
        if not _QUOTED_NAME.fullmatch(variables[used].value):
            raise ValueError(
                f"vars.{used} is in a quoted name, so it takes only letters, digits, spaces, _, - and dots."
            )
    return VARIABLE.sub(lambda use: variables[use[1]].value, name)


def _unquoted(sql: str, variables: Mapping[str, Variable]) -> str:
    def written(use: re.Match[str]) -> str:
        name, default, value = variables[use[1]]
        if re.search(r"\w", sql[use.start() - 1 : use.start()] + sql[use.end() : use.end() + 1]):
            if not re.fullmatch(r"\w*", value):
                raise ValueError(f"vars.{name} is part of a name in SQL, so it takes only letters, digits and _.")
            return value
        kind, wanted = _kind(value), _kind(default or "")
        if kind is None or wanted not in (None, kind):
            raise ValueError(
                f"vars.{name} is outside quotes in SQL, so its value must be {wanted or 'a number or a name'}. "
                f"For text, write '{{{{ vars.{name} }}}}', in SQL with no backslash before a quote."
            )
        # After a minus, a second one would start a comment.
        return f"({value})" if value.startswith("-") else value

    return VARIABLE.sub(written, sql)


def _kind(value: str) -> str | None:
    if _NUMBER.fullmatch(value):
        return "a number"
    if value.lower() in ("true", "false"):
        return "true or false"
    with suppress(UnreadableSql, UnsafeSql):
        if _NAME.fullmatch(value) and isinstance(guard.parse(value, "postgres"), exp.Column):
            return "a name"
    return None
