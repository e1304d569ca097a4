"""From a rule's test of one value to its test of a row, where that value is inside JSON or lists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from sqlglot import exp

from dq.rules.measures import BadRows, KeyLookup
from dq.rules.subject import Subject
from dq.sql import build, paths
from dq.sql.build import Sql
from dq.sql.dialect import Dialect
from dq.sql.errors import Unmeasurable
from dq.sql.fields import TableField, lists_of
from dq.sql.nested import JsonType, has_subquery

_Test = TypeVar("_Test", bound=Sql | KeyLookup)


def in_any_element(fields: Sequence[TableField], condition: Sql, dialect: Dialect) -> Sql:
    """TRUE for a row if the condition is for any element. An empty or NULL list has none."""
    for elements in reversed(lists_of(fields)):
        condition = dialect.nested.any_element(elements, condition)
    return condition


def is_missing(field: TableField, dialect: Dialect) -> Sql:
    """NULL, JSON's null, or inside a column also NaN: JSON has no NaN, and pandas has made it NULL already."""
    if field.kind == "json":
        return dialect.nested.is_null(field)
    nan: Sql | None = None
    if field.json is not None and field.json_text is not None:
        nan = exp.EQ(this=field.json_text, expression=build.text("NaN"))
        if not (field.stored and dialect.may_hold_nan(field.stored)):
            nan = build.all_of([nan, dialect.nested.json_is(field.json, "number")])
    elif field.path.steps and dialect.may_hold_nan(field):
        nan = dialect.is_nan(field.sql)
    return field.is_null if nan is None else build.any_of([field.is_null, nan])


def or_no_list(test: Sql, field: TableField, dialect: Dialect) -> Sql:
    """The test of a list, which a JSON value that is no list fails too."""
    is_other = paths.is_other_than("array", field, dialect)
    return test if is_other is None else build.any_of([test, is_other])


def has_other_than(wanted: JsonType, container: TableField, dialect: Dialect) -> Sql:
    """TRUE for a row in which a path meets a JSON value that it cannot lead into."""
    is_other = paths.is_other_than(wanted, container, dialect)
    return build.never() if is_other is None else in_any_element([container], is_other, dialect)


def joined_elements(fields: Sequence[TableField], dialect: Dialect) -> list[exp.Join]:
    """The joins that give a row for each element on these fields' paths."""
    return [dialect.nested.row_for_each(elements) for elements in lists_of(fields)]


def row_test(
    subject: Subject, fields: Sequence[TableField], test: Sql | KeyLookup, scope: Sql | None
) -> Sql | KeyLookup:
    if any(field.path.steps and field.json is None for field in fields):
        test = _supported(test, subject.dialect)
    if not lists_of(fields):
        return test
    if not (isinstance(test, KeyLookup) or has_subquery(test)):
        return in_any_element(fields, test, subject.dialect)
    # Few engines can join inside a loop over a list. So the bad elements are found with a row for each, and their
    # rows are found again by the whole values of the columns, which decide the verdict.
    dialect = subject.dialect
    columns = {field.path.column: subject.relation.find(field.path.column) for field in fields}
    key = [dialect.exact(dialect.text(column)) for column in columns.values() if column]
    where, joins = BadRows(test, scope).where(), joined_elements(fields, dialect)
    listed = build.select(KeyLookup.parts(key), subject.source, where, joins=joins, distinct=True)
    return KeyLookup(key, listed, bad_if_found=True)


def _supported(test: Sql | KeyLookup, dialect: Dialect) -> Sql | KeyLookup:
    """A lookup is written with IN where its subquery could not refer to a field of the outer row's struct."""
    if dialect.nested.correlates_fields or not isinstance(test, KeyLookup):
        return test
    parts = [build.column(part.alias) for part in KeyLookup.parts(test.key)]
    listed = build.select(parts, build.derived(test.listed, "dq_keys"), build.all_of(map(build.not_null, parts)))
    key = exp.Tuple(expressions=list(test.key)) if len(parts) > 1 else exp.Paren(this=test.key[0])
    is_found = exp.In(this=key, query=exp.Subquery(this=listed))
    return build.all_of([*map(build.not_null, test.key), is_found if test.bad_if_found else build.negated(is_found)])


def typed_test(field: TableField, test: Callable[[TableField], _Test], dialect: Dialect) -> _Test | Sql:
    """The test of a value. One inside JSON is tested as what it is in that row: a number, a boolean or text."""
    *others, (_, otherwise) = paths.by_json_type(field, dialect)
    default = test(otherwise)
    if not others:
        return default
    if isinstance(default, KeyLookup):
        return test(field)
    cases = []
    for applies, typed in others:
        # What does not suit the rule, such as a number for a date's bounds, is left to fail as text.
        with suppress(Unmeasurable):
            cases.append(exp.If(this=applies, true=test(typed)))
    return exp.Case(ifs=cases, default=default) if cases else default
