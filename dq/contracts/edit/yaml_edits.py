"""Changing YAML text by position, so that whatever does not change keeps its comments, quotes and layout."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

import yaml

from dq.contracts.parse import yaml_text

_DASH = re.compile(r"^ *(-)\s", re.MULTILINE)
_BLOCK_SCALAR = re.compile(r"\|[-+0-9]*$", re.MULTILINE)
_NAMING_KEYS = ("name", "rule", "metric", "property", "element")


@dataclass
class _Node:
    """A value's place in the text."""

    event: Any
    end: int
    members: list[_Member] = field(default_factory=list)

    @property
    def start(self) -> int:
        return int(self.event.start_mark.index)

    @property
    def is_flow(self) -> bool:
        return bool(getattr(self.event, "flow_style", False))


@dataclass
class _Member:
    """A key with its value, or an item of a list with its dash."""

    start: int
    key: str | None
    value: _Node


def rewritten(text: str, document: Any) -> str:
    """The text, edited to load as `document`. Load it to be sure: a rare layout, such as `- - a`, is misread."""
    events = yaml.parse(text, yaml.CSafeLoader)
    root = _node(next(event for event in events if isinstance(event, yaml.NodeEvent)), events, text)
    editor = _Editor(text)
    if not editor.update(root, yaml_text.load(text), yaml_text.load(yaml_text.dump(document))):
        return yaml_text.dump(document)
    pieces, done = [], 0
    for start, end, replacement in sorted(editor.edits, key=lambda edit: edit[:2]):
        pieces += [text[done:start], replacement]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _node(event: Any, events: Iterator[Any], text: str) -> _Node:
    node = _Node(event, event.end_mark.index)
    if not isinstance(event, yaml.CollectionStartEvent):
        # A block scalar ends after the blank lines that follow it.
        node.end = node.start + len(text[node.start : node.end].rstrip())
        return node
    while not isinstance(inner := next(events), yaml.CollectionEndEvent):
        first = _node(inner, events, text)
        if isinstance(event, yaml.MappingStartEvent):
            member = _Member(first.start, getattr(inner, "value", None), _node(next(events), events, text))
        else:
            after = node.end if node.members else _line_start(text, node.end)
            dash = None if node.is_flow else _DASH.search(text, after, first.start + 1)
            member = _Member(dash.start(1) if dash else first.start, None, first)
        node.members.append(member)
        node.end = member.value.end
    if node.is_flow and inner.end_mark:
        node.end = inner.end_mark.index
    return node


