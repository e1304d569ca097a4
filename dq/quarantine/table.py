"""`<table>__quarantine`: the held rows' own columns, followed by ours. Later releases must open it as it is."""

from __future__ import annotations

import json
import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields

from sqlglot import exp

from dq.backends.base.session import Session
from dq.backends.base.writer import LABEL
from dq.checks.samples import as_row, shown
from dq.core import options, settings
from dq.core.errors import UsageError
from dq.core.names import TableName
from dq.core.report import HeldRows, Report
from dq.core.run import RunContext, now
from dq.quarantine.labels import broke
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column, Relation
from dq.writes.conform import as_type_of, holds_unchanged
from dq.writes.row_ids import CONTENT_ID, among

FORMAT = 1
SUFFIX = "__quarantine"
STATE, HELD_AT, CONTRACT, REPORT_ID, ORIGIN = "dq_state", "dq_held_at", "dq_contract", "dq_report_id", "dq_origin"
SETTLED_BY, SETTLED_AT = "dq_settled_by", "dq_settled_at"
ROW_ID = "dq_row_id"
"""What the store knows a row by. It says nothing of the row, and lasts because a retry keeps the rows it finds."""
_RUN = ("dq_dag_id", "dq_run_id", "dq_task_id")
OURS = (LABEL, STATE, HELD_AT, CONTRACT, *_RUN, SETTLED_BY, SETTLED_AT, ROW_ID, CONTENT_ID, REPORT_ID, ORIGIN)


@dataclass(frozen=True)
class Origin:
    """What a release needs to know of the run that held a row. Stored as JSON, without what is empty."""

    dataset: str
    table: str | None = None
    """Where the good rows went, in the quarantine table's schema."""
    keys: Sequence[str] = ()
    if_conflicts: str | None = None
    contract_path: str | None = None
    select: Sequence[str] = ()
    sensitive: Sequence[str] = ()
    moments: Mapping[str, str] = field(default_factory=dict)
    """The run's logical date and data interval."""

    def text(self) -> str:
        return json.dumps({"format": FORMAT} | {k: v for k, v in asdict(self).items() if v}, separators=(",", ":"))

    @classmethod
    def read(cls, text: str) -> Origin:
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise UsageError("These rows were held by a newer release of dq. Upgrade airflow-dq-toolkit.")
        return cls(**{known.name: stored[known.name] for known in fields(cls) if known.name in stored})


def equals(column: str, value: str) -> Sql:
    return exp.EQ(this=build.column(column), expression=build.text(value))


def own_columns(table: Relation) -> list[Column]:
    """Those that are the rows' own."""
    return [column for column in table.columns if column.name.lower() not in OURS]


def refuse_our_names(table: Relation) -> None:
    if taken := [column.name for column in table.columns if column.name.lower() in OURS]:
        raise UsageError(f"The quarantine table needs the column name {taken[0]} for itself. Rename that column.")


