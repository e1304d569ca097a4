"""The rules that a column's constraints stand for, under `logicalTypeOptions` or straight on the column."""

from __future__ import annotations

from typing import Any

from dq.contracts.parse.notes import Entry
from dq.rules.base import Rule
from dq.rules.builtin.accepted_values import AcceptedValues
from dq.rules.builtin.pattern import Pattern
from dq.rules.builtin.value_range import ValueRange
from dq.rules.odcs.item_count import ItemCount
from dq.rules.odcs.length import Length
from dq.rules.odcs.multiple_of import MultipleOf
from dq.rules.odcs.unique_items import UniqueItems

StatedRule = tuple[type[Rule], dict[str, Any]]

_BOUNDS = {
    "minimum": "mustBeGreaterOrEqualTo",
    "maximum": "mustBeLessOrEqualTo",
    "exclusiveMinimum": "mustBeGreaterThan",
    "exclusiveMaximum": "mustBeLessThan",
}
_RULES: dict[type[Rule], tuple[str, ...]] = {
    Length: ("minLength", "maxLength"),
    Pattern: ("pattern",),
    MultipleOf: ("multipleOf",),
    ItemCount: ("minItems", "maxItems"),
}
OPTIONS = frozenset({*_BOUNDS, "uniqueItems", *(option for options in _RULES.values() for option in options)})
"""The type options that give a check."""
SHORTHAND = OPTIONS | {"allowedValues"}
"""What may also be written straight on a column."""


def option_rules(options: Entry) -> list[StatedRule]:
    stated: list[StatedRule] = [(ValueRange, _bounds(options))]
    stated += [(rule, _given(options, keys)) for rule, keys in _RULES.items()]
    unique_items = str(options.get("uniqueItems") or "false").lower() not in ("false", "no", "n", "off", "0")
    return [(rule, params) for rule, params in stated if params] + ([(UniqueItems, {})] if unique_items else [])


def shorthand_rules(column: Entry) -> list[StatedRule]:
    values = _given(column, ("allowedValues",))
    return [*option_rules(column), *([(AcceptedValues, values)] if values else [])]


def enum_rules(column: Entry) -> list[StatedRule]:
    if (enum := column.get("enum")) is None:
        return []
    values = [item.get("value") if isinstance(item, dict) else item for item in enum] if isinstance(enum, list) else 0
    return [(AcceptedValues, {"allowedValues": values})]


def _given(options: Entry, keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: options[key] for key in keys if options.get(key) is not None}


def _bounds(options: Entry) -> dict[str, Any]:
    stated = _given(options, tuple(_BOUNDS))
    # In v3.0, `exclusiveMinimum: true` makes `minimum` strict.
    for strict, inclusive in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        switch = str(stated.get(strict)).lower()
        if switch in ("true", "false"):
            del stated[strict]
        if switch == "true" and inclusive in stated:
            stated[strict] = stated.pop(inclusive)
    return {_BOUNDS[key]: value for key, value in stated.items()}
