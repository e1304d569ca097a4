"""Giving up on the staged form, before the target has changed."""

from __future__ import annotations

from dq.sql.build import Sql


class Unstageable(Exception):
    """Staging might not give the table that the SQL gives. The message ends "It was not staged, because ..."."""


def require_only(node: Sql, *parts: str) -> None:
    """A clause that is not known to be harmless is refused, so that new syntax is too."""
    if other := [name for name, value in node.args.items() if value and name not in parts]:
        raise Unstageable(f"its {node.key.upper()} has a further clause ({other[0].strip('_')})")
