"""Incremental checks: which rows lie past the high-water mark of the last run that did not fail."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from sqlglot import exp

from dq.backends.base.session import Session
from dq.checks.masking import is_masked, sensitive_columns
from dq.checks.request import CheckRequest
from dq.core.errors import UsageError
from dq.core.high_water import HighWater, MarkKey
from dq.core.run import now
from dq.rules import literals
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import MOMENTS, NUMBERS, Column
from dq.sql.fields import TableField


@dataclass(frozen=True)
class Increment:
    rows: Sql | None
    """The condition on the rows to judge. None is every row, and the mark then starts afresh."""
    description: str
    """That condition in words, or why every row is judged."""
    reached: HighWater | None
    """Where the mark goes if the run does not fail."""


class IncrementalColumn:
    """The column that `incremental` names, in the table under check."""

    def __init__(self, session: Session, request: CheckRequest, subject: Subject) -> None:
        self._session = session
        self._request = request
        self._subject = subject
        self._column = subject.column(request.options.incremental or "")
        self._lookback = _lookback(self._column, request.options.lookback)

    @property
    def is_sensitive(self) -> bool:
        sensitive = sensitive_columns(self._request.own_dataset, self._subject.relation)
        return is_masked(TableField.of(self._column), sensitive)

    def mark_key(self, sources: Sequence[object]) -> MarkKey:
        """`sources` tell apart the files that are checked, and the tables that stand for other datasets."""
        request, subject, backend = self._request, self._subject, self._session.backend
        contract, dataset, table = request.contract, request.own_dataset, subject.relation.name
        place = None if backend.is_attached(table) else backend.ref(table)
        # Rows that passed a narrower run, or an earlier edit of the contract, are not verified for this one.
        scopes = [subject.scope(check.rule.where) for check in dataset.checks if check.rule and check.rule.where]
        stated = [subject.dialect.render(scope) for scope in (subject.scope(None), *scopes) if scope is not None]
        chosen = request.options.globs, stated, *request.options.excluded_globs
        # Quarantine moves its mark past bad rows, which stay in the source, so no other policy may use that mark.
        # Its key is still that of release 0.1.0, since with a new mark it would hold those rows again.
        policy = [] if request.options.on_fail == "quarantine" else [{"on_fail": request.options.on_fail}]
        variant = repr((contract.checksum, backend.address, *chosen, *policy, *sources, *contract.variables.items()))
        return MarkKey(contract.id, contract.version, dataset.name, place, request.options.incremental or "", variant)

    def all_rows(self, reason: str) -> Increment:
        return Increment(None, f"All rows were checked: {reason}.", self._greatest(None))

    def rows_past(self, mark: HighWater) -> Increment:
        column = self._column
        if not self._is_comparable(mark.value):
            return self.all_rows(f"{column.name} has changed its type")
        top = self._greatest(mark.value)
        if top is None:
            return self.all_rows("the table no longer reaches its high-water mark")
        start: Any = mark.value
        if self._lookback:
            start -= self._lookback
        inclusive = bool(self._lookback) or self._has_late_rows_at(mark, top)
        rows = build.any_of([self._compared(exp.GTE if inclusive else exp.GT, start), build.is_null(column.sql)])
        return Increment(rows, f"{column.name} {'>=' if inclusive else '>'} {start}, or NULL", top)

    def _has_late_rows_at(self, mark: HighWater, top: HighWater) -> bool:
        """Rows can arrive later with the very value of the mark, as they do all day in a DATE column."""
        at_mark = top if top.value == mark.value else self._at(mark.value)
        return at_mark.rows_at != mark.rows_at

    def _is_comparable(self, value: object) -> bool:
        if self._column.kind in NUMBERS:
            return isinstance(value, Decimal)
        return isinstance(value, date) and isinstance(value, datetime) == (self._column.kind != "date")

    def _compared(self, comparison: literals.Comparison, value: Any) -> Sql:
        return literals.compared(self._column, comparison, value, self._subject.dialect)

    def _greatest(self, least: Any) -> HighWater | None:
        """A value in the future, or one that is not finite, is a placeholder: as a mark it would hide later rows."""
        ceiling = now() if self._column.kind in MOMENTS else Decimal("1e37")
        conditions = [self._compared(exp.LTE, ceiling)] if self._column.kind != "integer" else []
        conditions += [] if least is None else [self._compared(exp.GTE, least)]
        value = self._measure(exp.Max(this=self._subject.dialect.numeric(self._column)), conditions)
        return None if value is None else self._at(value if isinstance(value, date) else Decimal(str(value)))

    def _at(self, value: Any) -> HighWater:
        ends = [self._compared(exp.GTE, value), self._compared(exp.LTE, value)]
        return HighWater(value, int(self._measure(build.count_rows(), ends)))

    def _measure(self, aggregate: Sql, conditions: list[Sql]) -> Any:
        where = build.both(self._subject.scope(None), *conditions)
        return self._session.query(build.select([aggregate], self._subject.source, where)).rows[0][0]


def _lookback(column: Column, lookback: timedelta | float | None) -> timedelta | Decimal | None:
    if column.kind not in NUMBERS | MOMENTS | {"null"}:
        raise UsageError(f"incremental needs a number, date or timestamp, but {column.name} is {column.type}.")
    if lookback is None or column.kind == "null":
        return None
    if isinstance(lookback, timedelta) != (column.kind in MOMENTS):
        wanted = "a timedelta" if column.kind in MOMENTS else "a number"
        raise UsageError(f"{column.name} is {column.type}, so lookback must be {wanted}, not {lookback!r}.")
    if not isinstance(lookback, timedelta):
        return abs(Decimal(str(lookback)))
    if column.kind == "date":
        return timedelta(days=math.ceil(abs(lookback) / timedelta(days=1)))
    return abs(lookback)
