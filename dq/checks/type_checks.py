"""The implied `type` checks. Which columns need one is known only once the catalog has been read."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from dq.contracts.model import Check, Dataset, Property
from dq.rules.builtin.type import OfType
from dq.rules.subject import Subject
from dq.sql.errors import Unmeasurable


def type_check_name(dataset: Dataset, column: str) -> str:
    return f"{dataset.name}.{column}.{OfType.rule_name}"


def possible_names(dataset: Dataset) -> list[str]:
    return [type_check_name(dataset, each.name) for each in dataset.properties if each.logical_type or each.format]


def with_type_checks(
    checks: Sequence[Check], dataset: Dataset, subject: Subject, selected: Collection[str]
) -> list[Check]:
    """The checks, and one for each value's type that its column's type does not prove."""
    declared = {column: each for each in dataset.properties if (column := _column_of(each.column, subject))}
    every = [*_implied(dataset, declared, subject, selected), *checks]
    return [check for check in every if not _is_needless(check, subject)]


def _implied(
    dataset: Dataset, declared: dict[str, Property], subject: Subject, selected: Collection[str]
) -> Iterator[Check]:
    taken = {check.name for check in dataset.checks}
    stated = {_column_of(check.column, subject) for check in dataset.checks if isinstance(check.rule, OfType)}
    for column in subject.relation.columns:
        each = declared.get(column.name) or Property(column.name, column.name)
        name, has_raw = type_check_name(dataset, each.name), subject.relation.raw_of(column.name)
        # Cells that could not be read are checked whatever is selected, because they cannot be published.
        is_wanted = has_raw or ((each.logical_type or each.format) and name in selected)
        if is_wanted and column.name not in stated and name not in taken:
            rule = OfType.model_validate({"logicalType": each.logical_type, "format": each.format})
            yield Check(name, rule.rule_name, rule, each.name, stated_severity="blocking", origin="implied")


def _is_needless(check: Check, subject: Subject) -> bool:
    if not (check.origin == "implied" and isinstance(check.rule, OfType)):
        return False
    try:
        return check.rule.is_proven(subject, subject.field(check.paths[0]))
    except Unmeasurable:
        return False


def _column_of(name: str | None, subject: Subject) -> str | None:
    try:
        return subject.column(name or "").name
    except Unmeasurable:
        return None
