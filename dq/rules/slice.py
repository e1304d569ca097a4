"""The row check that `replace_where` implies. No contract can name it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dq.rules.base import RowRule
from dq.rules.subject import Subject
from dq.sql.build import Sql
from dq.sql.columns import Column


class InSlice(RowRule):
    """A row fails when it is outside the slice that its batch replaces."""

    rule_name = "slice"
    dimension = "consistency"
    takes_column = "never"

    text: str
    outside: Any
    """The SQL tree that is TRUE for such a row."""

    def requirement(self) -> str:
        return f"within {self.text}"

    def test(self, subject: Subject, columns: Sequence[Column]) -> Sql:
        outside: Sql = self.outside
        return outside
