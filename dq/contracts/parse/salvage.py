"""What can still be read of a contract that does not load, so that its owner finds it."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from dq.contracts.parse import yaml_text
from dq.contracts.parse.document import read_owner
from dq.contracts.parse.notes import Reading

# A top-level key, with the indented lines, list items and comments under it.
_OWNER_BLOCK = re.compile(r"^(?:owner|team|customProperties) *:.*(?:\n(?:[ \t#-].*)?$)*", re.MULTILINE)


def stated_owner(text: str) -> str | None:
    """Where the text is not even YAML, the parts that name an owner are read one by one."""
    document = _mapping(text)
    if not document:
        for block in _OWNER_BLOCK.findall(text):
            document |= _mapping(block) or _mapping(block.partition("\n")[0])
    reading = Reading(standard=False)
    return read_owner(reading, document, reading.custom(document))


def _mapping(text: str) -> dict[str, Any]:
    with suppress(yaml_text.YamlError):
        if isinstance(document := yaml_text.load(text), dict):
            return document
    return {}
