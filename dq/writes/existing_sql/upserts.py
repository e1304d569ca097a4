"""Recognising an upsert that does what dq's merge does: a known key takes all the new row's values, or none."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from dq.sql.build import Sql
from dq.writes.existing_sql.script import Script
from dq.writes.existing_sql.unstageable import Unstageable, require_only

_NOT_PLAIN = "its upsert does more than match a key and copy the new row's values"


@dataclass(frozen=True)
class Upsert:
    keys: Sequence[str]
    updated: Sequence[str] | None
    """None if it leaves the row of a known key alone."""


def on_conflict(script: Script, clause: exp.OnConflict) -> Upsert:
    require_only(clause, "conflict_keys", "action", "expressions")
    keys = []
    for key in clause.args.get("conflict_keys") or ():
        key = key.this if isinstance(key, exp.Ordered) else key
        keys.append(_column_name(script, key))
    if not keys:
        raise Unstageable("its ON CONFLICT names no columns")
    if not clause.expressions:
        return Upsert(keys, None)
    assigned = _assignments(script, clause.expressions)
    for name, value in assigned.items():
        is_new_value = isinstance(value, exp.Column) and value.table.lower() == "excluded"
        if not (is_new_value and script.means(_column_name(script, value), name)):
            raise Unstageable(_NOT_PLAIN)
    return Upsert(keys, list(assigned))


def merge(script: Script, statement: exp.Merge) -> tuple[list[str], Upsert]:
    """The columns that it inserts, and its upsert."""
    require_only(statement, "this", "using", "on", "whens", "with_")
    branches = statement.args["whens"].expressions
    for branch in branches:
        require_only(branch, "matched", "then")
    actions = {bool(branch.args.get("matched")): branch.args["then"] for branch in branches}
    insert, update = actions.get(False), actions.get(True)
    if len(actions) < len(branches) or not (isinstance(insert, exp.Insert) and isinstance(update, exp.Update | None)):
        raise Unstageable(_NOT_PLAIN)
    require_only(insert, "this", "expression")
    if not (isinstance(insert.this, exp.Tuple) and isinstance(insert.expression, exp.Tuple)):
        raise Unstageable("its MERGE does not list the columns that it inserts")
    columns = [_column_name(script, column) for column in insert.this.expressions]
    inserted = dict(zip(columns, insert.expression.expressions, strict=False))
    matched = _matched_on(script, statement)
    assigned = {}
    if update:
        require_only(update, "expressions")
        assigned = _assignments(script, update.expressions)
    if any(inserted.get(name) != value for name, value in [*matched, *assigned.items()]):
        raise Unstageable(_NOT_PLAIN)
    return columns, Upsert([name for name, _ in matched], list(assigned) if update else None)


def _matched_on(script: Script, statement: exp.Merge) -> list[tuple[str, Sql]]:
    """Each of the target's columns in ON, with the value that it must equal."""
    if not statement.args.get("on"):
        raise Unstageable(_NOT_PLAIN)
    condition, target = statement.args["on"].unnest(), statement.this.alias_or_name.lower()
    matched = []
    for test in condition.flatten() if isinstance(condition, exp.And) else [condition]:
        sides = [test.this, test.expression] if isinstance(test, exp.EQ) else []
        own = [side for side in sides if isinstance(side, exp.Column) and side.table.lower() == target]
        if len(own) != 1:
            raise Unstageable(_NOT_PLAIN)
        matched.append((_column_name(script, own[0]), next(side for side in sides if side is not own[0])))
    return matched


def _assignments(script: Script, assignments: Sequence[Sql]) -> dict[str, Sql]:
    if not (assignments and all(isinstance(each, exp.EQ) for each in assignments)):
        raise Unstageable(_NOT_PLAIN)
    return {_column_name(script, each.this): each.expression for each in assignments}


def _column_name(script: Script, node: Sql) -> str:
    name = node.this if isinstance(node, exp.Column) else node
    if not isinstance(name, exp.Identifier):
        raise Unstageable(_NOT_PLAIN)
    return script.folded(name)
