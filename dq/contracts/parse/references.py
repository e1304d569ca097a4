"""The parts of a contract that point at a column by name: relationships and SLAs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

from pydantic import TypeAdapter, ValidationError

from dq.contracts.model import Property
from dq.contracts.parse import keys
from dq.contracts.parse.checks import lenient_check, strict_check
from dq.contracts.parse.notes import Entry, Reading, check_name
from dq.contracts.parse.objects import SchemaObject
from dq.core.errors import nearest
from dq.core.names import TableName
from dq.rules.base import Rule
from dq.rules.odcs.frequency import Frequency
from dq.rules.registry import BadRule

_BY_ID = re.compile(r"#?/?schema/([^/]+)/properties/([^/]+)")
_SLAS = {"latency": "latency", "ly": "latency", "freshness": "latency", "frequency": "frequency", "fy": "frequency",
         "retention": "retention", "re": "retention"}  # fmt: skip
MEASURABLE_SLAS = ("latency", "freshness", "frequency", "retention")
_SLA_PARAMETERS = ("where", "timezone", "groupBy")


def read_relationships(reading: Reading, owner: SchemaObject, objects: Sequence[SchemaObject]) -> None:
    parents: list[tuple[Property | None, Entry]] = [(None, owner.entry), *owner.columns, *owner.fields]
    for column, parent in parents:
        for entry in _relationships(reading, parent, column, owner):
            label = check_name(owner.name, column.name if column else None, "relationship")
            sources = [(owner, column.name)] if column else [_located(t, objects, owner) for t in _texts(entry, "from")]
            targets = [_target(text, objects) for text in _texts(entry, "to")]
            found, tables = [s for s in sources if s], {target[0] for target in targets if target}
            if not found or None in sources or None in targets or len(tables) != 1:
                reading.skip(
                    label, "Its `from` and `to` must each be columns of one table, and not in another contract's file."
                )
                continue
            source = found[0][0]
            reading.note_unread(entry, keys.RELATIONSHIP, label)
            names, theirs = [name for _, name in found], [target[1] for target in targets if target]
            params = {"refDataset": tables.pop()} | (
                {"columns": names, "refColumns": theirs}
                if len(names) > 1 or len(theirs) > 1
                else {"refColumn": theirs[0]}
            )
            on = None if "columns" in params else names[0]
            source.checks.append(
                lenient_check(source.name, "referentialIntegrity", params, on, origin="standard", entry=entry)
            )


def _relationships(reading: Reading, parent: Entry, column: Property | None, owner: SchemaObject) -> list[Entry]:
    """Inside a column, what is malformed was noted with the field, and does not refuse the contract."""
    is_inside = any(column is each for each, _ in owner.fields)
    return (Reading(standard=True) if is_inside else reading).entries(parent, "relationships")


def read_sla(reading: Reading, entry: Entry, objects: Sequence[SchemaObject], default_element: str | None) -> None:
    stated = reading.text(entry, "property") or "sla"
    # ODCS has no severity or scope on an SLA, so a valid document keeps them as custom properties.
    terms = {**reading.custom(entry), **entry}
    kind = _SLAS.get(stated.lower())
    elements = reading.text(entry, "element") or default_element
    name = check_name(objects[0].name, "sla", stated)
    if kind is None:
        intended = nearest(stated, MEASURABLE_SLAS, cutoff=0.8)
        reading.skip(
            name, "It cannot be measured on a table's rows." + (f" Did you mean {intended!r}?" if intended else "")
        )
        return
    if elements is None:
        reading.skip(name, "It names no `element`, the date or timestamp column to measure.")
        return
    reading.note_unread(entry, keys.SLA, name)
    severity = reading.severity(entry if "severity" in entry else terms, ours=not reading.standard)
    for element in map(str.strip, elements.split(",")):
        if not (located := _located(element, objects, objects[0])):
            reading.skip(name, f"Its element {element!r} is not a column of this contract's tables.")
            continue
        owner, column = located
        fields = {"origin": "sla", "dimension": "sla", "default_severity": "warning", "stated_severity": severity}
        rule, params = _sla_rule(kind, {**_default_zone(reading, owner, column), **terms})
        label = check_name(owner.name, "sla", stated)
        try:
            owner.checks.append(strict_check(owner.name, rule, params, column, name=label, entry=entry, **fields))
        except BadRule as error:
            if error.parameter not in _SLA_PARAMETERS:
                reading.skip(label, "Its `value` and `unit` are not a span of time, such as 6 and h.")
            elif error.parameter in terms:
                reading.refuse(str(error), entry, error.parameter)
            else:
                reading.skip(label, f"The defaultTimezone of {column} is not a zone's name, such as Europe/Berlin.")


def _default_zone(reading: Reading, owner: SchemaObject, name: str) -> Entry:
    """The `defaultTimezone` of the column, as a rule's parameter."""
    described = next((entry for column, entry in owner.columns if name in (column.name, column.column)), {})
    zone = reading.mapping(described, "logicalTypeOptions").get("defaultTimezone")
    return {"timezone": zone} if zone else {}


def _sla_rule(kind: str, entry: Entry) -> tuple[str | type[Rule], dict[str, Any]]:
    value, unit = entry.get("value"), entry.get("unit") or "day"
    if str(value).startswith("P"):
        with suppress(ValidationError):
            value, unit = round(TypeAdapter(timedelta).validate_python(value).total_seconds()), "second"
    if kind == "retention" and unit in ("m", "M"):
        unit = "month"
    params = {"unit": unit} | {key: entry[key] for key in _SLA_PARAMETERS if key in entry}
    value = "" if value is None else value
    if kind == "frequency":
        return Frequency, params | {"value": value}
    bound = {"mustBeLessThan": value} if kind == "latency" else {"mustBeAtLeast": value, "aggregate": "min"}
    return "freshness", params | bound


def _texts(entry: Entry, key: str) -> list[str]:
    value = entry.get(key) or []
    return [str(item) for item in value] if isinstance(value, list) else [str(value)]


def _target(text: str, objects: Sequence[SchemaObject]) -> tuple[str, str] | None:
    """The physical table and column that a relationship points at, in this contract or not."""
    if located := _located(text, objects, None):
        owner, name = located
        return owner.table, next((column.column for column, _ in owner.columns if column.name == name), name)
    table, _, column = text.rpartition(".")
    return (table, column) if table and not re.search("[#/]", text) else None


def _located(
    text: str, objects: Sequence[SchemaObject], default: SchemaObject | None
) -> tuple[SchemaObject, str] | None:
    """The object and property that `orders.id` or `schema/<id>/properties/<id>` means, or a bare `id` in `home`."""
    if by_id := _BY_ID.fullmatch(text):
        owners = (owner for owner in objects if by_id[1] in (owner.entry.get("id"), owner.name))
        columns = ((owner, column, entry) for owner in owners for column, entry in owner.columns)
        return next(((o, c.name) for o, c, entry in columns if by_id[2] in (entry.get("id"), c.name)), None)
    for owner in objects:
        for prefix in (owner.name, owner.table, TableName.parse(owner.table).name, str(owner.entry.get("name"))):
            if text[: len(prefix) + 1].lower() == f"{prefix.lower()}.":
                return owner, text[len(prefix) + 1 :]
    if default is None:
        return None
    declaring = (owner for owner in (default, *objects) if any(column.name == text for column, _ in owner.columns))
    if found := next(declaring, None):
        return found, text
    return None if "." in text or any(text == owner.name for owner in objects) else (default, text)
