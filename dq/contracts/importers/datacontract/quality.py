"""The specification's `quality` entries as rules."""

from __future__ import annotations

from typing import Any

from dq.contracts.edit.to_odcs import Document
from dq.contracts.importers.imported import Remarks, checked_rule, loaded, mapping, scalar, sequence
from dq.contracts.importers.soda.contract import typed_check
from dq.contracts.importers.soda.rules import rules_of
from dq.contracts.parse.quality import METRICS
from dq.core.errors import ContractError


def read_quality(entries: Any, column: str | None, place: str, remarks: Remarks) -> list[Document]:
    rules: list[Document] = []
    with remarks.skipping(place, {"quality": entries}):
        for entry in sequence(entries, "quality"):
            with remarks.skipping(place, entry):
                rules += _rules(mapping(entry, "entry"), column, place, remarks)
    return rules


def specification(value: Any) -> Document:
    """Another engine's YAML, which may be given as text."""
    try:
        return mapping(loaded(str(value), "its text") if isinstance(value, str) else value, "specification")
    except ContractError as error:
        raise ValueError(str(error)) from None


def _rules(entry: Document, column: str | None, place: str, remarks: Remarks) -> list[Document]:
    written = dict(entry)
    kind = entry.pop("type", None) or ("library" if "metric" in entry else "custom" if "engine" in entry else "text")
    description = entry.pop("description", None)
    entry.pop("dialect", None)
    if kind == "text":
        remarks.skip(place, description or written, "It is prose, which no engine can run.")
        return []
    if kind == "custom" and entry.get("engine") == "soda":
        check = typed_check(specification(entry.get("implementation")), column)
        found = rules_of(check)
        for difference in check.differences:
            remarks.differs(place, written, difference)
        return [rule | ({"description": str(description)} if description else {}) for rule in found]
    if kind not in ("sql", "library"):
        raise ValueError(f"It is a rule for another engine ({entry.get('engine') or kind}).")
    # The specification spells two operators in two ways.
    params = {key.replace("ThanOrEqualTo", "OrEqualTo"): value for key, value in entry.items()}
    if kind == "sql":
        params = {"returns": "value", "wholeTable": True} | params
        return [checked_rule("query", column, params, "blocking", description=description)]
    metric = scalar(params.pop("metric", None), "metric")
    if metric not in (*METRICS, "rowCount"):
        raise ValueError("No rule matches this metric.")
    params = mapping(params.pop("arguments", None), "arguments") | params
    rule = METRICS[metric].rule_name if metric in METRICS else metric
    return [checked_rule(str(rule), column, params, "blocking", description=description)]
