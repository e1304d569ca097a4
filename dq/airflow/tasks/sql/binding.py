"""Cutting a task's SQL into statements, and giving each its values as bound parameters."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import groupby, pairwise
from typing import Any

from sqlglot import Dialect, Token, TokenType
from sqlglot.errors import TokenError

from dq.airflow.templates.sql import MARK
from dq.backends.base.session import Session
from dq.core.errors import UsageError

_OPENS_TRANSACTION = (";", "TRANSACTION", "TRAN", "WORK", "ISOLATION", "READ")
# An empty list is not valid SQL, and (NULL) would make NOT IN lose every row.
_NO_ROWS = "SELECT NULL WHERE 1 = 0"


def split(session: Session, text: str) -> list[list[Token]]:
    tokenizer = Dialect.get_or_raise(session.dialect.name).tokenizer_class
    # sqlglot would otherwise take all that follows CALL or EXPLAIN for one string, parameters included.
    thorough = type("Tokenizer", (tokenizer,), {"COMMANDS": set()})
    try:
        tokens = thorough(dialect=session.dialect.name).tokenize(text)
    except TokenError as error:
        raise UsageError(f"The SQL has a quote or a comment that is never closed. {error}") from None
    words = [text[token.start : token.end + 1].upper() for token in tokens]
    # The semicolons inside BEGIN … END are the block's own, and only the server can tell which those are.
    if "END" in words and any(word == "BEGIN" and after not in _OPENS_TRANSACTION for word, after in pairwise(words)):
        return [tokens]
    runs = groupby(tokens, key=lambda token: token.token_type == TokenType.SEMICOLON)
    if statements := [list(run) for is_end, run in runs if not is_end]:
        return statements
    raise UsageError("There is no SQL to run. Return a statement, or a statement and a dict of its parameters.")


def bound(
    session: Session, text: str, tokens: list[Token], marked: list[Any], named: Mapping[str, Any], shown: list[str]
) -> tuple[str, Any]:
    """One statement, with the driver's placeholder for each `{{ value }}` and `:value` outside quotes and comments."""
    loader = session.loader
    pieces = []
    position = tokens[0].start
    values: list[Any] = []
    for index, token in enumerate(tokens):
        if MARK.search(token.text):
            raise UsageError(
                "An argument stands inside quotes in the SQL, but it is a bound parameter and needs none. "
                "Write {{ name }} for '{{ name }}', and join text to it with ||."
            )
        after = tokens[index + 1] if index + 1 < len(tokens) else token
        if token.token_type != TokenType.COLON or after.start != token.end + 1:
            continue
        written = text[token.start : after.end + 1]
        if mark := MARK.fullmatch(written):
            value = marked[int(mark[1])]
        elif written[1:] in named and not re.match(r"[\w'\"\]]", text[token.start - 1 : token.start]):
            value = named[written[1:]]
        else:
            continue
        is_list = isinstance(value, list | tuple | set) and tokens[index - 1].token_type == TokenType.IN
        items = list(value) if is_list else [value]
        marks = ", ".join(loader.placeholder(len(values) + number) for number in range(len(items)))
        start = token.start
        marks = f"({marks or _NO_ROWS})" if is_list else marks
        if not items:
            negated = tokens[index - 2].token_type == TokenType.NOT
            if replacement := session.dialect.in_empty_list(negated=negated):
                start = tokens[index - 1 - negated].start
                marks = replacement
        pieces += [loader.escaped(text[position:start]), marks]
        values += items
        position = after.end + 1
    end = tokens[-1].end + 1
    shown.append(MARK.sub(r":p\1", text[tokens[0].start : end]))
    sql = "".join(pieces) + loader.escaped(text[position:end])
    if values:
        return sql, loader.parameters(values)
    return sql.replace(loader.escaped("%"), "%"), None
