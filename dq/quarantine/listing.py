"""Pages and totals of held rows. They come from the quarantine tables, and from samples where there is none to read."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import groupby

from dq.backends.base.session import Session
from dq.checks.samples import as_row, shown
from dq.core import options, settings
from dq.core.errors import DqError, StoreError
from dq.core.report import TableRef
from dq.quarantine.counts import Unreachable, refresh
from dq.quarantine.edits import read_edits
from dq.quarantine.failed_checks import FAILED_CHECKS, broke, broke_first
from dq.quarantine.masking import masked_again, masked_in
from dq.quarantine.selection import backend_of, existing_table
from dq.quarantine.states import in_states, shown_state
from dq.quarantine.table import (
    EDITS,
    HELD_AT,
    REPORT_ID,
    ROW_ID,
    SETTLED_AT,
    SETTLED_BY,
    QuarantineTable,
    as_moment,
    equals,
)
from dq.sql import build
from dq.sql.columns import RAW_LINE
from dq.store import held, held_counts
from dq.store.held import WAITING, HeldFilter, HeldGroup, HeldRow, PagePart
from dq.store.holding import HeldState

# Someone is waiting for these answers, and the store's counts and samples can stand in.
_COUNTING_S = 2.0
_LOCK_WAIT_S = 1.0


@dataclass(frozen=True)
class HeldPage:
    items: list[HeldRow]
    total: int
    unreachable: list[str]
    """Why a quarantine table could not be read. Its rows are then the store's samples, which may be fewer."""


def totals(which: HeldFilter) -> list[HeldGroup]:
    with settings.at_most(options.DUCKDB_LOCK_WAIT_S, _LOCK_WAIT_S):
        refresh(which, within_s=_COUNTING_S)
    return held.held_groups(which)


def list_rows(
    which: HeldFilter,
    states: Sequence[HeldState],
    *,
    limit: int = 50,
    offset: int = 0,
    once: bool = False,
    backend: str | None = None,
) -> HeldPage:
    """Newest first, masked. With `once`, a row that broke several checks is listed only under the first."""
    with settings.at_most(options.DUCKDB_LOCK_WAIT_S, _LOCK_WAIT_S), ExitStack() as sessions:
        unreachable = refresh(which, backend, within_s=_COUNTING_S)
        reader = _Reader(sessions, unreachable, states, once and not which.check, backend)
        page = held.find_held(which, states=states, limit=limit, offset=offset, once=once, from_table=reader.read)
    rows = _with_failed_columns(masked_samples(page.items, reader.live))
    return HeldPage(rows, page.total, list(dict.fromkeys(reader.reasons)))


def _with_failed_columns(rows: Sequence[HeldRow]) -> list[HeldRow]:
    judged = held.judged_columns({row.report_id for row in rows})

    def failed_columns(row: HeldRow) -> list[str]:
        line = [name for name, value in row.row_json.items() if name.lower() == RAW_LINE and value is not None]
        checked = (name for check in row.failed_checks for name in judged.get((row.report_id, check), ()))
        return list(dict.fromkeys([*line, *checked]))

    return [replace(row, failed_columns=failed_columns(row)) for row in rows]


def masked_samples(rows: Sequence[HeldRow], live: frozenset[int] | set[int] = frozenset()) -> list[HeldRow]:
    """Masks the rows as their contract now says, except those with an id in `live`, which are already."""
    masked = []
    for (contract_id, is_live), group in groupby(rows, lambda row: (row.contract_id, row.quarantine_id in live)):
        own = list(group)
        values = [row.row_json for row in own]
        values = values if is_live else masked_again(values, contract_id)
        masked += [replace(row, row_json=value) for row, value in zip(own, values, strict=True)]
    return masked


class _Reader:
    def __init__(
        self,
        sessions: ExitStack,
        unreachable: Unreachable,
        states: Sequence[HeldState],
        once: bool,
        backend: str | None,
    ) -> None:
        self._sessions = sessions
        self._unreachable = unreachable
        self._states = states
        self._broke = broke_first if once else broke
        self._backend = backend
        self._open: tuple[TableRef, Session, QuarantineTable] | None = None
        self.live: set[int] = set()
        self.reasons: list[str] = []

    def read(self, part: PagePart) -> list[HeldRow] | None:
        ref = part.about["quarantine_table"]
        if ref not in self._unreachable:
            try:
                return self._rows(part, *self._opened(ref))
            except StoreError:
                raise
            except DqError as error:
                self._unreachable[ref] = error
        self.reasons.append(str(self._unreachable[ref]))
        return None

    def _opened(self, ref: TableRef) -> tuple[Session, QuarantineTable]:
        """One session at a time, since a page may have more tables than a pool has connections."""
        if not (self._open and self._open[0] == ref):
            self._open = None
            self._sessions.close()
            session = self._sessions.enter_context(backend_of(ref, self._backend).reading())
            self._open = ref, session, existing_table(session, ref)
        return self._open[1:]

    def _rows(self, part: PagePart, session: Session, table: QuarantineTable) -> list[HeldRow]:
        of_run = equals(REPORT_ID, part.about["report_id"])
        batches = table.batches(of_run)
        masked = masked_in(table, batches)
        columns = [column for column in table.data_columns if any(batch.origin.had(column.name) for batch in batches)]
        columns += [column for column in table.origin_columns if column not in columns]
        ours = [*map(build.column, (ROW_ID, FAILED_CHECKS, SETTLED_BY)), shown_state()]
        ours += map(table.as_text, (HELD_AT, SETTLED_AT, EDITS))
        cells = [shown(column, masked, session.dialect) for column in columns]
        query = table.select([*ours, *cells], of_run, self._broke(part.about["check_name"]), in_states(self._states))
        found = session.query(query.order_by(build.column(ROW_ID)).limit(part.take).offset(part.skip)).rows
        noted = {
            row_id: {"state": state, "resolved_by": by, "resolved_at": as_moment(at), "quarantined_at": as_moment(held)}
            for row_id, _, by, state, held, at, *_ in found
        }
        ids = held_counts.ids_of(part.check, noted)
        self.live |= set(ids.values())
        has_target = all(batch.origin.table for batch in batches)
        return [
            HeldRow(
                **part.about,
                **noted[row_id],
                quarantine_id=ids[row_id],
                row_id=row_id,
                row_json=as_row([column.name for column in columns], values),
                releasable=has_target and state in WAITING,
                failed_checks=json.loads(checks),
                edits=read_edits(edits, masked),
                failed_columns=[],
            )
            for row_id, checks, _, state, _, _, edits, *values in found
        ]
