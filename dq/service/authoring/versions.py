"""Versions, proposals and diffs, for the command and the API alike."""

from __future__ import annotations

import difflib
import logging
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from dq.contracts import folder
from dq.contracts.contract import Contract, load_file, load_path, load_ref, read_contract
from dq.contracts.diff import changes as diff
from dq.contracts.edit import proposals
from dq.core.errors import ContractError, ContractNotFound, StoreError
from dq.core.secrets import redact
from dq.service.authoring.answers import Diff, Proposal, Version
from dq.store import registry

log = logging.getLogger(__name__)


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
        version.problem = _why_not_loaded(on_disk[number]) if number in on_disk else None
        earlier = [each.version for each in timeline if not each.problem]
        if row := registered.get(number):
            version.created_at = row.created_at
            version.created_by = row.saved_by
            version.is_breaking = row.is_breaking
            version.diff_summary = row.diff_summary
        elif earlier:
            # A file that does not load has no diff, but keeps its place.
            with suppress(ContractError):
                pair = earlier[-1], number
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


def open_proposals(id: str) -> list[Proposal]:
    """The versions that wait on a git branch."""
    found = []
    for proposal in proposals.open_proposals(folder.checked_id(id)):
        change = None
        with suppress(ContractError):
            if before := version_before(id, proposal.version):
                change = compare_files(before, replace(read_contract(proposal.yaml), id=id))
        found.append(Proposal(**vars(proposal), diff=change))
    return found


def text_of(ref: str) -> str:
    """A version's file, whether or not it loads."""
    return folder.read_text(folder.find(ref).path)


def version_before(id: str, version: int) -> Contract | None:
    """The newest earlier version that loads."""
    for file in reversed(folder.versions(id)):
        with suppress(ContractError):
            if file.version < version:
                return load_file(file)
    return None


def diff_versions(id: str, old: int, new: int, backend: str | None = None) -> Diff:
    return compare_files(_version(id, old), _version(id, new), backend)


def compare_files(old: Contract, new: Contract, backend: str | None = None) -> Diff:
    """With the lines that differ. A file may have come over the API, so its SQL is no more trusted than a draft's."""
    lines = difflib.unified_diff(old.text.splitlines(), new.text.splitlines(), old.ref, new.ref, lineterm="")
    return compare(old, new, backend, untrusted=True).model_copy(update={"lines": "\n".join(lines)})


def compare(old: Contract, new: Contract, backend: str | None = None, *, untrusted: bool = False) -> Diff:
    changes = diff.compare(old, new)
    found = Diff(is_breaking=any(change.breaking for change in changes), summary=diff.summary(changes), changes=changes)
    if backend:
        from dq.service.authoring.preview import impact

        found.impact = impact(old, new, backend, untrusted=untrusted)
    return found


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
    change = compare(_version(id, old), _version(id, new))
    return change.is_breaking, change.summary


def _why_not_loaded(file: folder.ContractFile) -> str | None:
    try:
        load_file(file)
    except ContractError as error:
        return redact(str(error))
    return None


def _checksum_of(file: folder.ContractFile) -> str:
    try:
        return load_path(file.path).checksum
    except ContractError:
        return "no longer loads"
