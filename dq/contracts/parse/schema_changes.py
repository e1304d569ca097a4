"""`schemaChanges`: a key of the short form, and in ODCS a custom property."""

from __future__ import annotations

from typing import Any

from dq.contracts.parse.notes import Entry, Reading
from dq.core.errors import suggest
from dq.sql.shape import SchemaChanges

_KEY = "schemaChanges"
_CHOICES = {
    "added": ("allow", "warn", "fail", "drop"),
    "removed": ("allow", "warn", "fail"),
    "types": ("family", "exact"),
}


def read_schema_changes(reading: Reading, document: Entry) -> SchemaChanges:
    custom = [item for item in reading.entries(document, "customProperties") if item.get("property") == _KEY]
    if len(custom) + (_KEY in document) > 1:
        reading.refuse(f"`{_KEY}` is stated twice. Keep one.", custom[-1])
    stated = reading.mapping(custom[0], "value") if custom else reading.mapping(document, _KEY)
    chosen: dict[str, Any] = {}
    for key in stated:
        if key not in _CHOICES:
            reading.refuse(f"`{_KEY}` has no key `{key}`. {suggest(key, _CHOICES)}", stated, key)
        elif (word := reading.text(stated, key) or "") in _CHOICES[key]:
            chosen[key] = word
        else:
            reading.refuse(f"`{key}` cannot be {word!r} in `{_KEY}`. {suggest(word, _CHOICES[key])}", stated, key)
    return SchemaChanges(**chosen)
