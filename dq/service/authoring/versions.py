"""Drafts, saves, versions and diffs, for the command and the API alike."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from dq.contracts import folder
from dq.contracts.contract import Contract, load_file, load_path, load_ref, read_contract
from dq.contracts.diff import changes as diff
from dq.contracts.edit import new_version, proposals
from dq.contracts.edit.draft import Draft
from dq.contracts.edit.editing import from_draft, to_draft
from dq.core import options, settings
from dq.core.errors import ContractError, ContractNotFound, StoreError
from dq.core.secrets import redact
from dq.service.authoring.answers import Diff, Rendered, Saved, Version
from dq.store import audit, registry

log = logging.getLogger(__name__)


def draft_of(ref: str) -> Draft:
    return to_draft(load_ref(ref))


def render(draft: Draft, backend: str | None = None) -> Rendered:
    """What `save` would write, and how it differs from the version before. With a backend, it is tried there too."""
    return _rendered(_contract_of(draft), backend)


def save(draft: Draft, *, propose: bool = False, actor: str | None = None) -> Saved:
    new_version.require_next(draft.id, draft.version)
    contract = _contract_of(draft)
    rendered = _rendered(contract, None)
    actor = actor or "unknown"
    notes = []
    if propose:
        try:
            return _proposed(draft, rendered, actor)
        except proposals.GitFailed as error:
            notes.append(f"No proposal could be made, so the version was saved directly. {error}")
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
    return Saved(yaml=rendered.yaml, diff=rendered.diff, saved=str(path), note=" ".join(notes) or None)


def versions(id: str) -> list[Version]:
    """The files and the registry together, lowest first. With the store down, the files alone."""
    on_disk = {file.version: file for file in folder.versions(id)}
    try:
        registered = {row.version: row for row in registry.saved_versions(id)}
        ran = registry.texts_run(id)
    except StoreError as error:
        log.warning("The versions of %s are listed without their history. %s", id, redact(str(error)))
        registered = {}
        ran = {}
    timeline: list[Version] = []
    for number in sorted(on_disk.keys() | registered.keys()):
        texts = ran.get(number, {})
        version = Version(version=number, has_file=number in on_disk, first_run_at=min(texts.values(), default=None))
        if row := registered.get(number):
            version.created_at = row.created_at
            version.created_by = row.saved_by
            version.is_breaking = row.is_breaking
            version.diff_summary = row.diff_summary
        elif timeline:
            # A file that does not load has no diff, but keeps its place.
            with suppress(ContractError):
                pair = timeline[-1].version, number
                seen = tuple(_version(id, each).checksum for each in pair)
                version.is_breaking, version.diff_summary = _classified(id, *pair, seen)
        checksums = set(filter(None, texts))
        if checksums and number in on_disk:
            checksums.add(_checksum_of(on_disk[number]))
        version.edited_after_run = len(checksums) > 1
        timeline.append(version)
    if not timeline:
        raise ContractNotFound(f"There is no version of {id!r} in {folder.folder()} or in the store.")
    return timeline


def diff_versions(id: str, old: int, new: int, backend: str | None = None) -> Diff:
    # A file may have come over the API, so its SQL is no more trusted than a draft's.
    return compare(_version(id, old), _version(id, new), backend, untrusted=True)


def compare(old: Contract, new: Contract, backend: str | None = None, *, untrusted: bool = False) -> Diff:
    changes = diff.compare(old, new)
    found = Diff(is_breaking=any(change.breaking for change in changes), summary=diff.summary(changes), changes=changes)
    if backend:
        from dq.service.authoring.preview import impact

        found.impact = impact(old, new, backend, untrusted=untrusted)
    return found


def _contract_of(draft: Draft) -> Contract:
    return replace(from_draft(draft), id=folder.checked_id(draft.id))


def _rendered(contract: Contract, backend: str | None) -> Rendered:
    before = _version_before(contract)
    return Rendered(yaml=contract.text, diff=compare(before, contract, backend, untrusted=True) if before else None)


def _version(id: str, version: int) -> Contract:
    """From its file or, where that is gone, from the registry."""
    try:
        return load_ref(f"{folder.checked_id(id)}@v{version}")
    except ContractNotFound:
        with suppress(StoreError):
            for row in registry.saved_versions(id):
                if row.version == version and row.yaml:
                    return replace(read_contract(row.yaml, f"{id}@v{version}"), id=id)
        raise


@lru_cache(maxsize=4096)
def _classified(id: str, old: int, new: int, _checksums: tuple[str, ...]) -> tuple[bool, str]:
    """Remembered, since a timeline needs a diff for each version, and a wide contract's is slow."""
    change = diff_versions(id, old, new)
    return change.is_breaking, change.summary


def _version_before(contract: Contract) -> Contract | None:
    """None also where that version is broken, since saving the next one is how it is fixed."""
    earlier = [file for file in folder.versions(contract.id) if file.version < contract.version]
    try:
        return load_file(earlier[-1]) if earlier else None
    except ContractError:
        return None


def _proposed(draft: Draft, rendered: Rendered, actor: str) -> Saved:
    if not settings.get(options.CONTRACTS_GIT):
        raise proposals.GitFailed("The option contracts_git is off.")
    proposal = proposals.propose(draft.id, draft.version, rendered.yaml, actor)
    saved = Saved(**dict(rendered), saved=proposal.path, branch=proposal.branch, push_error=proposal.push_error)
    try:
        audit.note(actor, "proposed", f"{draft.id}@v{draft.version}", branch=proposal.branch)
    except StoreError as error:
        saved.note = f"The store has no record of this proposal. {redact(str(error))}"
    return saved


def _checksum_of(file: folder.ContractFile) -> str:
    try:
        return load_path(file.path).checksum
    except ContractError:
        return "no longer loads"
