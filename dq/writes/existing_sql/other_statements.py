"""Saying which statement keeps a script from being staged, and what to do about it."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from dq.core.names import TableName
from dq.writes.existing_sql.changes import table_of
from dq.writes.existing_sql.script import Script, Statement
from dq.writes.existing_sql.unstageable import Unstageable

_WRITES: dict[type, str] = {
    exp.Insert: "INSERT INTO",
    exp.Update: "UPDATE",
    exp.Delete: "DELETE FROM",
    exp.Merge: "MERGE INTO",
}
_USE_A_PLAIN_WRITE = "Only an INSERT, a MERGE or a CREATE TABLE AS can be staged."


def staged_statement(script: Script, tables: Sequence[TableName]) -> Statement:
    """The one that gives the rows, if possible to one of `tables`. Raises `Unstageable` unless it is the last."""
    if not (body := script.body):
        raise Unstageable("dq found no statement in it that it can read")
    own = [each for each in body if (name := _table(script, each)) and any(map(name.could_be, tables))] or body
    if not (writes := [statement for statement in own if _gives_rows(statement)]):
        last = next((each for each in reversed(own) if isinstance(each.tree, tuple(_WRITES))), own[-1])
        cause = "gives no new rows" if last.tree and last.verb != "COPY" else "does not show dq which rows it writes"
        raise Unstageable(f"its {label(script, last)} {cause}", _USE_A_PLAIN_WRITE)
    if (write := writes[-1]) is not body[-1]:
        other = label(script, body[body.index(write) + 1])
        raise Unstageable(
            f"its {label(script, write)} is followed by {other}",
            f"Move the {other} to a task of its own, after this one.",
        )
    return write


def not_a_preparation(script: Script, statement: Statement, write: Statement) -> Unstageable:
    """For a statement that comes before the write, and does more than make room for its rows."""
    other, tree = label(script, statement), statement.tree
    if statement.verb in ("SET", "USE"):
        fix = "Put that setting in the Connection, or write the tables' full names."
    elif tree and tree.find(exp.TemporaryProperty):
        fix = "Make the temporary table a WITH clause of the query."
    elif isinstance(tree, exp.Delete | exp.TruncateTable) and _table(script, statement) == _table(script, write):
        fix = "Only one DELETE or TRUNCATE, and then an INSERT without ON CONFLICT, can be staged."
    else:
        fix = f"Move the {other} to a task of its own, before this one."
    return Unstageable(f"{other} comes before its {label(script, write)}", fix)


def label(script: Script, statement: Statement) -> str:
    """Its keywords and its table. The rest of its text may hold a secret or a sensitive value."""
    tree, words = statement.tree, statement.verb
    if isinstance(tree, exp.Query):
        return "SELECT"
    if isinstance(tree, exp.Create | exp.Drop | exp.Alter):
        words = f"{words} {tree.args.get('kind') or ''}".strip()
    elif tree:
        words = _WRITES.get(type(tree), words)
    table = _table(script, statement)
    return f"{words} {table}" if table else words


def _table(script: Script, statement: Statement) -> TableName | None:
    tree = statement.tree
    if isinstance(tree, exp.Drop | exp.TruncateTable):
        table = tree.find(exp.Table)
    else:
        table = table_of(tree) if tree and isinstance(tree, (*_WRITES, exp.Create, exp.Alter, exp.Copy)) else None
    return script.name_of(table) if table else None


def _gives_rows(statement: Statement) -> bool:
    tree = statement.tree
    is_table_of_query = isinstance(tree, exp.Create) and tree.kind == "TABLE" and tree.expression
    return isinstance(tree, exp.Insert | exp.Merge) or bool(is_table_of_query)
