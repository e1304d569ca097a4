"""Finding tables by a pattern such as `sales.*`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from dq.backends.base.session import Session
from dq.core.errors import UsageError, suggest
from dq.core.names import TableName

EVERY_TABLE = "*.*"

_MADE_BY_DQ = re.compile(r"^_(tmp|dq)_|__quarantine|__refused_|__good_", re.IGNORECASE)


def is_pattern(text: str) -> bool:
    return "*" in text or "?" in text


def matches(pattern: str, table: TableName) -> bool:
    """In every part that both state, without regard to case. Only `*` and `?` are special."""
    pairs = zip(reversed(table.parts), reversed(TableName.parse(pattern).parts), strict=False)
    return all(fnmatchcase(name.casefold(), glob.casefold().replace("[", "[[]")) for name, glob in pairs)


def tables_matching(session: Session, pattern: str) -> list[TableName]:
    """Tables and views, without dq's own. They name their database only if the pattern does."""
    if not pattern.strip() or not pattern.isprintable():
        raise UsageError("A pattern cannot be empty or contain control characters. Write it like 'sales.*'.")
    wanted = TableName.parse(pattern)
    if wanted.catalog and (is_pattern(wanted.catalog) or not session.backend.reaches(wanted.catalog)):
        raise UsageError(f"{session.backend.description} cannot list the database {wanted.catalog}. Connect to it.")
    schema = None if is_pattern(wanted.schema or "*") else wanted.schema
    listed = [
        TableName(table.name, table.schema, table.catalog if wanted.catalog else None)
        for table in session.tables_of_schema(schema, wanted.catalog)
        if not _MADE_BY_DQ.search(table.name)
    ]
    if schema and not listed:
        others = suggest(schema, sorted({str(each.schema) for each in session.tables_of_schema(None, wanted.catalog)}))
        raise UsageError(f"{session.backend.description} has no table in a schema named {schema}. {others}")
    return sorted((table for table in listed if matches(pattern, table)), key=str)


def tables_meant(session: Session, dataset: str, tables: Sequence[TableName]) -> list[TableName]:
    """Which of these a contract's dataset is. A bare name that the connection does not find may be any of that name."""
    name = TableName.parse(dataset)
    alike = [table for table in tables if table.name.casefold() == name.name.casefold() and table.could_be(name)]
    if not alike or (name.schema and len(alike) == 1):
        return alike
    found = session.find_named(dataset)
    return [t for t in alike if not found or (t.name, t.schema) == (found.name.name, found.name.schema)]
