"""Putting values into SQL that is still text, such as a condition's `{{ partition_key }}`, on any engine."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from datetime import date, time
from decimal import Decimal
from uuid import UUID

from dq.sql.errors import UnsafeSql

_QUOTED_OR_COMMENT = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/""", re.DOTALL)
# With a backslash before a quote, or with dollar quotes, engines differ on where a string ends.
_UNCLEAR_QUOTING = re.compile(r"\\'|\$\w*\$")
_HARMLESS = re.compile(r"(?!.*--)[\w.:+-]*")


def with_literals(
    sql: str, placeholder: re.Pattern[str], value_of: Callable[[re.Match[str]], object], *, only_in_quotes: bool = False
) -> str:
    """Each placeholder inside quotes becomes part of that text, and each other one a literal of its own."""
    enclosures = list(_QUOTED_OR_COMMENT.finditer(sql))

    def filled(match: re.Match[str]) -> str:
        opening = next((each[0][0] for each in enclosures if each.start() < match.start() < each.end()), None)
        if opening in ("-", "/") or (opening is None and only_in_quotes):
            return match[0]
        value = value_of(match)
        if (opening not in ("'", None) or _UNCLEAR_QUOTING.search(sql)) and not _HARMLESS.fullmatch(str(value)):
            raise UnsafeSql(f"{value!r} cannot be kept as text in this SQL. Use plain single quotes throughout it.")
        return _escaped(str(value)) if opening else _literal(value)

    return placeholder.sub(filled, sql)


def _literal(value: object) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | float | Decimal) and math.isfinite(value):
        # After a minus sign, a bare negative number would start a comment.
        return f"({value})" if str(value).startswith("-") else str(value)
    if isinstance(value, str | date | time | UUID):
        return f"'{_escaped(str(value))}'"
    if isinstance(value, list | tuple) and value:
        return f"({', '.join(map(_literal, value))})"
    raise UnsafeSql(f"This {type(value).__name__} has no SQL literal. Give text, a number, a date or a list of them.")


def _escaped(text: str) -> str:
    if "\\" in text or "{{" in text:
        raise UnsafeSql(f"{text!r} cannot be put into SQL, where a backslash or {{{{ may not stay as it is.")
    return text.replace("'", "''")
