"""The specification's `servicelevels` as SLAs, where a table's rows can show them."""

from __future__ import annotations

import re
from collections.abc import Collection
from datetime import timedelta
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter

from dq.contracts.edit.to_odcs import Document
from dq.contracts.importers.imported import Remarks, checked_rule, mapping, scalar

_SIMPLE = re.compile(r"(\d+(?:\.\d+)?) *([a-zA-Z]+)")
_SECONDS = {"d": 86400, "h": 3600, "min": 60, "s": 1}
_SPANS = {"freshness": "threshold", "retention": "period"}


def read_service_levels(levels: Any, models: Collection[str], remarks: Remarks) -> list[Document]:
    slas = []
    for name, level in mapping(levels, "servicelevels").items():
        with remarks.skipping("the contract", {name: level}):
            slas.append(_sla(name, mapping(level, name), models))
    return slas


def _sla(name: str, level: Document, models: Collection[str]) -> Document:
    if name == "latency":
        raise ValueError("It is the time between two columns. State that as an `expression` in your warehouse's SQL.")
    if name not in _SPANS or not (level.get("timestampField") and level.get(_SPANS[name])):
        raise ValueError("It cannot be measured on a table's rows.")
    element = str(scalar(level["timestampField"], "timestampField"))
    if not any(element.startswith(f"{model}.") for model in models) and ("." in element or len(models) > 1):
        raise ValueError("Its timestampField is not in one of the models. Write it as model.field.")
    value, unit = _span(scalar(level[_SPANS[name]], _SPANS[name]).strip())
    checked_rule("freshness", element, {"mustBeLessThan": value, "unit": unit}, "blocking")
    sla = {"property": name, "value": value, "unit": unit, "element": element}
    # A young table cannot meet its retention yet, so that one only warns.
    return sla | ({"customProperties": [{"property": "severity", "value": "blocking"}]} if name == "freshness" else {})


def _span(text: str) -> tuple[Decimal, str]:
    if simple := _SIMPLE.fullmatch(text):
        return Decimal(simple[1]), simple[2]
    try:
        seconds = round(TypeAdapter(timedelta).validate_python(text).total_seconds())
    except ValueError:
        raise ValueError(f"{text!r} is not a span of time, such as 24h or PT24H.") from None
    return next((Decimal(seconds // size), unit) for unit, size in _SECONDS.items() if seconds % size == 0)
