"""What can still be read of a contract that does not load."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from dq.contracts.parse import yaml_text
from dq.contracts.parse.document import read_owner
from dq.contracts.parse.notes import Reading

# A top-level key, with the indented lines, list items and comments under it.
_BLOCK = re.compile(r"^\w+ *:.*(?:\n(?:[ \t#-].*)?$)*", re.MULTILINE)


def stated_owner(text: str) -> str | None:
    document, reading = readable_parts(text), Reading(standard=False)
    return read_owner(reading, document, reading.custom(document))


def readable_parts(text: str) -> dict[str, Any]:
    """Where the text is not even YAML, its top-level keys are read one by one."""
    document = whole_mapping(text)
    if not document:
        for block in _BLOCK.findall(text):
            document |= whole_mapping(block) or whole_mapping(block.partition("\n")[0])
    return document


def whole_mapping(text: str) -> dict[str, Any]:
    """Empty unless all of the text is one."""
    with suppress(yaml_text.YamlError):
        if isinstance(document := yaml_text.load(text), dict):
            return document
    return {}
