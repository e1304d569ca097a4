"""Following names into views and functions, to see what else a statement reaches. It errs towards too much."""

from __future__ import annotations

import re
from collections.abc import Iterable

from dq.backends.base.session import Session
from dq.core.names import TableName

_PART = r'"(?:[^"]|"")+"|`[^`]+`|[\w$]+'
_DOTTED = re.compile(rf"(?:(?:{_PART})\s*\.\s*)*?(?:({_PART})\s*\.\s*)?({_PART})(?![\w$]|\s*\.)")
_WRITES = re.compile(
    r"\b(insert|update|delete|merge|truncate|copy|execute|query_table|query(?=\s*\())\b", re.IGNORECASE
)


def references_in(text: str) -> set[TableName]:
    """Every name in the text, also inside strings, each with the schema that stands before it."""
    return {TableName(_bare(name), _bare(schema) or None) for schema, name in _DOTTED.findall(text)}


def mentions(text: str, table: TableName) -> bool:
    return any(table.could_be(name) for name in references_in(text))


def may_write(definition: str) -> bool:
    """SQL that is put together as it runs may do anything, so it counts too."""
    return bool(_WRITES.search(definition))


def reached_definitions(session: Session, names: Iterable[TableName]) -> list[str] | None:
    """Those of the views and functions among the names, and of all that these use. None if the engine cannot say."""
    seen: set[TableName] = set()
    texts: dict[str, None] = {}
    waiting = set(names)
    while waiting:
        seen |= waiting
        if (found := session.writer.definitions(sorted({name.name.lower() for name in waiting}))) is None:
            return None
        reached = [text for defined, text in found if any(map(defined.could_be, waiting))]
        texts |= dict.fromkeys(reached)
        waiting = {name for text in reached for name in references_in(text)} - seen
    return list(texts)


def _bare(part: str) -> str:
    return part[1:-1].replace('""', '"') if part[:1] in ('"', "`") else part
