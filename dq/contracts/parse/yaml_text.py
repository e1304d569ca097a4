"""YAML in and out, with line numbers and with every unquoted scalar kept as it was typed.

What `010` or `NO` means depends on its key, so the loader decides only what is null. Whoever reads a
value parses it as the type that it needs; `resolved` applies YAML 1.2's core schema to a whole document.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

import yaml

from dq.core import limits

_NULL = re.compile(r"null|Null|NULL|~|")
_BOOLEAN = re.compile(r"true|True|TRUE|false|False|FALSE")
_INTEGER = re.compile(r"[-+]?[0-9]{1,400}|0o[0-7]{1,400}|0x[0-9a-fA-F]{1,300}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_STANDARD_TAG = "tag:yaml.org,2002:"
_MERGE = "<<"
_FIXES = (
    ("\t", "Indent with spaces, not tabs."),
    ("\xa0", "Replace the no-break space with a plain one."),
    ("```", "Remove the ``` fence that came with the pasted text."),
)


class Plain(str):
    """A scalar that was typed without quotes."""

    __slots__ = ()


class Block(dict[str, Any]):
    """A mapping that knows its own line and each key's."""

    written: Block | None = None
    """The mapping in the file, if this one has variables filled in or a base's keys added."""
    inherited_from: str | None = None
    """The ref of the base that the whole of it comes from."""
    overrides: str | None = None
    """The ref of the base that states it too."""
    inherited_keys: frozenset[str] = frozenset()

    def __init__(self, line: int = 1) -> None:
        super().__init__()
        self.line = line
        self.lines: dict[str, int] = {}

    def copied(self) -> Block:
        copy = Block()
        copy.update(self)
        vars(copy).update(vars(self), written=written(self))
        return copy


class YamlError(ValueError):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def line_of(value: object, key: str | None = None) -> int:
    return value.lines.get(key or "", value.line) if isinstance(value, Block) else 1


def written(entry: Mapping[str, Any]) -> Mapping[str, Any]:
    return entry.written if isinstance(entry, Block) and entry.written is not None else entry


def inherited_from(entry: object) -> str | None:
    return entry.inherited_from if isinstance(entry, Block) else None


def is_inherited(entry: object, key: str) -> bool:
    return isinstance(entry, Block) and bool(entry.inherited_from or key in entry.inherited_keys)


def load(text: str) -> Any:
    """One document as `Block`, list, `Plain`, str and None."""
    if len(text) > limits.CONTRACT_BYTES:
        raise YamlError(f"The file is larger than the limit of {limits.CONTRACT_BYTES:,} bytes. Split it.", 1)
    try:
        return _Loader(yaml.parse(text, yaml.CSafeLoader)).document()
    except yaml.MarkedYAMLError as error:
        line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(text.splitlines()) or 1)
        near = "".join(text.splitlines()[max(line - 2, 0) : line])
        fix = next(
            (fix for sign, fix in _FIXES if sign in near), "Check the indentation, and quote text that has : or {."
        )
        raise YamlError(f"This is not valid YAML ({error.problem}). {fix}", line) from None
    except (yaml.YAMLError, UnicodeError):
        raise YamlError("The file contains control characters, which YAML forbids. Save it as UTF-8 text.", 1) from None


