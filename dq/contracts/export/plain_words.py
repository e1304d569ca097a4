"""What a check promises, in words that need no knowledge of dq."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from dq.contracts.model import Check
from dq.core.names import TableName
from dq.rules.builtin.query import PLACEHOLDER

Params = Mapping[str, Any]

_COMPARISONS = {
    "mustBe": "exactly", "mustNotBe": "anything but", "mustBeGreaterThan": "more than",
    "mustBeGreaterOrEqualTo": "at least", "mustBeLessThan": "less than", "mustBeLessOrEqualTo": "at most",
    "mustBeBetween": "between", "mustNotBeBetween": "not between", "mustBeAtLeast": "at least",
    "minLength": "at least", "maxLength": "at most", "minItems": "at least", "maxItems": "at most",
}  # fmt: skip
_TOLERANCES = {
    "warnIfGreaterThan": "a warning above {} such rows",
    "warnIfPercentGreaterThan": "a warning above {}% of rows",
    "failIfGreaterThan": "a failure above {} such rows",
    "failIfPercentGreaterThan": "a failure above {}% of rows",
}
_FIGURES = {"rowCount": "number of rows", "sum": "total", "avg": "average", "min": "minimum", "max": "maximum"}


def promise(check: Check, table: str) -> str:
    if check.rule is None:
        return f"This rule cannot be run. {check.problem}"
    params = check.rule.effective_parameters()
    if check.rule_name == "query":
        params = {**params, "query": _with_names(params["query"], table, check.column)}
    if check.column and params.get("expression") == "1 = 0":
        return "Is a column of the table."  # No row breaks it, so only the column's absence can.
    words = _PROMISES.get(check.rule_name)
    sentences = [words(params) if words else f"Must be {check.rule.expected()}"]
    sentences += [f"Only for rows where {params['where']}"] if "where" in params else []
    sentences += [f"For each {_listed(params['groupBy'], 'and')}"] if "groupBy" in params else []
    return " ".join(f"{sentence}." for sentence in sentences)


def consequence(check: Check) -> str:
    """What happens when the promise is broken."""
    if check.rule is None:
        return "Every run ends in an error"
    params = check.rule.effective_parameters()
    tolerated = [words.format(_shown(params[key])) for key, words in _TOLERANCES.items() if key in params]
    return (", and ".join(tolerated) or ("a failure" if check.severity() == "blocking" else "a warning")).capitalize()


def _with_names(query: str, table: str, column: str | None) -> str:
    schema = TableName.parse(table).schema
    named = PLACEHOLDER.sub(lambda m: table if m["object"] else (schema if m["schema"] else column) or m[0], query)
    return named.strip().removesuffix(";")


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return " and ".join(map(_shown, value))
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def _listed(values: Any, word: str = "or") -> str:
    *first, last = [str(value) for value in values if value is not None] or ["nothing"]
    return f"{', '.join(first)} {word} {last}" if first else last


def _values(values: Any) -> str:
    return _listed(f"“{value}”" for value in values if value is not None)


def _bounds(params: Params, unstated: str = "") -> str:
    unit = "%" if params.get("unit") == "percent" else ""
    stated = (f"{words} {_shown(params[key])}{unit}" for key, words in _COMPARISONS.items() if key in params)
    return " and ".join(stated) or unstated


def _counted(what: str, params: Params) -> str:
    return f"The {'share' if params.get('unit') == 'percent' else 'number'} of {what} is {_bounds(params, 'zero')}"


def _invalid_values(params: Params) -> str:
    tests = [f"are not {_values(params['validValues'])}"] if "validValues" in params else []
    tests += [f"do not fit the pattern {params['pattern']}"] if "pattern" in params else []
    return _counted(f"values that {' or '.join(tests)}", params)


def _freshness(params: Params) -> str:
    which = (
        "Each row"
        if params["mode"] == "row_age"
        else f"The {'newest' if params['aggregate'] == 'max' else 'oldest'} row"
    )
    return f"{which} is {_bounds(params)} {params['unit']}{'' if _bounds(params).endswith(' 1') else 's'} old"


def _query(params: Params) -> str:
    if params["returns"] == "value":
        return f"This query's result is {_bounds(params)}: {params['query']}"
    return f"The number of rows that this query finds is {_bounds(params, 'zero')}: {params['query']}"


def _reconciliation(params: Params) -> str:
    figure = " of ".join(filter(None, [_FIGURES[params["metric"]], params.get("column")]))
    closeness = f"within {_shown(params['tolerancePercent'])}% of that" if params["tolerancePercent"] else "the same as"
    scope = f", where {params['againstWhere']}" if "againstWhere" in params else ""
    return f"The {figure} is {closeness} in {params['against']}{scope}"


def _type(params: Params) -> str:
    return (
        f"Is a valid {' in the format '.join(params[k] for k in ('logicalType', 'format') if k in params) or 'value'}"
    )


_PROMISES: dict[str, Callable[[Params], str]] = {
    "notNull": lambda _: "Always has a value",
    "unique": lambda p: "No two rows have the same value" + (f"; the {p['keep']} is kept" if "keep" in p else ""),
    "acceptedValues": lambda p: f"Is {_values(p['allowedValues'])}",
    "valueRange": lambda p: f"Is {_bounds(p)}",
    "length": lambda p: f"Has {_bounds(p)} characters",
    "itemCount": lambda p: f"Has {_bounds(p)} items",
    "uniqueItems": lambda _: "Lists no item twice",
    "multipleOf": lambda p: f"Is a multiple of {_shown(p['multipleOf'])}",
    "pattern": lambda p: f"Fits the pattern {p['pattern']}",
    "type": _type,
    "expression": lambda p: (
        f"There is no row where {p['expression']}" + (", or where that is unknown" * (p["nulls"] == "fail"))
    ),
    "referentialIntegrity": lambda p: (
        f"Is found in {p['refDataset']}, as {_listed(p.get('refColumns') or [p['refColumn']], 'and')}"
    ),
    "rowCount": lambda p: _counted("rows", p) if _bounds(p) else "The table is not empty",
    "nullValues": lambda p: _counted("rows with no value", p),
    "missingValues": lambda p: _counted(f"rows with no value, or with {_values(p['missingValues'])},", p),
    "duplicateValues": lambda p: _counted("repeats", p),
    "invalidValues": _invalid_values,
    "freshness": _freshness,
    "frequency": lambda p: f"New rows arrive every {_shown(p['value'])} {p['unit']}{'' if p['value'] == 1 else 's'}",
    "query": _query,
    "reconciliation": _reconciliation,
    "anomaly": lambda p: f"Is no outlier: it is within {_shown(p['sigma'])} standard deviations of the average",
    "runAnomaly": lambda _: "The number of rows, and of bad ones, is in line with earlier runs",
    "drift": lambda _: "Its values are in line with those of earlier runs",
    "malformedLine": lambda _: "Every line of the file is a row",
}
