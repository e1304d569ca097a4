"""Held rows."""

from __future__ import annotations

from itertools import islice
from typing import Annotated, Literal

from fastapi import Depends, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from dq.quarantine import actions
from dq.store import held
from dq.store.holding import STATES, HeldState
from dq.store.paging import Page
from dq.web import limits
from dq.web.auth import TOKEN_HOLDER
from dq.web.limits import Offset, PageSize
from dq.web.routes.refs import id_and_version
from dq.web.routing import LIVE, Answer, SignedIn, guarded_router

router = guarded_router()

# Each chunk of a stream costs a hop between threads.
_LINES_IN_A_CHUNK = 1000


def _filter(
    contract: str | None = None, dataset: str | None = None, check: str | None = None, report_id: str | None = None
) -> held.HeldFilter:
    contract_id, version = id_and_version(contract)
    if version is not None:
        raise HTTPException(400, f"Held rows go by a contract's id, not by its version. Give {contract_id!r}.")
    return held.HeldFilter(contract_id, dataset or None, check or None, report_id or None)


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
    total: int | None = Field(None, description="How many rows the filter is meant to match. Another number is a 409.")

    def states(self) -> list[HeldState]:
        return ["open"]

    def which(self) -> list[int] | held.HeldFilter:
        matching = _filter(self.contract, self.dataset, self.check, self.report_id)
        if (self.ids is None) == (matching == held.EVERYTHING):
            raise HTTPException(400, "Choose rows either by ids, or by contract, dataset, check or report_id.")
        if self.ids is not None:
            if self.total is not None:
                raise HTTPException(400, "A total goes with a filter, not with ids. Leave it out.")
            return self.ids
        if self.total is not None:
            found = sum(group.total for group in held.held_groups(matching) if group.state in self.states())
            if found != self.total:
                raise HTTPException(
                    409, f"The number of these rows is now {found:,}, not {self.total:,}. Look at them, and ask again."
                )
        return matching


class Resolution(HeldSelection):
    resolved_by: str = Field(max_length=limits.TEXT)


class WaitingRows(HeldSelection):
    state: Literal["open", "resolved"] | None = None

    def states(self) -> list[HeldState]:
        return [self.state] if self.state else ["open", "resolved"]


class Resolved(Answer):
    resolved: int


class Discarded(Answer):
    discarded: int


@router.get("/quarantine")
def held_rows(
    which: Filter,
    state: HeldState | None = None,
    resolved: bool | None = None,
    limit: PageSize = 50,
    offset: Offset = 0,
) -> Page[held.HeldRow]:
    """The held rows that the store keeps, newest first."""
    states = [each for each in STATES if state in (None, each) and resolved in (None, each != "open")]
    return held.find_held(which, states=states, limit=limit, offset=offset)


@router.get("/quarantine/groups")
def held_groups(which: Filter) -> list[held.HeldGroup]:
    """True totals by contract, dataset, check and state."""
    return held.held_groups(which)


@router.get(
    "/quarantine/export", tags=[LIVE], response_class=StreamingResponse, responses={200: {"content": {"text/csv": {}}}}
)
def export(which: Filter, state: HeldState | None = None) -> StreamingResponse:
    """Held rows as CSV, also those that the store only counts."""
    lines = actions.export(which, states=[state] if state else STATES)
    chunks = iter(lambda: "".join(islice(lines, _LINES_IN_A_CHUNK)), "")
    download = {"Content-Disposition": 'attachment; filename="held-rows.csv"'}
    return StreamingResponse(chunks, media_type="text/csv", headers=download)


@router.post("/quarantine/resolve")
def resolve(body: Resolution, user: SignedIn) -> Resolved:
    """Marks open rows as dealt with. Only the holder of the API token may do so in another's name."""
    by = body.resolved_by if user is TOKEN_HOLDER else user.name
    return Resolved(resolved=held.settle(body.which(), "resolved", by=by, actor=user.name))


@router.post("/quarantine/release", tags=[LIVE])
def release(body: WaitingRows, user: SignedIn) -> actions.Released:
    """Checks held rows again, and publishes those that now pass."""
    return actions.release(body.which(), by=user.name, states=body.states())


@router.post("/quarantine/discard", tags=[LIVE])
def discard(body: WaitingRows, user: SignedIn) -> Discarded:
    """Gives held rows up for good."""
    return Discarded(discarded=actions.discard(body.which(), by=user.name, states=body.states()))
