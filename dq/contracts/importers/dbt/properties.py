"""The parts of a dbt properties file that matter to a contract."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from dq.core.names import TableName

_DEFAULTED_VARIABLE = re.compile(r"""\{\{\s*(?:env_)?var\s*\(\s*(['"])[^'"]*\1\s*,\s*(['"])([^'"]*)\2\s*\)\s*\}\}""")
_JINJA = re.compile(r"\{\{.*\}\}|\{%.*%\}", re.S)
_SETTINGS = ("freshness", "loaded_at_field", "alias", "meta", "tags")


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _flattened(cls, given: Any) -> Any:
        """dbt has moved some keys under `config`. A key with nothing after it is unset, except `freshness`."""
        if not isinstance(given, dict):
            return given
        config = given.get("config")
        moved = {key: config[key] for key in _SETTINGS if config.get(key, []) != []} if isinstance(config, dict) else {}
        return {key: value for key, value in (given | moved).items() if value is not None or key == "freshness"}


class _Tested(_Entry):
    name: str
    description: str | None = None
    tests: list[Any] = []
    data_tests: list[Any] = []
    constraints: list[dict[str, Any]] = []


class DbtColumn(_Tested):
    data_type: str | None = None
    tags: list[str] | str = []


class _Loaded(_Entry):
    loaded_at_field: str | None = None
    freshness: dict[str, Any] | None = {}
    meta: dict[str, Any] = {}


class Node(_Tested, _Loaded):
    """A model, seed, snapshot or source table."""

    columns: list[DbtColumn] = []
    alias: str | None = None
    identifier: str | None = None
    versions: list[dict[str, Any]] = []


class DbtSource(_Loaded):
    name: str
    database: str | None = None
    schema_name: str | None = Field(None, alias="schema")
    tables: list[Node] = []


@dataclass(frozen=True)
class DbtDataset:
    node: Node
    source: DbtSource | None = None

    @property
    def full_name(self) -> str:
        return f"{self.source.name}.{self.node.name}" if self.source else self.node.name

    @property
    def table(self) -> str:
        """A part that only dbt could work out is left to the connection."""
        name = known(self.node.identifier or self.node.alias) or self.node.name
        schema = known(self.source.schema_name or self.source.name) if self.source else None
        return str(TableName(name, schema, known(self.source.database) if self.source and schema else None))

    @property
    def owner(self) -> str | None:
        owner = ((self.source.meta if self.source else {}) | self.node.meta).get("owner")
        return owner if isinstance(owner, str) else None

    @property
    def loaded_at_field(self) -> str | None:
        return self.node.loaded_at_field or (self.source.loaded_at_field if self.source else None)

    @property
    def freshness(self) -> dict[str, Any]:
        """A table's settings over its source's; `freshness: null` turns it off."""
        if self.source is None or self.node.freshness is None:
            return {}
        return (self.source.freshness or {}) | self.node.freshness


class Properties(_Entry):
    models: list[Node] = []
    seeds: list[Node] = []
    snapshots: list[Node] = []
    sources: list[DbtSource] = []

    def datasets(self) -> Iterator[DbtDataset]:
        yield from map(DbtDataset, [*self.models, *self.seeds, *self.snapshots])
        yield from (DbtDataset(table, source) for source in self.sources for table in source.tables)


def known(text: str | None) -> str | None:
    """The text with `var()` defaults filled in; None if Jinja remains."""
    filled = _DEFAULTED_VARIABLE.sub(r"\3", text or "")
    return None if has_jinja(filled) else filled or None


def has_jinja(text: str) -> bool:
    return bool(_JINJA.search(text))
