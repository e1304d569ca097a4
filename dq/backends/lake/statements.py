"""Which tables a statement reads, and which one it changes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError

from dq.core.errors import UsageError
from dq.core.names import TableName
from dq.files.duckdb_sql import identifier
from dq.sql.build import Sql

Action = Literal[
    "read", "begin", "commit", "rollback", "create schema", "create", "drop", "add rows", "add columns", "edit", "alter"
]  # fmt: skip

_TRANSACTIONS: dict[type[Sql], Action] = {exp.Transaction: "begin", exp.Commit: "commit", exp.Rollback: "rollback"}
_READING = (exp.Query, exp.Values, exp.Pivot, exp.Describe, exp.Summarize, exp.Set, exp.Copy)
_DEPTH = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}


@dataclass(frozen=True)
class Statement:
    sql: str
    action: Action
    tree: Sql = field(default_factory=exp.Null)
    target: exp.Table | None = None

    @classmethod
    def parse(cls, sql: str) -> Statement:
        try:
            [tree] = filter(None, sqlglot.parse(sql, "duckdb"))
        except (SqlglotError, ValueError):
            raise UsageError(
                "dq cannot tell which of the lake's tables this SQL uses. Check that it is one statement in DuckDB's "
                "SQL, or write it more plainly."
            ) from None
        action = _action(tree, sql)
        if action in ("read", *_TRANSACTIONS.values()):
            return cls(sql, action, tree)
        # Which argument has the tables of a DROP depends on sqlglot's version.
        tables = list(tree.find_all(exp.Table)) if isinstance(tree, exp.Drop | exp.TruncateTable) else [tree.this]
        if len(tables) > 1:
            raise UsageError("On a lake, a statement changes one table. Write one statement for each.")
        return cls(sql, action, tree, tables[0].find(exp.Table))

    @property
    def table(self) -> TableName:
        assert self.target is not None
        return _name_of(self.target)

    def on(self, other: str) -> str:
        """The statement with another table as its target. Nothing else in its text changes."""
        assert self.target is not None
        parts = self.target.parts
        needs_alias = isinstance(self.tree, exp.Update | exp.Delete | exp.Merge) and not self.target.alias
        alias = f" AS {identifier(self.target.name)}" if needs_alias else ""
        return f"{self.sql[: parts[0].meta['start']]}{other}{alias}{self.sql[parts[-1].meta['end'] + 1 :]}"

    def rows_to_edit(self, table: str, *, has_parameters: bool) -> str | None:
        """For a plain UPDATE or DELETE: what follows FROM in a query for its rows. None if any row may change."""
        tree = self.tree
        is_plain = not any(tree.args.get(part) for part in ("with_", "from_", "using", "returning"))
        # Some of an UPDATE's parameters may be outside of its condition.
        is_usable = isinstance(tree, exp.Delete) or (isinstance(tree, exp.Update) and not has_parameters)
        if not (is_plain and is_usable and self.target):
            return None
        depth = 0
        for token in sqlglot.tokenize(self.sql, "duckdb"):
            depth += _DEPTH.get(token.token_type, 0)
            if token.token_type == TokenType.WHERE and not depth:
                condition = self.sql[token.start :].rstrip("; \n")
                return f"{table} AS {identifier(self.target.alias_or_name)} {condition}"
        return None

    @property
    def steady_columns(self) -> list[str]:
        """The names in its condition, less those of the columns that it sets."""
        changed = {each.this.name.casefold() for each in self.tree.expressions}
        names = (column.name for column in self.tree.args["where"].find_all(exp.Column))
        return [name for name in names if name.casefold() not in changed]


def tables_in(tree: Sql) -> Sequence[TableName]:
    return list(dict.fromkeys(_name_of(table) for table in tree.find_all(exp.Table) if table.name))


def _name_of(table: exp.Table) -> TableName:
    return TableName(table.name, table.db or None, table.catalog or None)


def _action(tree: Sql, sql: str) -> Action:
    kind = str(tree.args.get("kind") or "").upper()
    if type(tree) in _TRANSACTIONS:
        return _TRANSACTIONS[type(tree)]
    if isinstance(tree, exp.Copy) and tree.args.get("kind"):
        return "add rows"
    if isinstance(tree, exp.Insert):
        return "add rows"
    if isinstance(tree, exp.Update | exp.Delete | exp.Merge | exp.TruncateTable):
        return "edit"
    if isinstance(tree, exp.Alter) and kind == "TABLE" and not tree.find(exp.AlterRename):
        return "add columns" if all(isinstance(each, exp.ColumnDef) for each in tree.actions) else "alter"
    if isinstance(tree, exp.Drop) and kind == "TABLE":
        return "drop"
    if isinstance(tree, exp.Create) and tree.find(exp.TemporaryProperty):
        return "read"
    if isinstance(tree, exp.Create) and kind in ("TABLE", "SCHEMA"):
        return "create" if kind == "TABLE" else "create schema"
    moves_schema = isinstance(tree, exp.Set) and re.search(r"(?i)\b(schema|search_path)\b", sql)
    if isinstance(tree, _READING) and not moves_schema:
        return "read"
    raise UsageError(
        f"`{' '.join(sql.split()[:2])}` cannot be run on a lake, which has only schemas and tables. Use queries, "
        "INSERT, UPDATE, DELETE, MERGE, TRUNCATE, CREATE SCHEMA, CREATE or DROP TABLE, and changes of columns."
    )
