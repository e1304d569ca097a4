from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from pydantic import model_validator
from sqlglot import exp

from dq.rules.base import RowRule
from dq.rules.elements import or_no_list
from dq.rules.params import Amount
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql import build, paths
from dq.sql.build import Sql
from dq.sql.fields import TableField


class ItemCount(RowRule):
    """A row fails when its list has too few or too many elements, or is no list. A NULL list passes."""

    rule_name = "itemCount"
    compares_values = False
    parameter_roles: ClassVar[Roles] = {"min_items": Role.MINIMUM, "max_items": Role.MAXIMUM}

    min_items: Amount | None = None
    max_items: Amount | None = None

    @model_validator(mode="after")
    def _needs_a_bound(self) -> ItemCount:
        if self.min_items is None and self.max_items is None:
            raise ValueError("needs minItems or maxItems")
        return self

    def requirement(self) -> str:
        bounds = (("at least", self.min_items), ("at most", self.max_items))
        return " and ".join(f"{words} {bound:f}" for words, bound in bounds if bound is not None) + " elements"

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        element = paths.element_of(fields[0], subject.dialect, declared=fields[0].declared_type == "array")
        size = subject.dialect.nested.size(element.lists[-1].list)
        bounds = ((exp.LT, self.min_items), (exp.GT, self.max_items))
        tests = (outside(this=size, expression=build.number(n)) for outside, n in bounds if n is not None)
        return or_no_list(build.any_of(tests), fields[0], subject.dialect)
