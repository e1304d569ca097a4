"""Reading, comparing and saving contracts."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel

from dq.contracts import folder
from dq.contracts.edit.draft import Draft, ImportedDraft, timestamp_as_date
from dq.contracts.edit.merging import with_repeated_flags
from dq.contracts.importers.dbt.importer import import_dbt
from dq.rules import registry
from dq.rules.base import RowRule
from dq.service.authoring import drafts, saving
from dq.service.authoring import versions as authoring
from dq.service.authoring.answers import Diff, Merged, OpenedDraft, Proposal, Rendered, Saved, Version
from dq.web.backends import backend_named
from dq.web.routing import LIVE, Answer, SignedIn, guarded_router

router = guarded_router()


class SaveRequest(Draft):
    propose: bool = False
    strict: bool = False
    """Refuse a new problem, a version that the git remote has, and a proposal that can only be saved directly."""
    replaces: str | None = None
    """The YAML of the caller's open proposal, if this one is to take its place."""


class MergeRequest(Draft):
    suggested: bool = False
    """Whether it is a profile or an import, which belongs to its table's contract whatever that is called."""


class DraftText(BaseModel):
    yaml: str


class DbtFile(BaseModel):
    schema_yml: str
    dataset: str | None = None


class ContractText(Answer):
    yaml: str


class RuleInfo(Answer):
    name: str
    description: str
    dimension: str
    column: Literal["required", "optional", "none"]
    row_level: bool
    params_schema: dict[str, Any]


@router.get("/contracts")
def contracts() -> list[str]:
    """The refs of the contracts folder, by id and then by version."""
    return [file.ref for file in folder.all_files()]


@router.get("/contract")
def contract(ref: str, with_source: bool = False) -> OpenedDraft:
    """A contract as a draft of the next version. With its source, a save keeps the file's comments and form."""
    draft = drafts.draft_of(ref)
    return draft if with_source else draft.model_copy(update={"source": None})


@router.get("/contract/yaml")
def contract_yaml(ref: str) -> ContractText:
    """A version's file, whether or not it loads."""
    return ContractText(yaml=authoring.text_of(ref))


@router.get("/contracts/{id}/versions")
def versions(id: str) -> list[Version]:
    """The versions of the files and of the registry together, oldest first."""
    return authoring.versions(id)


@router.get("/contracts/{id}/proposals", tags=[LIVE])
def proposals(id: str) -> list[Proposal]:
    """The versions that wait on a branch of the git remote."""
    return authoring.open_proposals(id)


@router.get("/contracts/diff")
def diff(id: str, old: Annotated[int, Query(alias="from")], to: int, backend: str | None = None) -> Diff:
    """The classified changes between two versions; with a backend, also what the new one finds in live data."""
    return authoring.diff_versions(id, old, to, backend_named(backend) if backend else None)


@router.post("/contracts")
def save(body: SaveRequest, user: SignedIn) -> Saved:
    """Saves a draft as the next version, or proposes it on a git branch."""
    return saving.save(body, propose=body.propose, actor=user.name, strict=body.strict, replaces=body.replaces)


@router.post("/contracts/yaml")
def draft_yaml(body: Draft, backend: str | None = None) -> Rendered:
    """What saving a draft would write and change; with a backend, also what it finds in live data."""
    return saving.render(body, backend_named(backend) if backend else None)


@router.post("/contracts/draft")
def draft_from_yaml(body: DraftText) -> OpenedDraft:
    """A draft from a contract's YAML."""
    return drafts.draft_from_yaml(body.yaml)


@router.post("/contracts/merge")
def merge(body: MergeRequest) -> Merged:
    """The draft on top of its contract's newest version. Nothing is stored."""
    return drafts.from_suggestion(body) if body.suggested else drafts.merged_with_newest(body)


@router.post("/contracts/import/dbt")
def dbt_draft(body: DbtFile) -> ImportedDraft:
    """A draft from a dbt properties file."""
    draft = import_dbt(body.schema_yml, body.dataset)
    for column in draft.columns:
        column.logical_type = timestamp_as_date(column.logical_type)
    # Clients read every test from `checks`, also those that a column's flags state.
    return with_repeated_flags(draft)


@router.get("/rules")
def rules() -> list[RuleInfo]:
    """Each rule, with the JSON Schema of its parameters."""
    return [
        RuleInfo(
            name=name,
            description=" ".join((rule.__doc__ or "").split()),
            dimension=rule.dimension,
            column="none" if rule.takes_column == "never" else rule.takes_column,
            row_level=issubclass(rule, RowRule),
            params_schema=rule.model_json_schema(),
        )
        for name, rule in sorted(registry.rules().items())
    ]