class HeldTable:
    def __init__(self, session: Session, name: TableName) -> None:
        self._session, self._writer = session, session.writer
        found = session.find(name)
        self.name = found.name if found else name
        self.relation = found if found and all(map(found.find, OURS)) else None
        self._name_is_taken = found is not self.relation

    @classmethod
    def beside(cls, session: Session, table: TableName) -> HeldTable:
        return cls(session, session.writer.beside(table, SUFFIX))

    def select(self, values: Sequence[Sql], *conditions: Sql | None) -> exp.Select:
        return build.select(values, build.table(self.name), build.both(*conditions))

    def ids(self, *conditions: Sql | None) -> Sql | None:
        return self.select([build.column(CONTENT_ID)], *conditions) if self.relation else None

    def first(self, condition: Sql) -> tuple[str, Origin] | None:
        """The contract's ref and the origin of these rows, which are all of one run; None if there are none."""
        query = self.select([build.column(CONTRACT), build.column(ORIGIN)], condition).limit(1)
        rows = self._session.query(query).rows if self.relation else []
        return (rows[0][0], Origin.read(rows[0][1])) if rows else None

    def make_room(self, rows: Relation) -> None:
        """Columns are only ever added. One whose type cannot hold the new values becomes text, which holds both."""
        if self._name_is_taken:
            raise UsageError(f"{self.name} is not a quarantine table of dq's. Rename it, to make room for one.")
        if self.relation is None:
            kinds = dict.fromkeys(OURS, exp.DType.TEXT) | dict.fromkeys((HELD_AT, SETTLED_AT), exp.DType.TIMESTAMPTZ)
            ours = [build.named(build.cast(exp.Null(), kind), name) for name, kind in kinds.items()]
            blank = build.select([*(c.sql for c in own_columns(rows)), *ours], build.table(rows.name), build.never())
            self._writer.create_as(self.name, blank, lasting=True)
        else:
            for column in own_columns(rows):
                theirs = self.relation.find(column.name)
                if theirs is None:
                    self._writer.add_column(self.name, column)
                elif not holds_unchanged(self._writer, rows, column, theirs):
                    self._widen(theirs)
        self.relation = self._session.find(self.name)

    def put(self, rows: Relation | None, report: Report, run: RunContext, origin: Origin) -> None:
        """Make `rows` this run's held rows. One that an earlier try held stays as it is, mended or settled."""
        if self.relation is None:
            return
        of_run = equals(REPORT_ID, report.id)
        still_open = build.all_of([of_run, equals(STATE, "open")])
        if rows is None:
            self._writer.delete(self.name, still_open)
            return
        again = among(build.select([build.column(CONTENT_ID)], build.table(rows.name)), self.name.name)
        self._writer.delete(self.name, build.all_of([still_open, exp.Not(this=again)]))
        pairs = [(column, self.relation.find(column.name) or column) for column in own_columns(rows)]
        texts = {STATE: "open", CONTRACT: report.contract, REPORT_ID: report.id, ORIGIN: origin.text()}
        texts |= {name: text for name, text in zip(_RUN, (run.dag_id, run.run_id, run.task_id), strict=True) if text}
        values = {theirs.name: as_type_of(self._writer, column, theirs) for column, theirs in pairs}
        values |= {name: build.text(text) for name, text in texts.items()}
        values |= {name: build.column(name) for name in (LABEL, CONTENT_ID)}
        values[ROW_ID] = exp.MD5(this=build.concatenated(build.text(secrets.token_hex(16)), build.column(CONTENT_ID)))
        values[HELD_AT] = self._session.dialect.timestamp(report.executed_at)
        is_new = exp.Not(this=among(self.select([build.column(CONTENT_ID)], of_run), "dq_new"))
        self._writer.insert(
            self.name, list(values), build.select(values.values(), build.table(rows.name, "dq_new"), is_new)
        )

    def with_row_ids(self, rows: Relation) -> Sql:
        """A query for rows that have been put, as they were before any mending, with ROW_ID."""
        same = exp.EQ(this=build.column(CONTENT_ID, "dq_new"), expression=build.column(CONTENT_ID, "dq_put"))
        values = [*(build.column(column.name, "dq_new") for column in rows.columns), build.column(ROW_ID, "dq_put")]
        put = exp.Join(this=build.table(self.name, "dq_put"), on=same)
        return build.select(values, build.table(rows.name, "dq_new"), joins=[put])

    def settle(self, which: Sql, state: str, by: str) -> None:
        values = {
            STATE: build.text(state),
            SETTLED_BY: build.text(by),
            SETTLED_AT: self._session.dialect.timestamp(now()),
        }
        self._writer.update(self.name, values, build.both(which, equals(STATE, "open")))

    def _widen(self, column: Column) -> None:
        if column.kind != "text" or "(" in column.type:
            text = Column(column.name, self._session.dialect.render(exp.DataType(this=exp.DType.TEXT)), "text")
            self._writer.retype(self.name, text, build.cast(column.sql, exp.DType.TEXT))


def for_the_store(
    session: Session, rows: Relation, checks: Sequence[str], sensitive: Collection[str]
) -> list[HeldRows]:
    """Each check's true total, and the first of its rows, masked."""
    dialect, table, limit = session.dialect, build.table(rows.name), settings.get(options.QUARANTINE_LIMIT)
    columns, row_id = own_columns(rows), build.column(ROW_ID)
    cells, names = [shown(column, sensitive, dialect) for column in columns], [column.name for column in columns]
    found: list[HeldRows] = []
    for check in checks:
        first = session.query(build.select([*cells, row_id], table, broke(check), limit=limit).order_by(row_id)).rows
        if total := len(first) if len(first) < limit else session.writer.count(table, broke(check)):
            found.append(HeldRows(check, total, [as_row(names, row) for row in first], [row[-1] for row in first]))
    return found
