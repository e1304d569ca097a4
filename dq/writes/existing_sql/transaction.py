"""Whether a script can run inside a transaction of dq's, and so be rolled back."""

from __future__ import annotations

from sqlglot import exp

from dq.backends.base.session import Session
from dq.writes.existing_sql.parameters import SqlCall
from dq.writes.existing_sql.script import Edit, Script, Statement

_CONTROLS_TRANSACTION = {"BEGIN", "START", "COMMIT", "END", "ABORT", "ROLLBACK"}
# Others are found out by the engine's refusal, which costs a second run of all that came before them.
_NEEDS_NO_TRANSACTION = {"VACUUM", "CHECKPOINT", "ATTACH", "DETACH"}
_CHANGES_ONLY_ROWS = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Query)


def obstacle_to_transaction(session: Session, script: Script) -> str | None:
    """The reason why not, if there is one."""
    can, engine = session.capabilities, session.backend.kind
    if not (can.transactions and (can.sets_zone_in_transaction or session.own_zone_is_utc())):
        return f"dq cannot check within a transaction on {engine}"
    if not script.is_readable:
        return "its statements cannot be told apart"
    for statement in script.body if can.guards_any_sql else script.statements:
        if _controls_transaction(statement):
            return "it begins or ends transactions by itself"
        if statement.verb in _NEEDS_NO_TRANSACTION:
            return f"{statement.verb} cannot run in a transaction"
        if not (can.guards_any_sql or isinstance(statement.tree, _CHANGES_ONLY_ROWS)):
            return f"{statement.verb} may not be rolled back on {engine}"
    return None


def without_wrapping(session: Session, script: Script) -> list[SqlCall]:
    """Its own BEGIN and COMMIT give way to statements that do nothing, so that it returns as many results."""
    return script.edited(
        Edit(each, each.tokens[0].start, each.tokens[-1].end, session.no_op) for each in script.wrapping
    )


def _controls_transaction(statement: Statement) -> bool:
    words = statement.words
    is_to_savepoint = statement.verb == "ROLLBACK" and "TO" in words
    is_two_phase = statement.text.upper().split()[:2] == ["PREPARE", "TRANSACTION"]
    return is_two_phase or (statement.verb in _CONTROLS_TRANSACTION and not is_to_savepoint)
