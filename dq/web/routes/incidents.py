"""Incidents, mutes and approvals."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Literal

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from dq.core import options, settings
from dq.service.incidents import acknowledging, approving, muting
from dq.store.incidents import StoredIncident, find_incidents
from dq.store.mutes import Mute
from dq.store.paging import Page
from dq.web import limits
from dq.web.limits import Offset
from dq.web.routes.refs import id_and_version
from dq.web.routing import LIVE, SignedIn, guarded_router

router = guarded_router()

Text = Annotated[str, Field(max_length=limits.TEXT)]


class Remark(BaseModel):
    # A misspelled `let_through` would otherwise leave the check blocking.
    model_config = ConfigDict(extra="forbid")

    reason: Text = ""


class Justification(Remark):
    reason: Text
    executed_at: datetime | None = Field(None, description="The run's, as you saw it. A later try is then refused.")


class MuteToEnd(Remark):
    check: Text
    contract: Text | None = Field(None, description="Its id. Needed if several contracts have a check of that name.")


class NewMute(MuteToEnd):
    until: Text = Field(description="A time in ISO 8601, or a span from now such as 4h or 2d.")
    reason: Text
    let_through: bool = Field(False, description="Also make the check's failure a warning.")


@router.get("/incidents")
def incidents(
    contract: str | None = None,
    state: Literal["open", "recovered"] | None = None,
    limit: Annotated[int, Query(ge=0, le=limits.INCIDENTS)] = 50,
    offset: Offset = 0,
) -> Page[StoredIncident]:
    """Incidents with their histories: the open ones, and then the newest."""
    is_open = None if state is None else state == "open"
    return find_incidents(contract_id=id_and_version(contract)[0], is_open=is_open, limit=limit, offset=offset)


@router.post("/incidents/{incident_id}/acknowledge")
def acknowledge(incident_id: int, body: Remark, user: SignedIn) -> StoredIncident:
    """Says that the caller is dealing with an incident, whose failures are then not alerted again."""
    return acknowledging.acknowledge(incident_id, by=user.name, reason=body.reason)


@router.get("/mutes")
def mutes(contract: str | None = None) -> list[Mute]:
    """The mutes that are in force."""
    return muting.mutes_in_force(id_and_version(contract)[0])


@router.post("/mutes")
def mute(body: NewMute, user: SignedIn) -> Mute:
    """Silences a check for a time, in place of any mute that it has."""
    return muting.mute(by=user.name, **body.model_dump())


@router.post("/mutes/end")
def unmute(body: MuteToEnd, user: SignedIn) -> Mute:
    """Ends a check's mute now."""
    return muting.unmute(by=user.name, **body.model_dump())


@router.post("/runs/{report_id}/approve", tags=[LIVE])
def approve(report_id: str, body: Justification, user: SignedIn) -> approving.Approved:
    """Publishes the run's refused batch as it is. 409 if a later write has overtaken it."""
    with settings.at_most(options.DUCKDB_LOCK_WAIT_S, limits.LOCK_WAIT_S):
        return approving.approve(report_id, reason=body.reason, by=user.name, executed_at=body.executed_at)
