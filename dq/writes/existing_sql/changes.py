"""Which tables a script changes, as far as its text shows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sqlglot import exp

from dq.backends.base.session import Session
from dq.core.names import TableName
from dq.sql.build import Sql
from dq.writes.existing_sql.definitions import may_write, mentions, reached_definitions, references_in
from dq.writes.existing_sql.script import Script, Statement

Kind = Literal["writes", "empties", "creates", "alters", "drops"]

_WRITES_NO_ROWS = {
    *("ANALYZE", "VACUUM", "CHECKPOINT", "REINDEX", "CLUSTER", "LOCK", "GRANT", "REVOKE", "COMMENT", "SHOW"),
    *("SET", "RESET", "USE", "BEGIN", "START", "COMMIT", "END", "ROLLBACK", "SAVEPOINT", "RELEASE"),
}
_CHANGES_SCHEMA = re.compile(
    r"""USE\b|(SET|RESET)\s+(SESSION\s+|LOCAL\s+)?"?(search_path|schema|catalog|role|all)\b"""
    r"|SELECT\s+(pg_catalog\.)?set_config\s*\(\s*'search_path'",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Change:
    table: TableName
    kind: Kind


def changes_of(script: Script) -> list[Change]:
    """In the script's order, and without those of the temporary tables that it creates."""
    temporary: list[TableName] = []
    found = []
    for statement in script.statements:
        for table, kind in _changes(statement.tree) if statement.tree else ():
            if not (name := script.name_of(table)) or name in temporary:
                continue
            if _is_temporary(table):
                temporary.append(name)
            else:
                found.append(Change(name, kind))
    return found


def lasting_tables(script: Script) -> list[TableName]:
    """The tables that it changes and does not drop in the end."""
    tables: list[TableName] = []
    for change in changes_of(script):
        tables = [table for table in tables if str(table).casefold() != str(change.table).casefold()]
        tables += [change.table] if change.kind != "drops" else []
    return tables


def unclear_statements(script: Script) -> list[Statement]:
    """Those that may write tables which `changes_of` cannot see, such as a call of a procedure."""
    return [
        statement
        for statement in script.statements
        if statement.verb not in _WRITES_NO_ROWS
        and (statement.tree is None or (isinstance(statement.tree, exp.Query) and statement.tree.find(exp.Anonymous)))
    ]


def may_break(script: Script, session: Session, table: TableName) -> bool:
    """Whether it may leave rows in the table that need a check. Creating, emptying or dropping the table does not."""
    kinds = [change.kind for change in changes_of(script) if change.table.could_be(table)]
    if "drops" in kinds:
        kinds = kinds[len(kinds) - kinds[::-1].index("drops") :]
    if not script.is_readable or "writes" in kinds or ("alters" in kinds and "creates" not in kinds):
        return True
    for statement in unclear_statements(script):
        texts = reached_definitions(session, references_in(statement.text))
        is_named = texts is None or any(mentions(text, table) for text in (statement.text, *texts))
        if is_named and (statement.tree is None or any(map(may_write, texts or ()))):
            return True
    return False


def changes_schema(script: Script, *, after_a_write: bool = False) -> bool:
    """Whether it changes where a name without a schema is looked for."""
    has_written = False
    for statement in script.statements:
        if _CHANGES_SCHEMA.match(statement.text):
            if has_written or not after_a_write:
                return True
        elif statement.verb not in _WRITES_NO_ROWS:
            has_written = True
    return False


def may_change_catalog(script: Script) -> bool:
    """On some engines USE names a schema, and on others a catalog."""
    words = (statement.words[:2] for statement in script.statements if statement.verb in ("USE", "SET"))
    return any("CATALOG" in first or (first[0] == "USE" and "SCHEMA" not in first) for first in words)


def table_of(node: Sql) -> exp.Table | None:
    """The table that an INSERT, an UPDATE, a CREATE or the like is on."""
    table = node.this.this if isinstance(node.this, exp.Schema) else node.this
    return table if isinstance(table, exp.Table) else None


def _changes(tree: Sql) -> Iterator[tuple[exp.Table, Kind]]:
    if isinstance(tree, exp.Create | exp.Drop | exp.Alter) and tree.args.get("kind") not in ("TABLE", "VIEW"):
        return
    if isinstance(tree, exp.Drop | exp.TruncateTable):
        yield from ((table, "drops" if isinstance(tree, exp.Drop) else "empties") for table in tree.find_all(exp.Table))
    elif isinstance(tree, exp.Alter) and (table := table_of(tree)):
        rename = tree.find(exp.AlterRename)
        yield table, "drops" if rename else "alters"
        if rename and isinstance(rename.this, exp.Table):
            renamed = table.copy()
            renamed.set("this", rename.this.this.copy())
            yield rename.this if rename.this.db else renamed, "writes"
    elif isinstance(tree, exp.Create) and (table := table_of(tree)):
        yield table, "writes" if tree.expression or tree.args.get("clone") else "creates"
    for node in tree.find_all(exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into, exp.Copy):
        is_export = isinstance(node, exp.Copy) and not node.args.get("kind")
        if not is_export and (table := table_of(node)):
            empties = isinstance(node, exp.Delete) and not (node.args.get("where") or node.args.get("using"))
            yield table, "empties" if empties else "writes"


def _is_temporary(table: exp.Table) -> bool:
    made_by = table.find_ancestor(exp.Create, exp.Into)
    is_made = made_by is not None and table_of(made_by) is table
    return bool(made_by and is_made and (made_by.args.get("temporary") or made_by.find(exp.TemporaryProperty)))