def resolved(value: Any, *, lossless: bool = True) -> Any:
    """Plain JSON values. With `lossless`, a scalar such as `010` that would print otherwise stays text."""
    if isinstance(value, dict):
        return {str(key): resolved(item, lossless=lossless) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [resolved(item, lossless=lossless) for item in value]
    if not isinstance(value, Plain):
        return value
    meaning = _meaning(str(value))
    return meaning if not lossless or str(meaning).lower() == value else str(value)


def dump(document: Any, *, flow: bool = False) -> str:
    """With `flow`, on one line."""
    return yaml.dump(
        document,
        Dumper=_Dumper,
        default_flow_style=flow,
        sort_keys=False,
        allow_unicode=True,
        width=limits.CONTRACT_BYTES,
    )


def _meaning(text: str) -> Any:
    if _BOOLEAN.fullmatch(text):
        return text.lower() == "true"
    if _INTEGER.fullmatch(text):
        return int(text, 0 if text.startswith(("0o", "0x")) else 10)
    return float(text) if _FLOAT.fullmatch(text) and math.isfinite(float(text)) else text


class _Loader:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = 0
        self._characters = 0

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) is not None:
                if found is not None:
                    raise YamlError("The file contains a second document. Give each a file of its own.", _line(event))
                found = value
        if _depth(found, limits.CONTRACT_NESTING + 1) > limits.CONTRACT_NESTING:
            raise YamlError(f"Its aliases nest deeper than the limit of {limits.CONTRACT_NESTING} levels.", 1)
        return found

    def _value(self, event: Any, depth: int) -> Any:
        if depth > limits.CONTRACT_NESTING:
            raise YamlError(f"This is nested deeper than the limit of {limits.CONTRACT_NESTING} levels.", _line(event))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise YamlError(
                    f"No &{event.anchor} ends before this alias. Quote text that starts with *.", _line(event)
                )
            value, values, characters = self._anchors[event.anchor]
            self._count(values, characters, event)
            return value
        if event.tag and not event.tag.removeprefix(_STANDARD_TAG).isalpha():
            raise YamlError(
                f"The tag {event.tag} is not read. Remove it, or quote text that starts with !.", _line(event)
            )
        before = self._values, self._characters
        self._count(1, len(getattr(event, "value", "")), event)
        if isinstance(event, yaml.ScalarEvent):
            plain = not event.style and event.tag != f"{_STANDARD_TAG}str"
            value = event.value if not plain else None if _NULL.fullmatch(event.value) else Plain(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until_end()]
        else:
            value = self._block(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before[0], self._characters - before[1]
        return value

    def _block(self, start: Any, depth: int) -> Block:
        block, merged = Block(_line(start)), []
        for event in self._until_end():
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if not isinstance(key, str | None):
                raise YamlError("A key must be text. Put quotes around a value that starts with {{.", _line(event))
            name = str(event.value if key is None else key)
            if name in block:
                raise YamlError(f"{name!r} is on line {block.lines[name]} too. Join the two.", _line(event))
            if isinstance(key, Plain) and key == _MERGE:
                merged += value if isinstance(value, list) else [value]
            else:
                block[name], block.lines[name] = value, _line(event)
        for source in merged:
            if not isinstance(source, Block):
                raise YamlError("<< takes a mapping, or a list of them.", block.line)
            for name, value in source.items():
                block.setdefault(name, value)
                block.lines.setdefault(name, source.lines[name])
        return block

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, values: int, characters: int, event: Any) -> None:
        self._values += values
        self._characters += characters
        if self._values > limits.CONTRACT_VALUES or self._characters > limits.CONTRACT_BYTES:
            limit = f"{limits.CONTRACT_VALUES:,} values or {limits.CONTRACT_BYTES:,} characters"
            raise YamlError(f"With its aliases expanded, the file is past the limit of {limit}.", _line(event))


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _depth(value: Any, max_depth: int) -> int:
    if not max_depth or not isinstance(value, dict | list):
        return 0
    items = value.values() if isinstance(value, dict) else value
    return 1 + max((_depth(item, max_depth - 1) for item in items), default=0)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def as_typed(self, value: Plain | Decimal) -> yaml.ScalarNode:
        text = str(value)
        return yaml.ScalarNode(self.resolve(yaml.ScalarNode, text, (True, False)), text)  # type: ignore[no-untyped-call]

    def as_text(self, value: str) -> yaml.ScalarNode:
        # PyYAML quotes what YAML 1.1 would misread; this adds what only 1.2 would.
        style = "|" if "\n" in value else None if isinstance(_meaning(value), str) else "'"
        return self.represent_scalar(f"{_STANDARD_TAG}str", value, style)


_Dumper.add_representer(Plain, _Dumper.as_typed)
_Dumper.add_representer(Decimal, _Dumper.as_typed)
_Dumper.add_representer(str, _Dumper.as_text)
_Dumper.add_representer(Block, _Dumper.represent_dict)
