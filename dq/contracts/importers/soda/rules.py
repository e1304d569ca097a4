"""The rules that give a Soda check's verdict. Each function raises ValueError where none would."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from decimal import Decimal
from typing import Any, NamedTuple

from dq.contracts.edit.to_odcs import Document
from dq.contracts.importers.imported import checked_rule, scalar
from dq.contracts.importers.soda import bad_values
from dq.contracts.importers.soda.bad_values import BadValues, by_sql
from dq.contracts.importers.soda.check import SodaCheck
from dq.contracts.importers.soda.thresholds import Threshold

_AGGREGATES = {
    **{name: f"{name.upper()}({{property}})" for name in ("min", "max", "avg", "sum")},
    **{f"{name}_length": f"{name.upper()}(LENGTH({{property}}))" for name in ("min", "max", "avg")},
    **{name: f"{name.upper()}({{property}})" for name in ("stddev", "stddev_pop", "stddev_samp")},
    **{name: f"{name.upper()}({{property}})" for name in ("variance", "var_pop", "var_samp")},
}
_MINUTES = {"day": 1440, "hour": 60, "minute": 1}


class _Rule(NamedTuple):
    name: str
    column: str | None
    params: dict[str, Any]


def rules_of(check: SodaCheck) -> list[Document]:
    """`quality` entries: for each of its thresholds, one or more."""
    translate = _TRANSLATIONS.get(check.metric) or (_aggregate if check.metric in _AGGREGATES else None)
    if translate is None:
        raise ValueError("No rule matches this check.")
    if not check.thresholds:
        raise ValueError("It has no threshold.")
    entries = []
    for threshold in check.thresholds:
        unread = deepcopy(check)
        name = unread.settings.pop("name", None)
        rules = translate(unread, threshold)
        if unread.settings:
            raise ValueError(f"Its setting {next(iter(unread.settings))} has no equivalent in dq.")
        check.differences = list(dict.fromkeys(unread.differences))
        for rule in rules:
            params = {"name": name, "where": unread.where} | rule.params
            entries.append(checked_rule(rule.name, rule.column, params, threshold.severity))
    return entries


def both(*conditions: Any) -> str | None:
    stated = [scalar(condition, "filter").strip() for condition in conditions if condition]
    return " AND ".join(map(_bracketed, stated)) if len(stated) > 1 else next(iter(stated), None)


def _bracketed(condition: str) -> str:
    # A comment would swallow the bracket.
    return f"({condition}\n)" if "--" in condition else f"({condition})"


def _row_count(check: SodaCheck, threshold: Threshold) -> list[_Rule]:
    return [_Rule("rowCount", None, threshold.operators)]


def _missing(check: SodaCheck, threshold: Threshold) -> list[_Rule]:
    is_null = f"{check.column.sql()} IS NULL"
    others = bad_values.missing(check)
    sql = " OR ".join([is_null, *(str(each.sql) for each in others)])
    if not others:
        return _counted(check, threshold, BadValues("notNull", {}, sql))
    is_a_list = [each.rule for each in others] == ["missingValues"]
    return _counted(check, threshold, others[0]._replace(sql=sql) if is_a_list else by_sql(sql))


def _invalid(check: SodaCheck, threshold: Threshold) -> list[_Rule]:
    """A value that is missing is not invalid as well."""
    is_present = both(*(f"NOT ({each.sql})" for each in bad_values.missing(check)))
    tests = list(bad_values.invalid(check))
    if not tests:
        raise ValueError("It does not say which values are valid.")
    most = check.most(threshold)
    if most == 0 or (most is not None and len(tests) == 1 and not (is_present and check.is_percent)):
        check.where = both(check.where, is_present)
        return [rule for test in tests for rule in _counted(check, threshold, test)]
    if any(test.sql is None for test in tests):
        raise ValueError("A format or a reference can be counted only by itself, against an upper limit.")
    return _counted(check, threshold, by_sql(str(both(is_present, " OR ".join(str(test.sql) for test in tests)))))


def _failed_rows(check: SodaCheck, threshold: Threshold) -> list[_Rule]:
    if "expression" in check.settings:
        return _counted(check, threshold, by_sql(scalar(check.settings.pop("expression"), "condition").strip()))
    if check.is_percent:
        raise ValueError("dq cannot take a percentage of the rows that a query returns.")
    operators = {} if check.most(threshold) == 0 else threshold.operators
    return [_own_query(check, operators)]


def _counted(check: SodaCheck, threshold: Threshold, bad: BadValues) -> list[_Rule]:
    """A row rule wherever the threshold is an upper limit, so that the bad rows can be shown and held."""
    column, most = check.columns[0].name if check.columns else None, check.most(threshold)
    if most is None:
        count = f"COUNT(CASE WHEN {_bracketed(str(bad.sql))} THEN 1 END)"
        return [_figure(check, threshold, f"{_share(check, count, 'COUNT(*)')} FROM {{object}}")]
    level = "fail" if threshold.severity == "blocking" else "warn"
    tolerance = f"{level}If{'Percent' * check.is_percent}GreaterThan"
    return [_Rule(bad.rule, column, bad.params | ({tolerance: most} if most else {}))]


def _duplicate(check: SodaCheck, threshold: Threshold) -> list[_Rule]:
    """Soda 3 counts the keys that repeat. Soda 4 counts surplus rows, and NULL is a value in a key of several."""
    if not check.columns:
        raise ValueError("It needs a column.")
    names, key = [column.name for column in check.columns], ", ".join(column.sql() for column in check.columns)
    nulls_count = check.soda_version == 4 and len(names) > 1
    if check.soda_version == 4 and not nulls_count:
        check.where = both(check.where, *(f"NOT ({each.sql})" for each in bad_values.missing(check)))
    is_whole = " AND ".join(f"{column.sql()} IS NOT NULL" for column in check.columns)
    copies = f"SELECT COUNT(*) AS copies FROM {{object}}{'' if nulls_count else f' WHERE {is_whole}'} GROUP BY {key}"
    count, total = "COUNT(CASE WHEN copies > 1 THEN 1 END)", "(SELECT COUNT(*) FROM {object})"
    if check.soda_version == 4:
        count, total = "COALESCE(SUM(copies - 1), 0)", "SUM(copies)"
    figure = _figure(check, threshold, f"{_share(check, count, total)} FROM ({copies}) AS dq_keys")
    if check.most(threshold) != 0:
        return [figure]
    unique = _Rule("unique", None, {"columns": names}) if len(names) > 1 else _Rule("unique", names[0], {})
    return [unique, figure] if nulls_count else [unique]


def _aggregate(check: SodaCheck, threshold: Threshold) -> list[_Rule]:
    return [
        _figure(check, threshold, f"{_AGGREGATES[check.metric]} FROM {{object}}")._replace(column=check.column.name)
    ]


def _own_metric(check: SodaCheck, threshold: Threshold) -> list[_Rule]:
    if "expression" in check.settings:
        expression = scalar(check.settings.pop("expression"), "expression").strip()
        return [_figure(check, threshold, f"{expression}\nFROM {{object}}")]
    return [_own_query(check, {"returns": "value", **threshold.operators})]


def _own_query(check: SodaCheck, params: dict[str, Any]) -> _Rule:
    """Soda runs it as it is written, whatever the filter."""
    query = scalar(check.settings.pop("query", None), "query").strip().replace("{table_name}", "{object}")
    return _Rule("query", None, {"where": None, "query": query, "wholeTable": True, **params})


def _figure(check: SodaCheck, threshold: Threshold, selected: str) -> _Rule:
    column = check.columns[0].name if len(check.columns) == 1 else None
    return _Rule(
        "query", column, {"query": f"SELECT {selected}", "returns": "value", "wholeTable": True, **threshold.operators}
    )


def _share(check: SodaCheck, count: str, total: str) -> str:
    return f"COALESCE(100.0 * {count} / NULLIF({total}, 0), 0)" if check.is_percent else count


def _freshness(check: SodaCheck, threshold: Threshold) -> list[_Rule]:
    unit = scalar(check.settings.pop("unit", "minute"), "unit")
    age = threshold.operators.get("mustBeLessThan", threshold.operators.get("mustBeLessOrEqualTo"))
    if age is None or len(threshold.operators) > 1 or unit not in _MINUTES:
        raise ValueError("Its threshold is not an upper limit in days, hours or minutes.")
    minutes: Decimal = age * _MINUTES[unit]
    unit = next((name for name, size in _MINUTES.items() if minutes % size == 0), "minute")
    return [_Rule("freshness", check.column.name, {"mustBeLessThan": minutes / _MINUTES[unit], "unit": unit})]


def _reference(check: SodaCheck, threshold: Threshold) -> list[_Rule]:
    table, theirs = check.settings.pop("table"), check.settings.pop("columns")
    if len(theirs) != len(check.columns):
        raise ValueError("Its two lists of columns differ in length.")
    if check.settings.pop("must_not_exist"):
        pairs = zip(check.columns, theirs, strict=True)
        same = " AND ".join(f"dq_theirs.{b.sql()} = dq_ours.{a.sql()}" for a, b in pairs)
        found = f"SELECT 1 FROM {table} AS dq_theirs WHERE {same}"
        return [_Rule("query", None, {"query": f"SELECT * FROM {{object}} AS dq_ours WHERE EXISTS ({found})"})]
    if len(theirs) == 1:
        return [_Rule("referentialIntegrity", check.column.name, {"refDataset": table, "refColumn": theirs[0].name})]
    keys = {"columns": [each.name for each in check.columns], "refColumns": [each.name for each in theirs]}
    # Soda also fails a key that is only partly NULL.
    partly = both(*(" OR ".join(f"{each.sql()} IS {word}" for each in check.columns) for word in ("NULL", "NOT NULL")))
    return [
        _Rule("referentialIntegrity", None, {"refDataset": table, **keys}),
        _Rule("expression", None, {"expression": partly}),
    ]


def _same_row_count(check: SodaCheck, threshold: Threshold) -> list[_Rule]:
    theirs = check.settings.pop("where", None) or (check.where and "1 = 1")
    return [_Rule("reconciliation", None, {"against": check.settings.pop("table"), "againstWhere": theirs})]


_TRANSLATIONS: dict[str, Callable[[SodaCheck, Threshold], list[_Rule]]] = {
    "row_count": _row_count,
    "missing": _missing,
    "invalid": _invalid,
    "duplicate": _duplicate,
    "failed_rows": _failed_rows,
    "metric": _own_metric,
    "freshness": _freshness,
    "values in": _reference,
    "same as": _same_row_count,
}
