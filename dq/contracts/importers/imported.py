"""What every importer gives: contracts that lint clean, and a remark on all that is not as it was in the source."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from dq.contracts.contract import Contract, read_contract
from dq.contracts.edit.to_odcs import DEFAULTS, Document, our_rule
from dq.contracts.lint import problems_of
from dq.contracts.parse import yaml_text
from dq.contracts.parse.notes import ContractRefused, Entry
from dq.core.errors import ContractError
from dq.core.report import Severity
from dq.rules import registry

ONLY_ON_PUBLISH = "dq refuses a new column when it publishes the table, not when it only checks it."


@dataclass(frozen=True)
class Remark:
    place: str
    """The table, or table.column."""
    what: str
    reason: str
    is_skipped: bool = True
    """If not, it was imported with a difference."""

    def __str__(self) -> str:
        return f"{'Skipped' if self.is_skipped else 'Changed'} {self.what} on {self.place}: {self.reason}"

    def as_rule(self) -> Document:
        """Prose, which each run lists as not checked."""
        return {"type": "text", "name": "not_imported", "description": str(self)}


class Remarks(list[Remark]):
    def skip(self, place: str, what: Any, reason: str) -> None:
        self.append(Remark(place, quoted(what), reason))

    def differs(self, place: str, what: Any, reason: str) -> None:
        self.append(Remark(place, quoted(what), reason, is_skipped=False))

    @contextmanager
    def skipping(self, place: str, what: Any) -> Iterator[None]:
        """A ValueError is the reason why `what` cannot be imported."""
        try:
            yield
        except ValueError as reason:
            self.skip(place, what, str(reason))

    def as_rules(self) -> list[Document]:
        return [remark.as_rule() for remark in dict.fromkeys(self) if remark.is_skipped]


@dataclass
class Imported:
    contracts: list[Contract] = field(default_factory=list)
    remarks: Remarks = field(default_factory=Remarks)

    def add(self, id: str, document: Entry, remarks: Iterable[Remark]) -> None:
        """A document that would not pass the lint is left out, with the reason."""
        self.remarks += remarks
        try:
            contract = read_contract(yaml_text.dump({**DEFAULTS, "id": id, "version": "1.0.0", **document}))
            problems = problems_of(contract)
        except ContractRefused as refusal:
            problems = refusal.problems
        if problems:
            self.remarks.append(Remark(id, "the whole contract", " ".join(each.message for each in problems[:3])))
        else:
            self.contracts.append(replace(contract, id=id))


def checked_rule(rule: str, column: str | None, params: Entry, severity: Severity, **described: Any) -> Document:
    """A `quality` entry. Raises ValueError, with the reason, unless it would load."""
    stated = {key: value for key, value in params.items() if value is not None}
    registry.build(rule, stated, column)
    return our_rule(rule, column, stated, severity, {key: str(value) for key, value in described.items() if value})


def loaded(text: str, source: str) -> Entry:
    try:
        document = yaml_text.load(text)
    except yaml_text.YamlError as error:
        raise ContractError(f"{source}:{error.line}: {error}") from None
    return document if isinstance(document, dict) else {}


def quoted(value: Any) -> str:
    return json.dumps(yaml_text.resolved(value), ensure_ascii=False)


def mapping(value: Any, name: str) -> Document:
    if not isinstance(value, dict | None):
        raise ValueError(f"Its {name} must be `key: value` pairs; check the indentation.")
    return dict(value or {})


def sequence(value: Any, name: str) -> list[Any]:
    if not isinstance(value, list | None):
        raise ValueError(f"Its {name} must be a list.")
    return list(value or [])


def scalar(value: Any, name: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"Its {name} must be one value.")
    return value


def is_true(value: Any) -> bool:
    return str(value).lower() in ("true", "yes", "on")


def without_empty(entry: Entry) -> Document:
    return {key: value for key, value in entry.items() if value not in (None, [], {}, "", False)}
