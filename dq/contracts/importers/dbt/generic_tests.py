"""The rule that replaces each dbt test. A function's parameters are the arguments that it understands.

`ref()` and `source()` are table names by now. A function raises ValueError if no rule means the same.
"""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from sqlglot import exp

from dq.contracts.edit.draft import DraftCheck
from dq.contracts.importers.dbt import conditions
from dq.core.options import flag
from dq.rules.params import as_typed, to_number
from dq.sql import build
from dq.sql.build import Sql

Checks = list[DraftCheck]


def _rule(rule: str, on: str | None = None, **params: Any) -> Checks:
    return [DraftCheck(rule=rule, column=on, params={k: v for k, v in params.items() if v is not None})]


def _bad_if(condition: Sql, on: str | None = None) -> Checks:
    return _rule("expression", on, expression=condition.sql())


def _flag(value: object) -> bool:
    return flag(as_typed(value))


def _bounds(minimum: Any, maximum: Any, strictly: Any) -> dict[str, Any]:
    if _flag(strictly):
        return {"mustBeGreaterThan": _unquoted(minimum), "mustBeLessThan": _unquoted(maximum)}
    return {"mustBeGreaterOrEqualTo": _unquoted(minimum), "mustBeLessOrEqualTo": _unquoted(maximum)}


def _unquoted(bound: Any) -> Any:
    """dbt pastes a bound into SQL, so a date is written with quotes of its own."""
    return bound.strip("'") if isinstance(bound, str) else bound


def not_null(column_name: str) -> Checks:
    return _rule("notNull", column_name)


def always_null(column_name: str) -> Checks:
    return _bad_if(build.not_null(conditions.column(column_name)), column_name)


def unique(column_name: str | None = None, columns: Any = None) -> Checks:
    key = columns or [column_name]
    return _rule("unique", columns=key) if len(key) > 1 else _rule("unique", key[0])


def primary_key(column_name: str | None = None, columns: Any = None) -> Checks:
    return [check for name in columns or [column_name] for check in not_null(name)] + unique(column_name, columns)


def unique_together(columns: Any, ignore_row_if: Any = None) -> Checks:
    """`unique` names the rows, so that they can be held. The query also finds the repeated keys with a NULL part."""
    if ignore_row_if not in (None, "any_value_is_missing", "all_values_are_missing"):
        raise ValueError(f"Its ignore_row_if {ignore_row_if!r} has no equivalent in dq.")
    if ignore_row_if == "any_value_is_missing":
        return unique(columns=columns)
    key = [conditions.column(name) for name in columns]
    listed = ", ".join(part.sql() for part in key)
    where = f" WHERE {build.any_of(map(build.not_null, key)).sql()}" if ignore_row_if else ""
    query = f"SELECT {listed} FROM {{object}}{where} GROUP BY {listed} HAVING COUNT(*) > 1"
    return _rule("unique", columns=columns) + _rule("query", query=query, wholeTable=True)


def accepted_values(column_name: str, values: Any, quote: Any = True) -> Checks:
    listed = values if _flag(quote) else [_unquoted(value) for value in values]
    return _rule("acceptedValues", column_name, allowedValues=listed)


def refused_values(column_name: str, values: Any, quote: Any = True) -> Checks:
    return _bad_if(build.one_of(conditions.column(column_name), conditions.values(values, _flag(quote))), column_name)


def relationships(column_name: str, to: str, field: str) -> Checks:
    return _rule("referentialIntegrity", column_name, refDataset=to, refColumn=field)


def foreign_key(to: str, column_name: Any = None, columns: Any = None, field: Any = None, fields: Any = None) -> Checks:
    ours, theirs = columns or [column_name], fields or [field]
    if len(ours) > 1 or len(theirs) > 1:
        return _rule("referentialIntegrity", columns=ours, refDataset=to, refColumns=theirs)
    return relationships(ours[0], to, theirs[0])


def accepted_range(column_name: str, min_value: Any = None, max_value: Any = None, inclusive: Any = True) -> Checks:
    return between(column_name, min_value, max_value, not _flag(inclusive))


def between(column_name: str, min_value: Any = None, max_value: Any = None, strictly: Any = False) -> Checks:
    return _rule("valueRange", column_name, **_bounds(min_value, max_value, strictly))


def is_true(expression: Any, column_name: str | None = None) -> Checks:
    return _bad_if(exp.Not(this=conditions.written(expression)), column_name)


