"""Held rows as CSV that a spreadsheet shows and never runs."""

from __future__ import annotations

import csv
import json
import tempfile
from collections.abc import Collection, Iterable, Iterator
from typing import IO

from sqlglot import exp

from dq.backends.base.session import Session
from dq.checks.samples import shown
from dq.contracts.contract import load_newest_valid
from dq.core.report import Row, TableRef
from dq.quarantine.failed_checks import FAILED_CHECKS
from dq.quarantine.selection import Part, Which, backend_of, listed_rows, parts, quarantine_table
from dq.quarantine.table import DQ_COLUMNS, ORIGIN, REPORT_ID, ROW_ID, STATE, QuarantineTable, data_columns
from dq.sql import build
from dq.sql.columns import NUMBERS
from dq.store.held import WAITING
from dq.store.holding import STATES, HeldState
from dq.writes.row_ids import CONTENT_ID

_ROWS_AT_ONCE = 50_000
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def export(
    which: Which, *, states: Collection[HeldState] = STATES, masked: bool = True, backend: str | None = None
) -> Iterator[str]:
    """Lines of CSV. The rows are read, into a temporary file, before this returns, so errors come at once."""
    spool = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
    names: dict[str, None] = {}
    try:
        for part in parts(which, states):
            rows = _in_table(part, part.table, states, masked, backend) if part.table else _in_store(part, states)
            for row in rows:
                names |= dict.fromkeys(row)
                spool.write(json.dumps(row, default=str) + "\n")
    except BaseException:
        spool.close()
        raise
    return _lines(spool, sorted(names, key=lambda name: name.lower() in DQ_COLUMNS))


class _Echo:
    def write(self, line: str) -> str:
        return line


def _lines(spool: IO[str], names: list[str]) -> Iterator[str]:
    writer = csv.writer(_Echo())
    with spool:
        spool.seek(0)
        yield writer.writerow(map(_inert, names or [FAILED_CHECKS]))
        for row in map(json.loads, spool):
            yield writer.writerow(_inert(row.get(name)) for name in names)


def _inert(value: object) -> object:
    if not isinstance(value, str) or not (
        value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r", "\n")
    ):
        return value
    return value if value[0] == "-" and value[1:].replace(".", "", 1).isdecimal() else f"'{value}"


def _in_table(
    part: Part, ref: TableRef, states: Collection[HeldState], masked: bool, backend: str | None
) -> Iterator[Row]:
    with backend_of(ref, backend).reading() as session:
        table = quarantine_table(session, ref)
        if table.relation is None:
            yield from _in_store(part, states)
            return
        hidden = _sensitive(table, part) if masked else set()
        ours = [table.relation.find(name) for name in DQ_COLUMNS if name not in (ORIGIN, CONTENT_ID)]
        columns = [*data_columns(table.relation), *filter(None, ours)]
        cells = [
            shown(c, [c.name], session.dialect) if c.name.casefold() in hidden
            else c.sql if c.kind in NUMBERS or c.kind == "boolean" else session.dialect.text(c)
            for c in columns
        ]  # fmt: skip
        wanted = [build.text("open" if state in WAITING else state) for state in states]
        query = table.select([*cells, build.column(ROW_ID)], part.condition, build.one_of(build.column(STATE), wanted))
        for row in _paged(session, query):
            yield dict(zip((column.name for column in columns), row, strict=False))


def _paged(session: Session, query: exp.Select) -> Iterator[tuple[object, ...]]:
    """Each row ends with its id."""
    row_id, last = build.column(ROW_ID), ""
    while True:
        later = query.where(exp.GT(this=row_id, expression=build.text(last)))
        rows = session.query(later.order_by(build.number(len(query.expressions))).limit(_ROWS_AT_ONCE)).rows
        yield from rows
        if len(rows) < _ROWS_AT_ONCE:
            return
        last = rows[-1][-1]


def _sensitive(table: QuarantineTable, part: Part) -> set[str]:
    """What was sensitive when the rows were held, and what the contract has called so since."""
    if (first := table.first(part.condition)) is None:
        return set()
    ref, origin = first
    names = list(origin.sensitive)
    if newest := load_newest_valid(ref.partition("@")[0]):
        names += [p.column for dataset in newest.datasets for p in dataset.properties if p.sensitive]
    return {name.casefold() for name in names}


def _in_store(part: Part, states: Collection[HeldState]) -> Iterable[Row]:
    """Masked already, and once for each check that a row broke."""
    return (
        {**row.row_json, FAILED_CHECKS: json.dumps([row.check_name]), STATE: row.state, REPORT_ID: row.report_id}
        for row in listed_rows(part.in_store, states)
    )
