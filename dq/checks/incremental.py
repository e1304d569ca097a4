"""Incremental checks: row rules judge only the rows past the last run that did not fail."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from sqlglot import exp

from dq.backends.base.session import Session
from dq.checks.request import Job
from dq.core.errors import StoreError, UsageError
from dq.core.report import Report
from dq.core.run import now
from dq.rules import literals
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import MOMENTS, NUMBERS, Column
from dq.store.marks import HighWater, MarkKey, advance_mark, read_mark

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Step:
    key: MarkKey
    reached: HighWater | None
    restart: bool


class Increment:
    """Give `new_rows` to the job, pass its report through `described`, and `advance` once the run has held."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._covered = ""
        self._step: _Step | None = None
        self._rows: Sql | None = None

    def new_rows(self, session: Session, subject: Subject) -> Sql | None:
        """None is every row. Worked out once, so that a second pass over the good rows covers the same ones."""
        if self._step is None:
            self._rows = self._plan(session, subject)
        return self._rows

    def described(self, report: Report) -> Report:
        if self._rows is None:
            return replace(report, notes=[*report.notes, self._covered]) if self._covered else report
        return replace(report, scope=", ".join(filter(None, [report.scope, self._covered])))

    def advance(self) -> None:
        if self._step and (reached := self._step.reached):
            try:
                advance_mark(self._step.key, reached.value, reached.rows_at, restart=self._step.restart)
            except StoreError as error:
                log.warning("The high-water mark stays where it was, so these rows will be checked again. %s", error)

    def _plan(self, session: Session, subject: Subject) -> Sql | None:
        column = subject.column(self._job.options.incremental or "")
        lookback = self._lookback(column)
        key, reading = self._key(session, subject), _Reading(session, subject, column)
        reason = "this contract version has no earlier run that held"
        try:
            mark = read_mark(key)
        except StoreError:
            mark, reason = None, "the store, which keeps the high-water mark, cannot be read"
        if mark and not reading.is_comparable(mark.value):
            mark, reason = None, f"{column.name} has changed its type"
        top = reading.greatest(mark.value if mark else None)
        if mark is None or top is None:
            top = top or (reading.greatest(None) if mark else None)
            reason = "the table no longer reaches its high-water mark" if mark else reason
            self._step, self._covered = _Step(key, top, restart=True), f"All rows were checked: {reason}."
            return None
        self._step = _Step(key, top, restart=False)
        start: Any = mark.value
        if lookback:
            start -= lookback
        # Rows can arrive later with the very value of the mark, as they do all day in a DATE column.
        tied = bool(lookback) or (top if top.value == mark.value else reading.at(mark.value)).rows_at != mark.rows_at
        self._covered = f"{column.name} {'>=' if tied else '>'} {start}, or NULL"
        return build.any_of([reading.compared(exp.GTE if tied else exp.GT, start), build.is_null(column.sql)])

    def _key(self, session: Session, subject: Subject) -> MarkKey:
        job, table = self._job, subject.relation.name
        place = None if session.backend.is_attached(table) else session.backend.ref(table)
        # Rows that passed a narrower run, or an earlier edit of the contract, are not verified for this one.
        scopes = [
            subject.scope(check.rule.where) for check in job.own_dataset.checks if check.rule and check.rule.where
        ]
        stated = [session.dialect.render(scope) for scope in (subject.scope(None), *scopes) if scope is not None]
        variant = repr((job.contract.checksum, session.backend.address, job.options.globs, stated))
        return MarkKey(
            job.contract.id, job.contract.version, job.own_dataset.name, place, job.options.incremental or "", variant
        )

    def _lookback(self, column: Column) -> timedelta | Decimal | None:
        lookback = self._job.options.lookback
        if column.kind not in NUMBERS | MOMENTS | {"null"}:
            raise UsageError(f"incremental needs a number, date or timestamp, but {column.name} is {column.type}.")
        if lookback is None or column.kind == "null":
            return None
        if isinstance(lookback, timedelta) != (column.kind in MOMENTS):
            wanted = "a timedelta" if column.kind in MOMENTS else "a number"
            raise UsageError(f"{column.name} is {column.type}, so lookback must be {wanted}, not {lookback!r}.")
        if not isinstance(lookback, timedelta):
            return abs(Decimal(str(lookback)))
        return timedelta(days=-(-abs(lookback) // timedelta(days=1))) if column.kind == "date" else abs(lookback)


@dataclass
class _Reading:
    session: Session
    subject: Subject
    column: Column

    def is_comparable(self, value: object) -> bool:
        if self.column.kind in NUMBERS:
            return isinstance(value, Decimal)
        return isinstance(value, date) and isinstance(value, datetime) == (self.column.kind != "date")

    def compared(self, comparison: literals.Comparison, value: Any) -> Sql:
        return literals.compared(self.column, comparison, value, self.subject.dialect)

    def greatest(self, least: Any) -> HighWater | None:
        """A value that lies ahead, or is not finite, is a placeholder: as a mark it would hide every row to come."""
        ceiling = now() if self.column.kind in MOMENTS else Decimal("1e37")
        conditions = [self.compared(exp.LTE, ceiling)] if self.column.kind != "integer" else []
        conditions += [] if least is None else [self.compared(exp.GTE, least)]
        value = self._one(exp.Max(this=self.subject.dialect.numeric(self.column)), conditions)
        return None if value is None else self.at(value if isinstance(value, date) else Decimal(str(value)))

    def at(self, value: Any) -> HighWater:
        ends = [self.compared(exp.GTE, value), self.compared(exp.LTE, value)]
        return HighWater(value, int(self._one(build.count_rows(), ends)))

    def _one(self, aggregate: Sql, conditions: list[Sql]) -> Any:
        where = build.both(self.subject.scope(None), *conditions)
        return self.session.query(build.select([aggregate], self.subject.source, where)).rows[0][0]
