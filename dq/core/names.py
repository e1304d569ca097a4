"""How a name that someone typed is matched to the catalog's."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

_PART = r'"(?:[^"]|"")+"|`[^`]+`|[^.]+'
_DOTTED = re.compile(rf"({_PART})(?:\.({_PART}))?(?:\.({_PART}))?")


def matching(name: str, known: Iterable[str]) -> list[str]:
    """The name itself if it is known, else all that differ from it only in case."""
    alike = [candidate for candidate in dict.fromkeys(known) if candidate.casefold() == name.casefold()]
    return [name] if name in alike else alike


def unused(name: str, taken: Iterable[str]) -> str:
    """A name for a column of dq's own among a user's: `name`, with underscores added until it is unique."""
    folded = {each.casefold() for each in taken}
    while name.casefold() in folded:
        name += "_"
    return name


@dataclass(frozen=True)
class TableName:
    name: str
    schema: str | None = None
    catalog: str | None = None

    @classmethod
    def parse(cls, text: str) -> TableName:
        """`table`, `schema.table` or `catalog.schema.table`, where a part with a dot of its own is quoted."""
        match = _DOTTED.fullmatch(text)
        return cls(*(_unquoted(part) for part in reversed(match.groups()) if part)) if match else cls(text)

    @classmethod
    def readings(cls, text: str) -> list[TableName]:
        """What the text may mean, likeliest first: an unquoted dot can also be part of the table's name."""
        schema, _, rest = text.partition(".")
        return list(dict.fromkeys([cls.parse(text), cls(text), *([cls(rest, schema)] if schema and rest else [])]))

    @property
    def parts(self) -> list[str]:
        return [part for part in (self.catalog, self.schema, self.name) if part]

    def could_be(self, other: TableName) -> bool:
        """Whether the two agree in every part that both state, without regard to case."""
        pairs = zip(reversed(self.parts), reversed(other.parts), strict=False)
        return all(mine.casefold() == theirs.casefold() for mine, theirs in pairs)

    def __str__(self) -> str:
        return ".".join('"' + part.replace('"', '""') + '"' if "." in part else part for part in self.parts)


def _unquoted(part: str) -> str:
    quote = part[0]
    return part[1:-1].replace(quote * 2, quote) if len(part) > 2 and quote == part[-1] and quote in '"`' else part
