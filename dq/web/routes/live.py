"""Looking at live data."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel

from dq.backends.resolve import configured_backends, resolve_backend
from dq.backends.table_patterns import EVERY_TABLE
from dq.contracts.edit.draft import Draft
from dq.service.authoring import preview as previewing
from dq.service.authoring import profile as profiling
from dq.service.authoring.answers import Preview, Profile, TableColumn
from dq.service.coverage import Coverage, coverage_of
from dq.web.backends import backend_named, default_name
from dq.web.routing import LIVE, Answer, guarded_router

router = guarded_router()


class BackendInfo(Answer):
    name: str
    default: bool


class PreviewRequest(BaseModel):
    dataset: str
    rule: str
    backend: str | None = None
    column: str | None = None
    name: str | None = None
    params: dict[str, Any] | None = None
    draft: Draft | None = None
    """The rule's draft, for its columns' physical names and types, its bases and its variables."""


@router.get("/backends")
def backends() -> list[BackendInfo]:
    """The configured backends' names."""
    default = default_name()
    return [BackendInfo(name=name, default=name == default) for name in sorted({default, *configured_backends()})]


@router.get("/tables", tags=[LIVE])
def tables(backend: str | None = None) -> list[str]:
    """A backend's tables and views."""
    with resolve_backend(backend_named(backend)).reading() as session:
        return sorted(map(str, session.tables()))


@router.get("/columns", tags=[LIVE])
def columns(dataset: str, backend: str | None = None) -> list[TableColumn]:
    """A table's columns; none if there is no such table."""
    return profiling.columns(dataset, backend_named(backend))


@router.get("/profile", tags=[LIVE])
def profile(dataset: str, backend: str | None = None, lasting: bool = False) -> Profile:
    """A table's columns, and checks that it passes. With `lasting`, those that tomorrow's rows should pass too."""
    return profiling.profile(dataset, backend_named(backend), lasting)


@router.get("/coverage", tags=[LIVE])
def coverage(pattern: str = EVERY_TABLE, backend: str | None = None) -> Coverage:
    """Which tables and columns have no contract, and which contracts do not run."""
    return coverage_of(pattern, backend_named(backend))


@router.post("/preview", tags=[LIVE])
def preview(body: PreviewRequest) -> Preview:
    """One rule's verdict on live data. Nothing is stored."""
    backend = backend_named(body.backend)
    return previewing.preview(
        body.dataset, body.rule, backend, column=body.column, name=body.name, params=body.params, draft=body.draft
    )
