"""From a contract's text, in ODCS or the short form, to its tables and checks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from dq.contracts.model import Dataset
from dq.contracts.parse import keys, yaml_text
from dq.contracts.parse.checks import broken_check, deduplicated
from dq.contracts.parse.declared_paths import with_path_problems
from dq.contracts.parse.notes import ContractRefused, Entry, Problem, Reading
from dq.contracts.parse.objects import SchemaObject, read_object
from dq.contracts.parse.quality import read_rule
from dq.contracts.parse.references import read_relationships, read_sla
from dq.contracts.parse.schema_changes import read_schema_changes
from dq.core import limits
from dq.core.names import TableName
from dq.core.report import Skipped

_VERSION = re.compile(r"[vV]?(\d{1,9})(?:[.-].*)?")
_KEYS = ("dataset", "schema", "quality", "slaProperties", "schemaChanges", "extends")
_HARMLESS_KEYS = ("$schema", "customProperties")
_OLDER_FORMAT = (
    "This file is in the older Data Contract Specification, whose `models` dq does not read. Convert it to ODCS "
    "with `dq import datacontract FILE`."
)


class ParsedDocument(NamedTuple):
    id: str
    version: int
    datasets: tuple[Dataset, ...]
    owner: str | None
    skipped: tuple[Skipped, ...]
    document: Entry
    unread: tuple[tuple[str, Problem], ...]


def load_document(text: str, source: str) -> yaml_text.Block:
    try:
        document = yaml_text.load(text)
    except yaml_text.YamlError as error:
        raise ContractRefused(source, [Problem(error.line, str(error))]) from None
    if not isinstance(document, yaml_text.Block):
        message = "This is not a contract. It starts with lines such as `id: payments` and `version: 1`."
        raise ContractRefused(source, [Problem(1, message)])
    return document


def parse_document(document: Entry, source: str) -> ParsedDocument:
    """`source` names the document in messages. Raises `ContractRefused` with every problem and its line."""
    reading = Reading(standard="apiVersion" in document)
    custom = reading.custom(document)
    id = reading.text(document, "id", "name")
    if id is None:
        reading.refuse("The contract has no `id`. Add one, such as `id: payments`.", document)
    version, owner = _version(reading, document, custom), read_owner(reading, document, custom)
    dataset = reading.text(document, "dataset") or reading.text(custom, "dataset")
    datasets = _datasets(reading, document, dataset, id or "")
    if sum(len(dataset.checks) for dataset in datasets) > limits.CONTRACT_CHECKS:
        reading.refuse(f"The contract is past the limit of {limits.CONTRACT_CHECKS:,} checks. Split it.", document)
    if reading.problems:
        if _is_older_format(document):
            reading.refuse(_OLDER_FORMAT, document)
        raise ContractRefused(source, reading.problems)
    return ParsedDocument(id or "", version, datasets, owner, tuple(reading.skipped), document, tuple(reading.unread))


def major_version(text: str) -> int | None:
    match = _VERSION.fullmatch(text.strip())
    return int(match[1]) if match else None


def own_first(objects: Iterable[Entry], dataset: str | None) -> list[Entry]:
    """The schema's objects, with the one that `dataset` names before the others."""

    def is_other(entry: Entry) -> bool:
        names = [str(entry[key]) for key in ("name", "physicalName") if entry.get(key)]
        return bool(names) and not any(TableName.parse(dataset or "").could_be(TableName.parse(n)) for n in names)

    return (sorted(objects, key=is_other) if dataset else list(objects)) or [{}]


def own_object(document: Entry) -> Entry:
    """The schema object of the contract's main table; empty if there is none."""
    reading = Reading(standard=True)
    dataset = reading.text(document, "dataset") or reading.text(reading.custom(document), "dataset")
    return own_first(reading.entries(document, "schema"), dataset)[0]


def _is_older_format(document: Entry) -> bool:
    return "dataContractSpecification" in document or (
        {"models", "info"} <= document.keys() and "schema" not in document
    )


def _version(reading: Reading, document: Entry, custom: Entry) -> int:
    stated = reading.text(custom, "dqVersion") or reading.text(document, "version") or "1"
    major = major_version(stated)
    if major is None and not reading.standard:
        reading.refuse(f"`version` must be a number such as 1 or 1.0.0, not {stated!r}.", document, "version")
    return 1 if major is None else major


def read_owner(reading: Reading, document: Entry, custom: Entry) -> str | None:
    stated = custom.get("owner")
    return reading.text(document, "owner") or (str(stated) if isinstance(stated, str) else team_owner(document))


def team_owner(document: Entry) -> str | None:
    """The current member whose role is owner, else the team's name."""
    team: Any = document.get("team")
    members = team.get("members") if isinstance(team, dict) else team
    owners = (
        member.get("username")
        for member in (members if isinstance(members, list) else [])
        if isinstance(member, dict) and str(member.get("role")).lower() == "owner" and not member.get("dateOut")
    )
    named = (next(owners, None), team.get("name") if isinstance(team, dict) else None)
    return next((str(name) for name in named if isinstance(name, str)), None)


def _datasets(reading: Reading, document: Entry, dataset: str | None, id: str) -> tuple[Dataset, ...]:
    reading.refuse_typos(document, _KEYS, _HARMLESS_KEYS)
    for key, right_key in (
        ("checks", "quality"),
        ("rules", "quality"),
        ("columns", "schema"),
        ("properties", "schema"),
    ):
        if key in document:
            reading.refuse(f"`{key}` is not read here. Move its content under `{right_key}`.", document, key)
    objects = _objects(reading, document, dataset, id)
    declared = objects[0].properties
    for entry in reading.entries(document, "quality"):
        if check := read_rule(reading, entry, objects[0].name, None, declared, top_level=True):
            objects[0].checks.append(check)
    for owner in objects:
        read_relationships(reading, owner, objects)
    for entry in reading.entries(document, "slaProperties") + reading.entries(document, "sla"):
        read_sla(reading, entry, objects, reading.text(document, "slaDefaultElement"))
    if _is_older_format(document) and not any(item.checks or item.columns for item in objects):
        objects[0].checks.append(broken_check(objects[0].name, "contract", _OLDER_FORMAT, None))
    else:
        reading.note_unread(document, keys.DOCUMENT, id)
    for item in objects:
        item.checks = with_path_problems(item.checks, item.properties, item.declared_fields)
    taken: Counter[str] = Counter()
    changes = read_schema_changes(reading, document)
    return tuple(
        Dataset(
            item.name,
            item.table,
            item.properties,
            tuple(deduplicated(item.checks, (*item.properties, *item.declared_fields), taken)),
            changes,
            fields=item.declared_fields,
        )
        for item in objects
    )


def _objects(reading: Reading, document: Entry, dataset: str | None, id: str) -> list[SchemaObject]:
    """The schema's objects, the contract's own first: the one that `dataset` names, else the first."""
    described = []
    for entry in own_first(reading.entries(document, "schema"), dataset):
        name = reading.text(entry, "name", "physicalName") or dataset or id
        described.append((entry, name, reading.text(entry, "physicalName") or name))
    if dataset:
        entry, name, table = described[0]
        described[0] = entry, dataset, table if dataset == name else dataset
    return [read_object(reading, entry, name, table) for entry, name, table in described]
