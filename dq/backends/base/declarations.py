"""What a catalog says of a table beyond its columns' types. A warehouse need not enforce any of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from dq.core.names import TableName
from dq.sql import build
from dq.sql.build import Sql

PRIMARY_KEY, UNIQUE, FOREIGN_KEY = "PRIMARY KEY", "UNIQUE", "FOREIGN KEY"

_STANDARD_KEYS = """
    SELECT c.CONSTRAINT_NAME, c.CONSTRAINT_TYPE, own.COLUMN_NAME,
        parent.TABLE_SCHEMA, parent.TABLE_NAME, parent.COLUMN_NAME
    FROM INFORMATION_SCHEMA.TABLE_CONSTRAINTS c
    JOIN INFORMATION_SCHEMA.KEY_COLUMN_USAGE own ON own.CONSTRAINT_NAME = c.CONSTRAINT_NAME
        AND own.TABLE_SCHEMA = c.TABLE_SCHEMA AND own.TABLE_NAME = c.TABLE_NAME
    LEFT JOIN INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS link ON link.CONSTRAINT_NAME = c.CONSTRAINT_NAME
        AND link.CONSTRAINT_SCHEMA = c.CONSTRAINT_SCHEMA
    LEFT JOIN INFORMATION_SCHEMA.KEY_COLUMN_USAGE parent ON parent.CONSTRAINT_NAME = link.UNIQUE_CONSTRAINT_NAME
        AND parent.CONSTRAINT_SCHEMA = link.UNIQUE_CONSTRAINT_SCHEMA AND parent.ORDINAL_POSITION = own.ORDINAL_POSITION
    WHERE c.TABLE_SCHEMA = :schema AND c.TABLE_NAME = :name ORDER BY c.CONSTRAINT_NAME, own.ORDINAL_POSITION"""


@dataclass(frozen=True)
class DeclaredKey:
    kind: str
    """`PRIMARY_KEY`, `UNIQUE` or `FOREIGN_KEY`."""
    columns: tuple[str, ...]
    parent: TableName | None = None
    """The table that a foreign key refers to."""
    parent_columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Declarations:
    keys: Sequence[DeclaredKey] = ()
    not_null: frozenset[str] = frozenset()
    comment: str | None = None
    column_comments: Mapping[str, str | None] = field(default_factory=dict)

    @classmethod
    def of(cls, keys: Iterable[DeclaredKey], comment: str | None, columns: Sequence[Sequence[Any]]) -> Declarations:
        """Each of `columns` is a name, whether the column is NOT NULL, and its comment."""
        not_null = frozenset(name for name, is_required, _ in columns if is_required)
        return cls(list(dict.fromkeys(keys)), not_null, comment, {name: text for name, _, text in columns})


def keys_from(rows: Iterable[Sequence[Any]], catalog: str | None = None) -> list[DeclaredKey]:
    """From a row for each column of each key, in the key's order.

    A row has the constraint's name and kind, the column, and the schema, table and column that it refers to.
    """
    by_constraint: dict[tuple[str, str], list[Sequence[Any]]] = {}
    for name, kind, *part in rows:
        by_constraint.setdefault((name, kind), []).append(part)
    keys = []
    for (_, kind), parts in by_constraint.items():
        columns, schemas, tables, parent_columns = zip(*parts, strict=True)
        if kind != FOREIGN_KEY:
            keys.append(DeclaredKey(kind, columns))
        elif all(parent_columns):  # The catalog hides a table that the role may not see.
            keys.append(DeclaredKey(kind, columns, TableName(tables[0], schemas[0], catalog), parent_columns))
    return keys


def standard_keys_query(table: TableName) -> Sql:
    """The rows for `keys_from`, where INFORMATION_SCHEMA is as the standard has it."""
    query = exp.replace_placeholders(
        exp.maybe_parse(_STANDARD_KEYS), schema=build.text(table.schema or ""), name=build.text(table.name)
    )
    for view in list(query.find_all(exp.Table)) if table.catalog else ():
        view.set("catalog", build.identifier(str(table.catalog)))
    return query
