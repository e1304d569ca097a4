"""The ODCS JSON schema: which keys it knows, and where a document violates it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, reduce
from importlib.resources import files
from operator import getitem
from typing import Any

from jsonschema import Draft201909Validator, ValidationError
from jsonschema.validators import extend

from dq.contracts.parse.constraints import SHORTHAND
from dq.contracts.parse.notes import Entry, Problem
from dq.contracts.parse.yaml_text import Block, line_of, resolved
from dq.core.errors import nearest

_EXCLUSIVE = ("exclusiveMinimum", "exclusiveMaximum")


@cache
def schema() -> dict[str, Any]:
    loaded = json.loads((files("open_data_contract_standard") / "schema.json").read_text(encoding="utf-8"))
    # A type is optional, but as shipped, the schema makes a property with none satisfy every type at once.
    for branch in loaded["$defs"]["SchemaBaseProperty"]["allOf"]:
        if branch.get("then", {}).get("required"):
            branch["if"]["required"] = ["logicalType"]
    return dict(loaded)


@cache
def keys_of(definition: str | None = None) -> frozenset[str]:
    """The keys that one of the schema's definitions allows; with none, those of the document itself."""
    return frozenset(_keys(schema()["$defs"][definition] if definition else schema()))


def _keys(part: dict[str, Any], applies: Callable[[Any], bool] = lambda condition: True) -> Iterator[str]:
    yield from part.get("properties", ())
    inner = [*part.get("allOf", ()), *part.get("oneOf", ())]
    inner += [reduce(getitem, part["$ref"].split("/")[1:], schema())] if "$ref" in part else []
    inner += [part["then"]] if "then" in part and applies(part["if"]) else []
    for item in inner:
        yield from _keys(item, applies)


def violations(document: Entry) -> list[Problem]:
    plain = resolved(document, lossless=False)
    if str(plain.get("apiVersion")).startswith("v3.0"):
        _upgrade_v30(plain)
    keywords = dict.fromkeys(("additionalProperties", "unevaluatedProperties"), _unknown_keys)
    validator = extend(Draft201909Validator, keywords)(schema())  # type: ignore[no-untyped-call]
    return sorted({_problem(error, document) for error in validator.iter_errors(plain)})


def _unknown_keys(validator: Any, allowed: Any, value: Any, part: dict[str, Any]) -> Iterator[ValidationError]:
    """One error per key. jsonschema's own way validates each nested field three times over, at every level."""
    if allowed is not False or not isinstance(value, dict):
        return
    fitting = set(_keys(part, lambda condition: validator.evolve(schema=condition).is_valid(value)))
    for key in [key for key in value if key not in fitting]:
        if key in _keys(part):
            fix = "it cannot go with this `type` or `logicalType`"
        elif key in SHORTHAND and "logicalTypeOptions" in _keys(part):
            place = "enum" if key == "allowedValues" else "logicalTypeOptions"
            fix = f"dq runs it, but other tools need it under `{place}`"
        elif intended := nearest(key, fitting, cutoff=0.8):
            fix = f"there is no such key; `{intended}` may be meant"
        else:
            fix = "there is no such key; move it to customProperties"
        yield ValidationError(fix, path=[key])


def _upgrade_v30(value: Any) -> None:
    """The package ships only the newest schema, so rewrite what v3.0 wrote differently."""
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _upgrade_v30(inner)
    if not isinstance(value, dict):
        return
    if isinstance(options := value.get("logicalTypeOptions"), dict):
        value["logicalTypeOptions"] = {k: v for k, v in options.items() if k not in _EXCLUSIVE or type(v) is not bool}
    for rule in value["quality"] if isinstance(value.get("quality"), list) else ():
        if not isinstance(rule, dict) or rule.get("type") in ("custom", "text"):
            continue
        if "rule" in rule:
            rule.setdefault("metric", "rowCount")
            rule.pop("validValues", None)
        if ("metric" in rule or "query" in rule) and not keys_of("DataQualityOperators") & rule.keys():
            rule["mustBe"] = 0


def _problem(error: ValidationError, document: Entry) -> Problem:
    path = tuple(error.absolute_path)
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
    return Problem(line_at(document, path), f"ODCS, at {where or 'the top'}: {_reason(error)}.")


def _reason(error: ValidationError) -> str:
    if error.schema == schema()["$defs"]["DataQualityOperators"]:
        return "a rule needs exactly one operator, such as `mustBe: 0`, with a number"
    if error.validator in ("oneOf", "anyOf") and error.context:
        deepest = max(error.context, key=lambda inner: (len(inner.absolute_path), inner.validator != "type"))
        return _reason(deepest)
    if error.validator == "type":
        quotes = ". Put quotes around it" if error.validator_value == "string" else ""
        return f"must be of type {error.validator_value}{'' if isinstance(error.instance, dict | list) else quotes}"
    return re.sub(r"^[{\[].{60,}[}\]] (?=is|has|should)", "it ", error.message)[:300]


def line_at(document: Entry, path: Iterable[str | int]) -> int:
    """The line that a validator's path leads to, as far as it leads."""
    line = line_of(document)
    value: Any = document
    with suppress(LookupError, TypeError):
        for step in path:
            line = line_of(value, str(step)) if isinstance(value, Block) else line
            value = value[step]
            line = line_of(value) if isinstance(step, int) and isinstance(value, Block) else line
    return line