def column_is_true(expression: Any, column_name: str | None = None) -> Checks:
    """On a column, dbt_utils takes the expression for what follows the column's name."""
    start = conditions.column(column_name).sql() if column_name else ""
    return is_true(f"{start} {expression}", column_name)


def not_empty(column_name: str, trim_whitespace: Any = True) -> Checks:
    return _rule("pattern", column_name, pattern="[^ ]" if _flag(trim_whitespace) else "(?s).")


def not_null_proportion(column_name: str, at_least: Any, group_by: Any = None) -> Checks:
    share = (Decimal(100) * (1 - to_number(at_least))).normalize()
    return _rule("notNull", column_name, failIfPercentGreaterThan=float(share), groupBy=group_by)


def matches(column_name: str, regex: Any, is_raw: Any = False, flags: Any = "") -> Checks:
    if flags not in ("", "c", "i"):
        raise ValueError(f"The regex flags {flags!r} have no equivalent in dq.")
    return _rule("pattern", column_name, pattern=f"(?i){regex}" if flags == "i" else regex)


def matches_list(column_name: str, regex_list: Any, match_on: Any = "any", is_raw: Any = 0, flags: Any = "") -> Checks:
    patterns = regex_list if match_on == "all" else ["|".join(f"(?:{regex})" for regex in regex_list)]
    return [check for regex in patterns for check in matches(column_name, regex, flags=flags)]


def like(wanted: bool, /, column_name: str, like_pattern: Any) -> Checks:
    condition = exp.Like(this=conditions.column(column_name), expression=build.text(str(like_pattern)))
    return _bad_if(build.negated(condition) if wanted else condition, column_name)


def length_between(column_name: str, min_value: Any = None, max_value: Any = None, strictly: Any = False) -> Checks:
    length = exp.Length(this=conditions.column(column_name))
    outside = zip((exp.LTE, exp.GTE) if _flag(strictly) else (exp.LT, exp.GT), (min_value, max_value), strict=True)
    tests = [sign(this=length, expression=conditions.number(bound)) for sign, bound in outside if bound is not None]
    if not tests:
        raise ValueError("It has no bound.")
    return _bad_if(build.any_of(tests), column_name)


def length_equal(column_name: str, value: Any) -> Checks:
    return length_between(column_name, value, value)


def pair_greater(column_a: Any, column_b: Any, or_equal: Any = False) -> Checks:
    sign = exp.LT if _flag(or_equal) else exp.LTE
    return _bad_if(sign(this=conditions.written(column_a), expression=conditions.written(column_b)))


def pair_equal(column_a: Any, column_b: Any) -> Checks:
    return _bad_if(exp.NEQ(this=conditions.written(column_a), expression=conditions.written(column_b)))


def within_deviations(column_name: str, sigma_threshold: Any = 3) -> Checks:
    return _rule("anomaly", column_name, sigma=sigma_threshold)


def recent(datepart: Any, interval: Any, column_name: Any = None, field: Any = None, group_by: Any = None) -> Checks:
    return _rule("freshness", field or column_name, mustBeLessThan=interval, unit=datepart, groupBy=group_by)


def rows_between(min_value: Any = None, max_value: Any = None, strictly: Any = False, group_by: Any = None) -> Checks:
    return _rule("rowCount", **_bounds(min_value, max_value, strictly), groupBy=group_by)


def rows_equal(value: Any, group_by: Any = None) -> Checks:
    return _rule("rowCount", mustBe=value, groupBy=group_by)


def rows_as_in(to: str, group_by: Any = None, compare_row_condition: Any = None) -> Checks:
    # Unless told otherwise, dq would scope the other table by `where` too, which dbt does not.
    return _rule("reconciliation", against=to, againstWhere=compare_row_condition or "1 = 1", groupBy=group_by)


def _figure(aggregate: str, column_name: str, **operators: Any) -> Checks:
    return _rule("query", column_name, query=f"SELECT {aggregate} FROM {{object}}", returns="value", **operators)


def figure_between(
    aggregate: str, /, column_name: str, min_value: Any = None, max_value: Any = None, strictly: Any = False
) -> Checks:
    return _figure(aggregate, column_name, **_bounds(min_value, max_value, strictly))


def distinct_count(operator: str, /, column_name: str, value: Any) -> Checks:
    return _figure(_DISTINCT, column_name, **{operator: value})


def at_least_one(column_name: str) -> Checks:
    return _figure("COUNT({property})", column_name, mustBeGreaterThan=0)


def not_constant(column_name: str) -> Checks:
    return _figure(_DISTINCT, column_name, mustNotBe=1)


