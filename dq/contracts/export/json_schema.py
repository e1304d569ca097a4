"""A JSON Schema for one row of each table. It states the checks that can fail a row by itself, and lists the rest."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from dq.contracts.contract import Contract
from dq.contracts.export.page import described_columns
from dq.contracts.model import Check, Dataset, Property
from dq.contracts.parse.notes import Entry
from dq.rules.builtin.not_null import Required
from dq.rules.params import to_number
from dq.sql.columns import physical_name
from dq.sql.fields import EACH, FieldPath, may_be_path

Schema = dict[str, Any]

LEFT_OUT = "x-dq-not-expressed"

_TEMPORAL_FORMATS = {"date": "date", "timestamp": "date-time", "time": "time"}
_KEYWORDS = {
    "valueRange": {
        "mustBeGreaterThan": "exclusiveMinimum", "mustBeGreaterOrEqualTo": "minimum",
        "mustBeLessThan": "exclusiveMaximum", "mustBeLessOrEqualTo": "maximum",
    },
    "length": {"minLength": "minLength", "maxLength": "maxLength"},
    "itemCount": {"minItems": "minItems", "maxItems": "maxItems"},
    "multipleOf": {"multipleOf": "multipleOf"},
}  # fmt: skip
_TEXT_FORMATS = ("email", "uuid", "uri", "hostname", "ipv4")
# JSON Schema's regexes are JavaScript's.
_ONLY_IN_RE2 = re.compile(r"\(\?[^:]|\[:|\\[pPzAQC]|\\x\{")


def as_json_schema(contract: Contract) -> Schema:
    """The main table's row is at the top, and any other table's under `$defs`."""
    left_out: list[str] = []
    main, *others = (_row(*each, left_out) for each in zip(contract.datasets, described_columns(contract), strict=True))
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **main, "title": contract.ref}
    return schema | ({"$defs": {each["title"]: each for each in others}} if others else {}) | {LEFT_OUT: left_out}


def _row(dataset: Dataset, described: Mapping[str, Entry], left_out: list[str]) -> Schema:
    row: Schema = {"title": dataset.table, "type": "object", "properties": {}}
    declared = (*dataset.properties, *dataset.fields)
    physical = {each.name: each.column for each in declared}
    by_column = {each.column: each for each in declared}
    for each in declared:
        _, _, schema = _place(row, each.column)
        schema |= _type(each)
        if isinstance(description := described.get(each.name, {}).get("description"), str):
            schema["description"] = description
    for check in dataset.checks:
        column = physical_name(check.column or "", physical)
        try:
            keywords = _keywords(check, by_column.get(column))
        except ValueError:
            left_out.append(check.name)
            continue
        parent, step, schema = _place(row, column)
        if keywords is None:
            _require(parent, step, schema)
        elif keywords.keys() & schema.keys():
            schema.setdefault("allOf", []).append(keywords)
        else:
            schema |= keywords
    return row


def _place(row: Schema, column: str) -> tuple[Schema, str | None, Schema]:
    """The schema of a column or a field, with that of what holds it and the step between the two."""
    readings = list(FieldPath.parse(column).readings())
    path = next((each for each in readings if each.column in row["properties"]), readings[0])
    parent = schema = row
    for step in (path.column, *path.steps):
        parent = schema
        schema = (
            parent.setdefault("items", {}) if step is EACH else parent.setdefault("properties", {}).setdefault(step, {})
        )
    return parent, step, schema


def _type(column: Property) -> Schema:
    kind, format = column.logical_type, column.format
    if kind in _TEMPORAL_FORMATS:
        return {"type": ["string", "null"]} | ({} if format else {"format": _TEMPORAL_FORMATS[kind]})
    return ({"type": [kind, "null"]} if kind else {}) | ({"format": format} if format in _TEXT_FORMATS else {})


def _require(parent: Schema, step: str | None, schema: Schema) -> None:
    if step is not EACH and step not in parent.setdefault("required", []):
        parent["required"].append(step)
    if "type" not in schema:
        schema["not"] = {"type": "null"}
    elif isinstance(schema["type"], list):
        schema["type"] = schema["type"][0]


def _keywords(check: Check, column: Property | None) -> Schema | None:
    """None for a value that is required. Raises ValueError if JSON Schema cannot say the same."""
    rule = check.rule
    params = rule.effective_parameters() if rule else {}
    if rule is None or not check.column or check.severity() != "blocking" or "where" in params:
        raise ValueError
    if column is None and may_be_path(check.column):
        raise ValueError
    operators = {key: value for key, value in params.items() if key.startswith("must")}
    if rule.tolerates_bad_rows or (rule.judges_the_count and operators != {"mustBe": 0}):
        raise ValueError
    # On a field, `notNull` also needs all that holds it, and `required` does not.
    if isinstance(rule, Required) or (rule.counts_nulls and not may_be_path(check.column)):
        return None
    if names := _KEYWORDS.get(check.rule_name):
        return {keyword: _number(params[key]) for key, keyword in names.items() if key in params}
    if check.rule_name == "uniqueItems":
        return {"uniqueItems": True}
    if check.rule_name not in ("acceptedValues", "pattern", "invalidValues") or _ONLY_IN_RE2.search(
        params.get("pattern", "")
    ):
        raise ValueError
    values = params.get("allowedValues", params.get("validValues"))
    keywords = {"pattern": params["pattern"]} if "pattern" in params else {}
    return keywords | ({} if values is None else {"enum": [*_typed(values, column), None]})


def _number(value: Any) -> int | float:
    """A date is none, and neither is a number that a float would change."""
    number = to_number(value)
    if number == number.to_integral_value():
        return int(number)
    if Decimal(repr(float(number))) != number:
        raise ValueError
    return float(number)


def _typed(values: tuple[str | None, ...], column: Property | None) -> list[Any]:
    """A contract's values are text until a column's type says otherwise. With no type, each reading is allowed."""
    kind = column.logical_type if column else None
    typed: list[Any] = []
    for value in dict.fromkeys(value for value in values if value is not None):
        if kind not in ("integer", "number", "boolean"):
            typed.append(value)
        if kind in ("boolean", None) and value.lower() in ("true", "false"):
            typed.append(value.lower() == "true")
        elif kind in ("integer", "number"):
            typed.append(_number(value))
        elif kind == "boolean":
            raise ValueError
        elif kind is None:
            with suppress(ValueError):
                typed.append(_number(value))
    return typed
