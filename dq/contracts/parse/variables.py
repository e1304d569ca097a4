"""`vars`: defaults that the environment overrides. They are filled in after the YAML is read, so they stay text."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args

from pydantic import WithJsonSchema

from dq.contracts.parse.notes import Entry, Reading
from dq.contracts.parse.sql_variables import VARIABLE, Variable, filled_sql
from dq.contracts.parse.yaml_text import Block, Plain, line_of
from dq.core import limits
from dq.core.errors import suggest
from dq.rules import registry

ENVIRONMENT_PREFIX = "DQ_VAR_"

_KEY = "vars"
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NOT_FILLED = re.compile(r"\{\{\s*vars\b")
# These say what a contract is and which checks it has, which must not depend on where it runs.
_FIXED_KEYS = frozenset(
    [
        "id",
        "version",
        "dqVersion",
        "extends",
        "abstract",
        "rule",
        "metric",
        "type",
        "engine",
        "severity",
        "property",
        "column",
        "logicalType",
        "logical_type",
        "required",
        "unique",
        "primaryKey",
        "classification",
        "tags",
    ]
)


def declared_in(reading: Reading, document: Entry) -> dict[str, str | None]:
    """Each variable's default. Another tool's custom property of this name is left alone unless it is a mapping."""
    custom = reading.custom(document).get(_KEY)
    if _KEY in document and isinstance(custom, dict):
        reading.refuse(f"`{_KEY}` is stated twice. Keep one.", document, _KEY)
    stated = custom if isinstance(custom, dict) else reading.mapping(document, _KEY)
    seen: dict[str, str] = {}
    for name, default in stated.items():
        if not _NAME.fullmatch(name):
            reading.refuse(f"{name!r} cannot be a variable's name. Use letters, digits and _.", stated, name)
        elif isinstance(default, dict | list) or VARIABLE.search(default or ""):
            reading.refuse(f"The default of vars.{name} must be one value, with no variable in it.", stated, name)
        elif (other := seen.setdefault(name.upper(), name)) != name:
            reading.refuse(f"{other} and {name} are both set by {_setting(name)}. Rename one.", stated, name)
    return dict(stated)


def with_environment(defaults: Mapping[str, str | None]) -> tuple[Variable, ...]:
    """Those that have a value. An empty environment variable counts as not set, as it does for options."""
    values = {
        name: os.environ.get(_setting(name)) or os.environ.get(ENVIRONMENT_PREFIX + name) or default
        for name, default in defaults.items()
    }
    return tuple(Variable(name, defaults[name], value) for name, value in values.items() if value is not None)


def uses_variables(value: Any) -> bool:
    return next(uses_in(value), None) is not None


def uses_in(value: Any, line: int = 1) -> Iterator[tuple[int, str]]:
    """The line and the name of each `{{ vars.NAME }}`."""
    if isinstance(value, str):
        yield from ((line, name) for name in VARIABLE.findall(value))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from uses_in(item, line_of(value, key))
    elif isinstance(value, list):
        for item in value:
            yield from uses_in(item, line)


@dataclass
class Filler:
    """Copies a document with its variables filled in."""

    reading: Reading
    declared: Mapping[str, str | None]
    variables: Mapping[str, Variable]
    _characters: int = 0

    def filled(self, block: Block, *, is_column: bool = False) -> Block:
        copy = block.copied()
        for key, value in block.items():
            meaning = str(block["property"]) if key == "value" and "property" in block else key
            is_fixed = meaning in _FIXED_KEYS or (is_column and key == "name")
            try:
                if VARIABLE.search(key) or (is_fixed and uses_variables(value)):
                    raise ValueError(f"`{meaning}` takes no variable. Use one for a table's name, a bound or a value.")
                copy[key] = value if meaning == _KEY else self._value(value, meaning)
            except ValueError as error:
                self.reading.refuse(str(error), block, key)
        return copy

    def _value(self, value: Any, key: str) -> Any:
        if isinstance(value, Block):
            return self.filled(value, is_column=key == "properties")
        if isinstance(value, list):
            return [self._value(item, key) for item in value]
        return self._text(value, key) if value and _NOT_FILLED.search(value) else value

    def _text(self, text: str, key: str) -> str:
        if _NOT_FILLED.search(VARIABLE.sub("", text)):
            raise ValueError("A variable is written {{ vars.NAME }}, with no filter or other Jinja.")
        for name in VARIABLE.findall(text):
            self._count(self._variable(name).value)
        if key in _sql_parameters():
            return filled_sql(text, self.variables)
        filled = VARIABLE.sub(lambda use: self.variables[use[1]].value, text)
        whole = VARIABLE.fullmatch(text)
        if whole and not filled and key not in ("allowedValues", "description"):
            raise ValueError(f"vars.{whole[1]} is empty, which would leave `{key}` unset. Give it a value.")
        # A lone variable is a number to the standard's schema, unless its default is in quotes.
        return Plain(filled) if whole and isinstance(self.declared[whole[1]], Plain | None) else filled

    def _variable(self, name: str) -> Variable:
        if name not in self.declared:
            raise ValueError(f"`{_KEY}` has no {name!r}. {suggest(name, self.declared)}")
        if name not in self.variables:
            raise ValueError(f"vars.{name} has no value. Give it a default, or set {_setting(name)}.")
        return self.variables[name]

    def _count(self, value: str) -> None:
        self._characters += len(value)
        if self._characters > limits.CONTRACT_BYTES:
            raise ValueError(f"With its variables filled in, it is past the limit of {limits.CONTRACT_BYTES:,} bytes.")


@cache
def _sql_parameters() -> frozenset[str]:
    """Those of every rule, a plugin's too, that are declared as SQL."""
    fields = (item for rule in registry.rules().values() for item in rule.model_fields.items())
    return frozenset(field.alias or name for name, field in fields if _is_sql(field.rebuild_annotation()))


def _is_sql(annotation: Any) -> bool:
    if isinstance(annotation, WithJsonSchema):
        return (annotation.json_schema or {}).get("format") == "sql"
    return any(map(_is_sql, get_args(annotation)))


def _setting(name: str) -> str:
    return ENVIRONMENT_PREFIX + name.upper()
