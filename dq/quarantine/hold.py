"""Holding a run's bad rows: the one way by which a row gets into a quarantine table."""

from __future__ import annotations

import secrets
from collections.abc import Collection
from dataclasses import replace

from sqlglot import exp

from dq.checks.samples import as_row, shown
from dq.core import options, settings
from dq.core.names import TableName
from dq.core.report import HeldRows, Report
from dq.core.run import RunContext
from dq.quarantine.failed_checks import FAILED_CHECKS, broke
from dq.quarantine.origin import Origin
from dq.quarantine.table import (
    CONTRACT,
    HELD_AT,
    ORIGIN,
    REPORT_ID,
    ROW_ID,
    RUN_COLUMNS,
    STATE,
    QuarantineTable,
    data_columns,
    equals,
)
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Relation
from dq.writes.batch import Batch
from dq.writes.commit import PendingWrite
from dq.writes.conform import as_type_of
from dq.writes.row_ids import (
    CONTENT_ID,
    FINGERPRINT,
    among,
    fingerprint_as,
    fingerprint_in,
    fingerprint_of_converted,
    with_ids,
)
from dq.writes.stage import Stage


class Hold:
    """`stage_rows` comes before the write's transaction, `put` inside it, and `described` after it."""

    def __init__(self, stage: Stage, table: TableName, report_id: str) -> None:
        """`table` is the one that the rows are held back from."""
        self._stage = stage
        self._writer = stage.writer
        self._report_id = report_id
        self._of_run = equals(REPORT_ID, report_id)
        self.table = QuarantineTable.beside(stage.session, table)
        self.rows: Relation | None = None

    def held_by(self, report_id: str) -> Sql | None:
        """For the ledger: a query for the fingerprint and the state of each row that an earlier try held."""
        values = [build.named(fingerprint_in(build.column(CONTENT_ID)), FINGERPRINT), build.column(STATE)]
        return self.table.select(values, equals(REPORT_ID, report_id)) if self.table.relation else None

    def stage_rows(self, bad_rows: Sql, batch: Batch) -> None:
        """Give the rows their ids. `bad_rows` has the batch's columns and FAILED_CHECKS."""
        source, names = build.derived(bad_rows, "dq_held"), [*batch.names, FAILED_CHECKS]
        self.rows = self._stage.scratch(with_ids(self._writer, source, names, batch.given, self._report_id))
        self.table.make_room_for(self.rows)

    def restore_released(self, pending: PendingWrite) -> bool:
        """A rerun that starts afresh also publishes the rows that were released after an earlier try.

        They are added to the batch. Returns whether there were any.
        """
        if not (self.rows and self.table.relation and pending.attempt.starts_afresh):
            return False
        batch, target = pending.batch, self._stage.target
        stored = {column.name.casefold(): column for column in data_columns(self.table.relation)}
        released = [self._of_run, equals(STATE, "released"), self._is_held_again(self.rows)]
        if target and not pending.mode.replaces_rows:
            # The DELETE that took the earlier try's rows may have spared a released one.
            own = fingerprint_of_converted(self._writer, [stored[c.name.casefold()] for c in batch.given], batch.given)
            in_target = [target.find(column.name) or column for column in batch.given]
            present = fingerprint_as(self._writer, build.table(target.name), in_target, batch.given)
            released.append(build.negated(exp.In(this=own, query=exp.Subquery(this=present))))
        pending.attempt.restored = self.table.count(*released)
        if not pending.attempt.restored:
            return False
        values = [as_type_of(self._writer, stored[column.name.casefold()], column) for column in batch.table.columns]
        self._writer.insert(batch.table.name, batch.names, self.table.select(values, *released))
        return True

    def put(self, report: Report, run: RunContext, origin: Origin) -> None:
        """Make the staged rows this run's held rows. One that an earlier try held stays as it is, fixed or settled."""
        rows, stored = self.rows, self.table.relation
        if not (rows and stored):
            self.table.delete_open(self._report_id)
            return
        self.table.delete_open(self._report_id, exp.Not(this=self._is_held_again(rows)))
        pairs = [(column, stored.find(column.name) or column) for column in data_columns(rows)]
        texts = {STATE: "open", CONTRACT: report.contract, REPORT_ID: self._report_id, ORIGIN: origin.to_json()}
        task = zip(RUN_COLUMNS, (run.dag_id, run.run_id, run.task_id), strict=True)
        texts |= {name: text for name, text in task if text}
        values = {theirs.name: as_type_of(self._writer, column, theirs) for column, theirs in pairs}
        values |= {name: build.text(text) for name, text in texts.items()}
        values |= {name: build.column(name) for name in (FAILED_CHECKS, CONTENT_ID)}
        values[ROW_ID] = exp.MD5(this=build.concatenated(build.text(secrets.token_hex(16)), build.column(CONTENT_ID)))
        values[HELD_AT] = self._stage.session.dialect.timestamp(report.executed_at)
        is_new = exp.Not(this=among(self.table.select([build.column(CONTENT_ID)], self._of_run), "dq_new"))
        new_rows = build.select(values.values(), build.table(rows.name, "dq_new"), is_new)
        self._writer.insert(self.table.name, list(values), new_rows)

    def described(self, report: Report, sensitive: Collection[str]) -> Report:
        """The report with where the held rows are, and with each check's total and masked sample for the store."""
        if self.rows is None:
            return report
        rows = self._stage.scratch(self._with_row_ids(self.rows))
        checks = [result.check_name for result in report.problems if result.row_level]
        samples = [self._sample(rows, check, sensitive) for check in checks]
        return replace(
            report,
            held=[sample for sample in samples if sample.total],
            quarantine_table=self._stage.session.backend.ref(self.table.name),
            notes=[*report.notes, f"The held rows are in {self.table.name}."],
        )

    def with_queries_on_held_rows(self, report: Report) -> Report:
        """The rows of a failed check never reached the target, so its `sql` reads the quarantine table."""
        if self.rows is None:
            return report

        def query(check: str) -> str:
            return self._stage.session.dialect.render(self.table.select([exp.Star()], self._of_run, broke(check)))

        results = [replace(r, sql=query(r.check_name)) if r.status == "fail" else r for r in report.results]
        return replace(report, results=results)

    def _is_held_again(self, rows: Relation) -> Sql:
        return among(build.select([build.column(CONTENT_ID)], build.table(rows.name)), self.table.name.name)

    def _with_row_ids(self, rows: Relation) -> Sql:
        """The rows as they were held, before anyone fixed them, with the ids that `put` gave them."""
        same = exp.EQ(this=build.column(CONTENT_ID, "dq_new"), expression=build.column(CONTENT_ID, "dq_put"))
        values = [*(build.column(column.name, "dq_new") for column in rows.columns), build.column(ROW_ID, "dq_put")]
        put = exp.Join(this=build.table(self.table.name, "dq_put"), on=same)
        return build.select(values, build.table(rows.name, "dq_new"), joins=[put])

    def _sample(self, rows: Relation, check: str, sensitive: Collection[str]) -> HeldRows:
        session, source, limit = self._stage.session, build.table(rows.name), settings.get(options.QUARANTINE_LIMIT)
        columns, row_id = data_columns(rows), build.column(ROW_ID)
        cells = [shown(column, sensitive, session.dialect) for column in columns]
        first = session.query(build.select([*cells, row_id], source, broke(check), limit=limit).order_by(row_id)).rows
        total = len(first) if len(first) < limit else self._writer.count(source, broke(check))
        names = [column.name for column in columns]
        return HeldRows(check, total, [as_row(names, row) for row in first], [row[-1] for row in first])
