"""Held rows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Annotated, Literal

from fastapi import Depends, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from dq.core import options, settings
from dq.quarantine import actions, listing
from dq.quarantine.counts import refresh
from dq.quarantine.export import not_kept
from dq.store import held
from dq.store.holding import STATES, HeldState
from dq.web import limits
from dq.web.auth import TOKEN_HOLDER
from dq.web.limits import Offset, PageSize
from dq.web.routes.refs import id_and_version
from dq.web.routing import LIVE, Answer, SignedIn, guarded_router

router = guarded_router()

# Each chunk of a stream costs a hop between threads.
_LINES_IN_A_CHUNK = 1000


def _filter(
    contract: str | None = None,
    dataset: str | None = None,
    check: str | None = None,
    report_id: str | None = None,
    table: str | None = None,
) -> held.HeldFilter:
    contract_id, version = id_and_version(contract)
    if version is not None:
        raise HTTPException(400, f"Held rows go by a contract's id, not by its version. Give {contract_id!r}.")
    return held.HeldFilter(contract_id, dataset or None, check or None, report_id or None, table or None)


Filter = Annotated[held.HeldFilter, Depends(_filter)]


class HeldSelection(BaseModel):
    """Rows by their ids, or all that match the other fields."""

    # A misspelled filter would otherwise widen what is discarded.
    model_config = ConfigDict(extra="forbid")

    ids: list[int] | None = Field(None, max_length=limits.IDS)
    contract: str | None = None
    dataset: str | None = None
    check: str | None = None
    report_id: str | None = None
    table: str | None = None
    total: int | None = Field(None, description="How many rows the filter is meant to match. Another number is a 409.")
    except_ids: list[int] = Field([], max_length=limits.IDS, description="Rows that match the filter, and are spared.")

    def states(self) -> list[HeldState]:
        return ["open"]

    def _which(self) -> held.Which:
        matching = _filter(self.contract, self.dataset, self.check, self.report_id, self.table)
        if (self.ids is None) == (matching == held.EVERYTHING):
            raise HTTPException(400, "Choose rows either by ids, or by contract, dataset, check, report_id or table.")
        if self.ids is not None:
            if self.total is not None or self.except_ids:
                raise HTTPException(400, "total and except_ids go with a filter, not with ids. Leave them out.")
            return self.ids
        if self.total is not None:
            refresh(matching)
            found = held.count_rows(matching, self.states())
            # Clients of release 0.1.0 count a row under each check that it broke.
            by_check = sum(group.total for group in held.held_groups(matching) if group.state in self.states())
            if self.total not in (found, by_check):
                raise HTTPException(
                    409, f"The number of these rows is now {found:,}, not {self.total:,}. Look at them, and ask again."
                )
        return replace(matching, except_ids=self.except_ids)

    @contextmanager
    def chosen(self) -> Iterator[held.Which]:
        with settings.at_most(options.DUCKDB_LOCK_WAIT_S, limits.LOCK_WAIT_S):
            yield self._which()


class Resolution(HeldSelection):
    resolved_by: str = Field(max_length=limits.TEXT)


class WaitingRows(HeldSelection):
    state: Literal["open", "resolved"] | None = None

    def states(self) -> list[HeldState]:
        return [self.state] if self.state else ["open", "resolved"]


class RowsToRelease(WaitingRows):
    force: bool = Field(False, description="Also release rows that may undo newer work. They must still pass.")


class NewValues(WaitingRows):
    values: dict[str, str | None] = Field(min_length=1, description="By column, its new value as text, or null.")


class Resolved(Answer):
    resolved: int


class Discarded(Answer):
    discarded: int


@router.get("/quarantine", tags=[LIVE])
def held_rows(
    which: Filter,
    state: HeldState | None = None,
    resolved: bool | None = None,
    once: bool = False,
    limit: PageSize = 50,
    offset: Offset = 0,
) -> listing.HeldPage:
    """Held rows, newest first: one item for each check that a row broke, or with `once` one for each row."""
    states = [each for each in STATES if state in (None, each) and resolved in (None, each != "open")]
    return listing.list_rows(which, states, limit=limit, offset=offset, once=once)


@router.get("/quarantine/groups", tags=[LIVE])
def held_groups(which: Filter) -> list[held.HeldGroup]:
    """True totals by contract, dataset, check, table and state."""
    return listing.totals(which)


@router.get(
    "/quarantine/export", tags=[LIVE], response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}}
)
def export(which: Filter, state: HeldState | None = None) -> StreamingResponse:
    """Held rows as CSV. The header Dq-Rows-Not-Kept counts those of frames and files that it lacks."""
    states = [state] if state else STATES
    with settings.at_most(options.DUCKDB_LOCK_WAIT_S, limits.LOCK_WAIT_S):
        lines = actions.export(which, states=states)
    chunks = iter(lambda: "".join(islice(lines, _LINES_IN_A_CHUNK)), "")
    headers = {
        "Content-Disposition": 'attachment; filename="held-rows.csv"',
        "Dq-Rows-Not-Kept": str(not_kept(which, states)),
    }
    return StreamingResponse(chunks, media_type="text/csv", headers=headers)


@router.post("/quarantine/resolve", tags=[LIVE])
def resolve(body: Resolution, user: SignedIn) -> Resolved:
    """Marks open rows as dealt with. Only the holder of the API token may do so in another's name."""
    by = body.resolved_by if user is TOKEN_HOLDER else user.name
    with body.chosen() as which:
        return Resolved(resolved=actions.resolve(which, by=by, actor=user.name))


@router.post("/quarantine/edit", tags=[LIVE])
def edit(body: NewValues, user: SignedIn) -> actions.Edited:
    """Sets values of held rows, and says whether they would now be released."""
    with body.chosen() as which:
        return actions.edit(which, body.values, by=user.name, states=body.states())


@router.post("/quarantine/release", tags=[LIVE], response_model_exclude_none=True)
def release(body: RowsToRelease, user: SignedIn) -> actions.Released:
    """Checks held rows again, and publishes those that now pass."""
    with body.chosen() as which:
        return actions.release(which, by=user.name, states=body.states(), force=body.force)


@router.post("/quarantine/discard", tags=[LIVE])
def discard(body: WaitingRows, user: SignedIn) -> Discarded:
    """Gives held rows up for good."""
    with body.chosen() as which:
        return Discarded(discarded=actions.discard(which, by=user.name, states=body.states()))
