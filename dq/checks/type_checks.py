"""The implied `type` and `malformedLine` checks. Which are needed is known only once the catalog has been read."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from dq.contracts.model import Check, Dataset, Property
from dq.rules.builtin.malformed_line import MalformedLine
from dq.rules.builtin.type import OfType
from dq.rules.subject import Subject
from dq.sql.errors import Unmeasurable
from dq.sql.fields import columns_of_path


def type_check_name(dataset: Dataset, column: str) -> str:
    return f"{dataset.name}.{column}.{OfType.rule_name}"


def possible_names(dataset: Dataset) -> list[str]:
    declared = (*dataset.properties, *dataset.fields)
    return [type_check_name(dataset, each.name) for each in declared if each.logical_type or each.format]


def with_type_checks(
    checks: Sequence[Check], dataset: Dataset, subject: Subject, selected: Collection[str]
) -> list[Check]:
    """The checks, and one for each value's type that its column's type does not prove."""
    declared = {column: each for each in dataset.properties if (column := _column_of(each.column, subject))}
    implied = [*_implied(dataset, declared, subject, selected), *_on_fields(dataset, subject, selected)]
    every = [*_of_lines(checks, dataset, subject), *implied, *checks]
    return [check for check in every if not _is_needless(check, subject)]


def _of_lines(checks: Sequence[Check], dataset: Dataset, subject: Subject) -> Iterator[Check]:
    """It runs whatever is selected, because no other check sees such a line."""
    if subject.relation.raw_line and not any(isinstance(check.rule, MalformedLine) for check in checks):
        stated = (check for check in dataset.checks if isinstance(check.rule, MalformedLine))
        name, rule = f"{dataset.name}.{MalformedLine.rule_name}", MalformedLine.model_validate({})
        yield next(stated, Check(name, rule.rule_name, rule, stated_severity="blocking", origin="implied"))


def _implied(
    dataset: Dataset, declared: dict[str, Property], subject: Subject, selected: Collection[str]
) -> Iterator[Check]:
    taken = {check.name for check in dataset.checks}
    stated = {_column_of(check.column, subject) for check in dataset.checks if isinstance(check.rule, OfType)}
    for column in subject.relation.columns:
        each = declared.get(column.name) or Property(column.name, column.name)
        name, has_raw = type_check_name(dataset, each.name), subject.relation.raw_of(column.name)
        # Cells that could not be read are checked whatever is selected, because they cannot be published.
        is_wanted = (has_raw and subject.hands_rows_on) or ((each.logical_type or each.format) and name in selected)
        if is_wanted and column.name not in stated and name not in taken:
            yield _check_of(dataset, each)


def _on_fields(dataset: Dataset, subject: Subject, selected: Collection[str]) -> Iterator[Check]:
    """A field of a column that is absent has no value to test."""
    taken = {check.name for check in dataset.checks}
    stated = {check.column for check in dataset.checks if isinstance(check.rule, OfType)}
    for each in (*dataset.properties, *dataset.fields):
        name = type_check_name(dataset, each.name)
        is_wanted = name in selected and name not in taken and not stated & {each.name, each.column}
        # A file's objects may have been spread into columns that are named by their paths.
        is_inside = any(_column_of(column, subject) for column in (each.column, *columns_of_path(each.column)))
        if is_wanted and is_inside and not (each in dataset.properties and _column_of(each.column, subject)):
            yield _check_of(dataset, each)


def _check_of(dataset: Dataset, declared: Property) -> Check:
    rule = OfType.model_validate({"logicalType": declared.logical_type, "format": declared.format})
    name = type_check_name(dataset, declared.name)
    return Check(name, rule.rule_name, rule, declared.name, stated_severity="blocking", origin="implied")


def _is_needless(check: Check, subject: Subject) -> bool:
    if not (check.origin == "implied" and isinstance(check.rule, OfType)):
        return False
    try:
        return check.rule.is_proven(subject, subject.field(check.paths[0], in_lists=True))
    except Unmeasurable:
        return False


def _column_of(name: str | None, subject: Subject) -> str | None:
    try:
        return subject.column(name or "").name
    except Unmeasurable:
        return None
