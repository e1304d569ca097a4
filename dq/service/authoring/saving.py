"""From a draft to its file: what would be written, what is wrong with it, and saving or proposing it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from dq.contracts import folder, lint
from dq.contracts.contract import Contract, read_contract
from dq.contracts.diff.changes import compare
from dq.contracts.edit import new_version, proposals
from dq.contracts.edit.draft import Draft
from dq.contracts.edit.editing import from_draft
from dq.contracts.edit.git import GitFailed
from dq.contracts.edit.in_place import edited_source
from dq.contracts.edit.slas import unmeasured_slas
from dq.core import options, settings
from dq.core.errors import ContractError, StoreError
from dq.core.secrets import redact
from dq.service.authoring.answers import DraftProblem, Rendered, Saved
from dq.service.authoring.versions import compare_files, version_before
from dq.store import audit, registry

_PROBLEMS_SHOWN = 5


def render(draft: Draft, backend: str | None = None) -> Rendered:
    """What `save` would write, and how it differs from the version before. With a backend, it is tried there too."""
    return _prepared(draft, backend)[1]


def save(
    draft: Draft, *, propose: bool = False, actor: str | None = None, strict: bool = True, replaces: str | None = None
) -> Saved:
    """Unless `strict`, any draft that loads is saved, and what speaks against it is only told in the answer.

    `replaces` is the YAML of the actor's open proposal, if this one is to take its place.
    """
    new_version.require_next(draft.id, draft.version)
    contract, rendered = _prepared(draft, None)
    if strict:
        _require_no_new_problem(contract, rendered.problems)
    actor = actor or "unknown"
    notes = []
    if propose:
        try:
            return _proposed(draft, rendered, actor, strict=strict, replaces=replaces)
        except GitFailed as error:
            if strict:
                raise
            notes.append(f"No proposal could be made, so the version was saved directly. {error}")
    try:
        proposals.require_unproposed(draft.id, draft.version)
    except new_version.VersionConflict:
        if strict:
            raise
        rendered.warnings.append(f"The git remote has a {draft.id}@v{draft.version} too, which will clash with this.")
    path = new_version.write_version(draft.id, draft.version, rendered.yaml)
    try:
        registry.register(
            draft.id,
            draft.version,
            yaml=rendered.yaml,
            checksum=contract.checksum,
            is_breaking=bool(rendered.diff and rendered.diff.is_breaking),
            diff_summary=rendered.diff.summary if rendered.diff else None,
            saved_by=actor,
        )
    except StoreError as error:
        notes.append(f"The file is saved, but the store has no record of who saved it. {redact(str(error))}")
    return Saved(**dict(rendered), saved=str(path), note=" ".join(notes) or None)


def _prepared(draft: Draft, backend: str | None) -> tuple[Contract, Rendered]:
    as_odcs = from_draft(draft)
    in_place = _in_place(draft, as_odcs)
    contract = replace(in_place or as_odcs, id=folder.checked_id(draft.id))
    before = version_before(draft.id, draft.version)
    warnings = [
        f"{file.ref} does not load, so this draft is not compared with it."
        for file in folder.versions(draft.id)
        if (before.version if before else -1) < file.version < draft.version
    ]
    if draft.source and not in_place:
        warnings.append("These edits do not fit the file's layout, so it is written anew as ODCS, without comments.")
    problems = [
        DraftProblem(field=field, message=message) for field, message in unmeasured_slas(draft, as_odcs, before)
    ]
    # The lint finds some of those SLAs too.
    linted = [each for each in lint.problems_of(contract) if not (problems and ".sla." in each.message)]
    return contract, Rendered(
        yaml=contract.text,
        diff=compare_files(before, contract, backend) if before else None,
        compared_with=before.version if before else None,
        problems=[*problems, *(DraftProblem(message=each.message, line=each.line) for each in linted)],
        warnings=warnings,
    )


def _in_place(draft: Draft, as_odcs: Contract) -> Contract | None:
    """The draft's source with its edits, provided that this means the same as the draft written anew."""
    with suppress(ContractError):
        edited = read_contract(edited_source(draft, draft.source), "draft") if draft.source else None
        if edited and edited.version == as_odcs.version and not compare(as_odcs, edited):
            return edited
    return None


def _require_no_new_problem(contract: Contract, problems: list[DraftProblem]) -> None:
    """A program may carry a fault of the version before along. The editor asks for every one to be fixed."""
    before = version_before(contract.id, contract.version) if problems else None
    known = {problem.message for problem in lint.problems_of(before)} if before else set()
    if new := [problem.message for problem in problems if problem.message not in known]:
        raise ContractError(f"Nothing was saved. {' '.join(new[:_PROBLEMS_SHOWN])}")


def _proposed(draft: Draft, rendered: Rendered, actor: str, *, strict: bool, replaces: str | None) -> Saved:
    if not settings.get(options.CONTRACTS_GIT):
        raise GitFailed("The option contracts_git is off.")
    if not strict and replaces is None:
        proposals.require_no_other_in_checkout(draft.id, draft.version, rendered.yaml)
    pushed = proposals.propose(draft.id, draft.version, rendered.yaml, actor, replaces)
    saved = Saved(**dict(rendered), saved=pushed.path, branch=pushed.branch, push_error=pushed.push_error)
    try:
        audit.note(actor, "proposed", f"{draft.id}@v{draft.version}", branch=pushed.branch)
    except StoreError as error:
        saved.note = f"The store has no record of this proposal. {redact(str(error))}"
    return saved
