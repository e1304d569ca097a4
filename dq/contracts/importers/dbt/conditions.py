"""SQL conditions for a contract. Each is parsed and checked for safety again when the rule is built."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sqlglot import exp

from dq.rules.params import as_typed, to_number
from dq.sql import build, guard
from dq.sql.build import Sql


def column(name: str) -> Sql:
    """Unquoted where it can be, as dbt leaves it, since engines differ in their quotes."""
    return exp.column(name)


def written(text: object) -> Sql:
    """The user's SQL, word for word: its dialect is unknown, so printing it from a tree could change its meaning."""
    guard.as_condition(guard.parse_any(str(text)))
    return exp.Paren(this=exp.Var(this=str(text).strip()))


def number(value: object) -> Sql:
    return build.number(to_number(value))


def values(listed: Iterable[Any], quoted: bool) -> list[Sql]:
    return [build.text(as_typed(value)) if quoted else number(value) for value in listed]


def all_of(texts: Iterable[object]) -> str | None:
    given = [str(text).strip() for text in texts if text and str(text).replace(" ", "") != "1=1"]
    return build.all_of(map(written, given)).sql() if len(given) > 1 else next(iter(given), None)
