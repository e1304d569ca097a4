from __future__ import annotations

from collections.abc import Sequence

from dq.rules.base import RowRule
from dq.rules.elements import or_no_list
from dq.rules.subject import Subject
from dq.sql import build, paths
from dq.sql.build import Sql
from dq.sql.fields import TableField


class UniqueItems(RowRule):
    """A row fails when its list has the same element twice, or is no list. NULL elements pass."""

    rule_name = "uniqueItems"
    dimension = "uniqueness"
    compares_values = False

    def requirement(self) -> str:
        return "no repeated element"

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        dialect, nested = subject.dialect, subject.dialect.nested
        element = paths.element_of(fields[0], dialect, declared=fields[0].declared_type == "array")
        key = dialect.key(element)
        if element.json is not None:
            is_nested = paths.is_object_or_array(element.json, dialect)
            key = dialect.exact(build.when(is_nested, nested.comparable_json(element.json), element.sql))
        return or_no_list(nested.has_duplicates(element.lists[-1], key), fields[0], dialect)