class _Editor:
    def __init__(self, text: str) -> None:
        self.edits: list[tuple[int, int, str]] = []
        self._text = text
        self._intact_anchors: set[str] = set()

    def update(self, node: _Node, old: Any, new: Any) -> bool:
        """Edit inside the node. False, with nothing edited, if it must be written anew."""
        if isinstance(node.event, yaml.AliasEvent):
            return node.event.anchor in self._intact_anchors and _content(old) == _content(new)
        edits_before = len(self.edits)
        if not node.members or not new or type(old) is not type(new):
            is_kept = _content(old) == _content(new)
        elif isinstance(old, dict):
            is_kept = self._update_mapping(node, old, new)
        else:
            is_kept = self._update_members(node, old, [(None, item) for item in new], _aligned(old, new))
        if is_kept and len(self.edits) == edits_before:
            self._intact_anchors.add(node.event.anchor)
        return is_kept

    def _update_mapping(self, node: _Node, old: dict[str, Any], new: dict[str, Any]) -> bool:
        keys = [member.key or "" for member in node.members]
        if set(keys) != old.keys():  # It takes keys from another mapping, with `<<`.
            return _content(old) == _content(new) and self._has_intact_aliases(node)
        kept = [index for index, key in enumerate(keys) if key in new]
        order = [*(keys[index] for index in kept), *(key for key in new if key not in old)]
        values = [old[key] for key in keys]
        return self._update_members(node, values, [(key, new[key]) for key in order], dict(enumerate(kept)))

    def _has_intact_aliases(self, node: _Node) -> bool:
        if isinstance(node.event, yaml.AliasEvent):
            return node.event.anchor in self._intact_anchors
        return all(self._has_intact_aliases(member.value) for member in node.members)

    def _update_members(
        self, node: _Node, old: list[Any], new: list[tuple[str | None, Any]], kept: dict[int, int]
    ) -> bool:
        """`kept` has the old index of each new member that has one, in rising order."""
        if not kept:
            return False
        self._remove_all_but(node, sorted(kept.values()))
        separator = ", " if node.is_flow else "\n" + self._indent(node.members[0])
        neighbour, is_after = node.members[min(kept.values())], False
        for index, (key, value) in enumerate(new):
            if index in kept:
                neighbour, is_after = node.members[kept[index]], True
                if not self.update(neighbour.value, old[kept[index]], value):
                    written = self._written(node, key, value, like=neighbour)
                    self.edits.append((neighbour.start, neighbour.value.end, written))
                continue
            written = self._written(node, key, value, like=neighbour if key is None else None)
            if is_after:
                end = neighbour.value.end if node.is_flow else _line_end(self._text, neighbour.value.end)
                self.edits.append((end, end, separator + written))
            else:
                self.edits.append((neighbour.start, neighbour.start, written + separator))
        return True

    def _remove_all_but(self, node: _Node, kept: list[int]) -> None:
        """A comment on a removed line goes with it. One on a line of its own stays."""
        for index in set(range(len(node.members))).difference(kept):
            member = node.members[index]
            line = _line_start(self._text, member.start)
            if line and not node.is_flow and not self._text[line : member.start].strip():
                self.edits.append((line - 1, _line_end(self._text, member.value.end), ""))
            elif index < kept[0]:
                self.edits.append((member.start, node.members[index + 1].start, ""))
            else:
                self.edits.append((node.members[index - 1].value.end, member.value.end, ""))

    def _written(self, parent: _Node, key: str | None, value: Any, like: _Member | None) -> str:
        """A member's text: on one line if the member `like` is written that way."""
        member = [value] if key is None else {key: value}
        if parent.is_flow:
            return _one_line(member)[1:-1]
        block = yaml_text.dump(member)
        if like and (_is_flow_collection(like.value, value) or self._would_swallow_comment(like.value, block)):
            return ("- " if key is None else "") + _one_line(member)[1:-1]
        return textwrap.indent(block, self._indent(parent.members[0])).strip()

    def _would_swallow_comment(self, node: _Node, block: str) -> bool:
        """After a text of several lines, the comment that ends the node's line would be part of that text."""
        return bool(_BLOCK_SCALAR.search(block) and self._text[node.end : _line_end(self._text, node.end)].strip())

    def _indent(self, member: _Member) -> str:
        return " " * (member.start - _line_start(self._text, member.start))


def _aligned(old: Sequence[Any], new: Sequence[Any]) -> dict[int, int]:
    """The old index of each new item that has one: an equal item, else one of the same name, else one in its place."""

    def align(was: range, now: range, keys: Sequence[Callable[[Any], str]]) -> Iterator[tuple[int, int]]:
        if not keys:
            yield from zip(now, was, strict=True) if len(now) == len(was) else ()
            return
        matcher = SequenceMatcher(None, [keys[0](old[i]) for i in was], [keys[0](new[i]) for i in now], autojunk=False)
        for tag, start, end, new_start, new_end in matcher.get_opcodes():
            yield from align(was[start:end], now[new_start:new_end], () if tag == "equal" else keys[1:])

    return dict(align(range(len(old)), range(len(new)), (_content, _name)))


def _content(value: Any) -> str:
    """The same for two values only if both were typed alike and mean the same, unlike `1` and `"1"`."""
    return repr((value, yaml_text.resolved(value, lossless=False)))


def _name(item: Any) -> str:
    if not isinstance(item, dict):
        return repr(item)
    body = item["implementation"] if isinstance(item.get("implementation"), dict) else item
    return repr([body.get(key) for key in _NAMING_KEYS])


def _is_flow_collection(node: _Node, value: Any) -> bool:
    return node.is_flow and bool(node.members) and isinstance(value, dict | list)


def _one_line(value: Any) -> str:
    return yaml_text.dump(value, flow=True).rstrip("\n")


def _line_start(text: str, index: int) -> int:
    return text.rfind("\n", 0, index) + 1


def _line_end(text: str, index: int) -> int:
    found = text.find("\n", index)
    return len(text) if found < 0 else found