_DISTINCT = "COUNT(DISTINCT {property})"

SYNONYMS = {
    "columns": ("combination_of_columns", "column_list", "column_names", "fk_column_names"),
    "column_name": ("fk_column_name",),
    "values": ("value_set",),
    "quote": ("quote_values",),
    "to": ("compare_model", "pk_table_name"),
    "field": ("pk_column_name", "timestamp_column"),
    "fields": ("pk_column_names", "to_columns"),
    "group_by": ("group_by_columns",),
}
"""The other names that dbt packages have for each argument."""

CONSTRAINTS: dict[str, Callable[..., Checks]] = {
    "not_null": not_null,
    "unique": unique,
    "primary_key": primary_key,
    "foreign_key": foreign_key,
    "check": is_true,
}
TESTS: dict[str, Callable[..., Checks]] = {
    "not_null": not_null,
    "unique": unique,
    "accepted_values": accepted_values,
    "relationships": relationships,
    "dbt_constraints.primary_key": primary_key,
    "dbt_constraints.unique_key": unique,
    "dbt_constraints.foreign_key": foreign_key,
    "dbt_utils.accepted_range": accepted_range,
    "dbt_utils.at_least_one": at_least_one,
    "dbt_utils.equal_rowcount": rows_as_in,
    "dbt_utils.expression_is_true": column_is_true,
    "dbt_utils.not_accepted_values": refused_values,
    "dbt_utils.not_constant": not_constant,
    "dbt_utils.not_empty_string": not_empty,
    "dbt_utils.not_null_proportion": not_null_proportion,
    "dbt_utils.recency": recent,
    "dbt_utils.relationships_where": relationships,
    "dbt_utils.unique_combination_of_columns": unique_together,
    "dbt_expectations.expression_is_true": is_true,
    "dbt_expectations.expect_column_distinct_count_to_equal": partial(distinct_count, "mustBe"),
    "dbt_expectations.expect_column_distinct_count_to_be_greater_than": partial(distinct_count, "mustBeGreaterThan"),
    "dbt_expectations.expect_column_distinct_count_to_be_less_than": partial(distinct_count, "mustBeLessThan"),
    "dbt_expectations.expect_column_distinct_values_to_be_in_set": accepted_values,
    "dbt_expectations.expect_column_max_to_be_between": partial(figure_between, "MAX({property})"),
    "dbt_expectations.expect_column_mean_to_be_between": partial(figure_between, "AVG({property})"),
    "dbt_expectations.expect_column_min_to_be_between": partial(figure_between, "MIN({property})"),
    "dbt_expectations.expect_column_sum_to_be_between": partial(figure_between, "SUM({property})"),
    "dbt_expectations.expect_column_unique_value_count_to_be_between": partial(figure_between, _DISTINCT),
    "dbt_expectations.expect_column_pair_values_A_to_be_greater_than_B": pair_greater,
    "dbt_expectations.expect_column_pair_values_to_be_equal": pair_equal,
    "dbt_expectations.expect_column_value_lengths_to_be_between": length_between,
    "dbt_expectations.expect_column_value_lengths_to_equal": length_equal,
    "dbt_expectations.expect_column_values_to_be_between": between,
    "dbt_expectations.expect_column_values_to_be_in_set": accepted_values,
    "dbt_expectations.expect_column_values_to_be_null": always_null,
    "dbt_expectations.expect_column_values_to_be_unique": unique,
    "dbt_expectations.expect_column_values_to_be_within_n_stdevs": within_deviations,
    "dbt_expectations.expect_column_values_to_match_like_pattern": partial(like, True),
    "dbt_expectations.expect_column_values_to_match_regex": matches,
    "dbt_expectations.expect_column_values_to_match_regex_list": matches_list,
    "dbt_expectations.expect_column_values_to_not_be_in_set": refused_values,
    "dbt_expectations.expect_column_values_to_not_be_null": not_null,
    "dbt_expectations.expect_column_values_to_not_match_like_pattern": partial(like, False),
    "dbt_expectations.expect_compound_columns_to_be_unique": partial(
        unique_together, ignore_row_if="all_values_are_missing"
    ),
    "dbt_expectations.expect_grouped_row_values_to_have_recent_data": recent,
    "dbt_expectations.expect_row_values_to_have_recent_data": recent,
    "dbt_expectations.expect_table_row_count_to_be_between": rows_between,
    "dbt_expectations.expect_table_row_count_to_equal": rows_equal,
    "dbt_expectations.expect_table_row_count_to_equal_other_table": rows_as_in,
}
