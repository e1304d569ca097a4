"""Held rows as CSV that a spreadsheet shows and never runs."""

from __future__ import annotations

import csv
import json
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import IO

from sqlglot import exp

from dq.backends.base.session import Session
from dq.checks.samples import shown
from dq.core.report import Row
from dq.quarantine.counts import refresh
from dq.quarantine.edits import read_edits
from dq.quarantine.failed_checks import FAILED_CHECKS
from dq.quarantine.listing import masked_samples
from dq.quarantine.masking import masked_in
from dq.quarantine.selection import backend_of, existing_table, in_tables, of_table
from dq.quarantine.states import shown_state
from dq.quarantine.table import (
    DQ_COLUMNS,
    EDITS,
    HELD_AT,
    NEVER_SHOWN,
    REPORT_ID,
    ROW_ID,
    SETTLED_AT,
    SETTLED_BY,
    STATE,
    QuarantineTable,
    among_values,
)
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import NUMBERS
from dq.store import held
from dq.store.held import HeldFilter, Which
from dq.store.holding import STATES, HeldState

_ROWS_AT_ONCE = 50_000
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def export(
    which: Which, *, states: Collection[HeldState] = STATES, masked: bool = True, backend: str | None = None
) -> Iterator[str]:
    """Lines of CSV. The rows are read, into a temporary file, before this returns, so errors come at once."""
    spool = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
    names: dict[str, None] = {}
    try:
        for row in _rows(which, states, masked, backend):
            names |= dict.fromkeys(row)
            spool.write(json.dumps(row, default=str) + "\n")
    except BaseException:
        spool.close()
        raise
    return _lines(spool, sorted(names, key=lambda name: name.lower() in DQ_COLUMNS))


def not_kept(which: Which, states: Collection[HeldState]) -> int:
    """How many rows no export has: those of frames and files past `quarantine_limit`."""
    stored = of_table(which, None)
    if not isinstance(stored, HeldFilter):
        return 0
    return held.count_rows(stored, states) - held.count_rows(stored, states, kept=True)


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


def _rows(which: Which, states: Collection[HeldState], masked: bool, backend: str | None) -> Iterator[Row]:
    unreachable = refresh(which, backend)
    for ref, chosen in in_tables(which, states).items():
        if ref in unreachable:
            raise unreachable[ref]
        with backend_of(ref, backend).reading() as session:
            table, runs = existing_table(session, ref), defaultdict(list)
            for batch in table.batches(chosen):
                runs[batch.report_id].append(batch)
            masked_alike = defaultdict(list)
            for report_id, batches in runs.items():
                masked_alike[masked_in(table, batches) if masked else frozenset()].append(report_id)
            for hidden, report_ids in masked_alike.items():
                yield from _in_table(
                    session, table, build.all_of([chosen, among_values(REPORT_ID, report_ids)]), hidden
                )
    yield from _in_store(of_table(which, None), states)


def _in_table(session: Session, table: QuarantineTable, chosen: Sql, hidden: Collection[str]) -> Iterator[Row]:
    cells = {
        c.name: shown(c, hidden, session.dialect) if c.name in hidden
        else c.sql if c.kind in NUMBERS or c.kind == "boolean" else session.dialect.text(c)
        for c in table.data_columns
    }  # fmt: skip
    cells |= {name: table.as_text(name) for name in DQ_COLUMNS if name not in NEVER_SHOWN}
    cells[STATE] = shown_state()
    for values in _paged(session, table.select([*cells.values(), build.column(ROW_ID)], chosen)):
        row: Row = dict(zip(cells, values, strict=False))
        edits = [vars(edit) | {"at": edit.at.isoformat()} for edit in read_edits(row[EDITS], hidden)]
        yield row | {EDITS: json.dumps(edits, ensure_ascii=False) if edits else None}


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


def _in_store(which: Which, states: Collection[HeldState]) -> Iterator[Row]:
    if isinstance(which, HeldFilter):
        kept = held.count_rows(which, states, kept=True)
        rows = held.find_held(which, states=list(states), limit=kept, once=True).items
    else:
        rows = [row for row in held.held_by_id(which) if row.state in states]
    for row in masked_samples(rows):
        about = {FAILED_CHECKS: json.dumps(row.failed_checks), STATE: row.state, HELD_AT: row.quarantined_at}
        yield (
            row.row_json | about | {SETTLED_BY: row.resolved_by, SETTLED_AT: row.resolved_at, REPORT_ID: row.report_id}
        )
