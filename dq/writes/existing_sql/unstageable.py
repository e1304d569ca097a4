"""Giving up on the staged form, before the target has changed."""

from __future__ import annotations

from dq.sql.build import Sql

# The words of SQL for sqlglot's names, where they differ by more than their case.
_NODES = {"truncatetable": "TRUNCATE", "onconflict": "ON CONFLICT", "when": "MERGE", "table": "target table"}
_CLAUSES = {
    "alias": "an alias",
    "condition": "a WHEN with AND",
    "constraint": "ON CONSTRAINT",
    "index_predicate": "WHERE",
    "properties": "an option such as TEMPORARY or UNLOGGED",
    "source": "WHEN NOT MATCHED BY SOURCE",
}
_KEYWORDS_IN_VALUE = {"identity": "{} IDENTITY", "option": "{}", "alternative": "OR {}"}


class Unstageable(Exception):
    """Staging might not give the table that the SQL gives. The message ends "It was not staged, because ..."."""

    def __init__(self, reason: str, fix: str = "") -> None:
        """`fix` is a sentence on what would let it be staged."""
        super().__init__(reason)
        self.fix = fix


def require_only(node: Sql, *parts: str) -> None:
    """A clause that is not known to be harmless is refused, so that new syntax is too."""
    if other := [name for name, value in node.args.items() if value and name not in parts]:
        raise Unstageable(
            f"its {_NODES.get(node.key, node.key.upper())} has {_in_words(other[0], node.args[other[0]])}",
            "Leave that out if the SQL can do without it.",
        )


def _in_words(clause: str, value: object) -> str:
    if clause in _KEYWORDS_IN_VALUE and isinstance(value, str):
        return _KEYWORDS_IN_VALUE[clause].format(value.upper())
    return _CLAUSES.get(clause, clause.strip("_").replace("_", " ").upper())
