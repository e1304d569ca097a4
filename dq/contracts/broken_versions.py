"""What a version that does not load still says about sensitive columns, so that a mistake in it unmasks nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dq.contracts import folder
from dq.contracts.contract import load_file
from dq.contracts.folder import ContractFile
from dq.contracts.model import Dataset, Property
from dq.contracts.parse.notes import Entry, Reading
from dq.contracts.parse.objects import is_sensitive
from dq.contracts.parse.salvage import readable_parts, whole_mapping
from dq.contracts.parse.sql_variables import VARIABLE
from dq.core.errors import ContractError
from dq.core.names import TableName

_STATED_NAME = re.compile(r"""\b(?:dataset|name|physicalName|value)["']? *: *("[^"\n]*|'[^'\n]*|[^,}#\n]*)""")
_ANY_TEXT = "\0"


@dataclass(frozen=True)
class BrokenVersion:
    file: ContractFile
    tables: frozenset[str]
    """The names that its tables may have, as they are written."""
    marks: Dataset
    """The columns that it or a base marks, whichever of its tables they are in."""
    may_mark_more: bool
    """Whether some of it, or of a base, could not be read."""

    def may_describe(self, table: TableName) -> bool:
        """In any schema, and with any value for each variable."""
        readings = (each for name in self.tables for each in TableName.readings(VARIABLE.sub(_ANY_TEXT, name)))
        return any(_fits(table.name.casefold(), each.name.casefold().split(_ANY_TEXT)) for each in readings)


def broken_versions(id: str) -> list[BrokenVersion]:
    """Those after the newest version that loads."""
    broken = []
    for file in reversed(folder.versions(id) if folder.is_id(id) else []):
        try:
            load_file(file)
            break
        except ContractError:
            broken.append(_salvaged(file))
    return broken


def _salvaged(file: ContractFile) -> BrokenVersion:
    reading = Reading(standard=True)
    marked: set[str] = set()
    may_mark_more = False
    files = [file]
    for each in files:
        text = _text(each)
        document = readable_parts(text)
        may_mark_more |= not whole_mapping(text)
        marked.update(name for entry in _mappings(document) if is_sensitive(reading, entry) for name in _names(entry))
        for ref in _extended(reading, document):
            try:
                base = folder.find(ref, each.path)
                files += [] if base in files else [base]
            except ContractError:
                may_mark_more = True
    marks = Dataset(file.id, file.id, tuple(Property(name, name, sensitive=True) for name in sorted(marked)))
    may_mark_more |= any(map(VARIABLE.search, marked))
    return BrokenVersion(file, frozenset({file.id, *_tables(reading, _text(file))}), marks, may_mark_more)


def _text(file: ContractFile) -> str:
    with suppress(ContractError):
        return folder.read_text(file.path)
    return ""


def _tables(reading: Reading, text: str) -> Iterator[str]:
    if not (document := whole_mapping(text)):
        yield from (name.strip("\"' \r") for name in _STATED_NAME.findall(text))
        return
    stated = (document.get("id"), document.get("dataset"), reading.custom(document).get("dataset"))
    yield from (name for name in stated if isinstance(name, str))
    objects = document.get("schema")
    for entry in objects if isinstance(objects, list) else [objects]:
        yield from _names(entry) if isinstance(entry, dict) else ()


def _extended(reading: Reading, document: Entry) -> Iterator[str]:
    for stated in (document.get("extends"), reading.custom(document).get("extends")):
        yield from map(str, filter(None, stated if isinstance(stated, list) else [stated]))


def _mappings(value: Any) -> Iterator[Entry]:
    """At any depth, since the mistake may be that columns are in the wrong place."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _mappings(inner)


def _names(entry: Entry) -> Iterator[str]:
    return (entry[key] for key in ("name", "physicalName") if isinstance(entry.get(key), str) and entry[key])


def _fits(name: str, parts: list[str]) -> bool:
    """`parts` are the pieces of a name around its variables."""
    return name == parts[0] if len(parts) == 1 else name.startswith(parts[0]) and name.endswith(parts[-1])
