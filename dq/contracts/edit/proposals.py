"""A new version on a git branch of its own. The checkout's files, index and branch are never touched.

The remote is the record: a proposal is open for as long as its branch is there and its version is not in the folder.
"""

from __future__ import annotations

import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from dq.contracts import folder
from dq.contracts.edit.git import GitFailed, git
from dq.contracts.edit.new_version import VersionConflict, require_next
from dq.core import options, settings

# dq's own copy of the remote's branches, so that it disturbs nobody who fetches or pulls in the checkout.
_FETCHED = "refs/dq/remote/"
_FETCH_TIMEOUT_S = 15
_AUTHOR = re.compile(r"^Proposed by (.*)\.$", re.MULTILINE)


@dataclass(frozen=True)
class Proposal:
    version: int
    branch: str
    proposed_by: str | None
    """None for a branch that was not made through dq."""
    proposed_at: datetime
    yaml: str


@dataclass(frozen=True)
class Pushed:
    branch: str
    path: str
    """From the repository's root."""
    push_error: str | None


def open_proposals(id: str) -> list[Proposal]:
    """Lowest version first. None where git is off, or the folder is not in a checkout."""
    try:
        return _Checkout(id).open_proposals() if settings.get(options.CONTRACTS_GIT) else []
    except GitFailed:
        return []


def require_unproposed(id: str, version: int) -> None:
    """A file that is saved beside a proposal would stop `git pull` once that is merged."""
    if not settings.get(options.CONTRACTS_GIT):
        return
    with suppress(GitFailed):
        checkout = _Checkout(id)
        checkout.require_unmerged(version)
        if proposal := checkout.proposal_of(version):
            raise _taken(id, proposal)


def require_no_other_in_checkout(id: str, version: int, text: str) -> None:
    """After a failed push, the checkout's branch is a proposal's only copy."""
    root, contract_folder = _located(id)
    branch, path = _branch(id, version), (contract_folder / folder.path_for(id, version).name).relative_to(root)
    with suppress(GitFailed):
        if git(root, "cat-file", "blob", f"refs/heads/{branch}:{path.as_posix()}") != text.strip():
            raise VersionConflict(f"The branch {branch} already holds another proposal. Merge or delete it.")


def propose(id: str, version: int, text: str, actor: str, replaces: str | None = None) -> Pushed:
    """Raises `GitFailed` if no commit could be made.

    An open proposal gets a further commit only from its author, who gives its YAML as `replaces`. The name alone is
    not enough: people share the API token, and a reviewer may have changed the file.
    """
    require_next(id, version)
    checkout, branch = _Checkout(id), _branch(id, version)
    root, path = checkout.root, checkout.path_of(version)
    try:
        git(root, "check-ref-format", f"refs/heads/{branch}")
    except GitFailed:
        raise GitFailed(
            f"git allows no branch named {branch}. Use an id with no colon and no two dots in a row."
        ) from None
    checkout.require_unmerged(version)
    earlier = checkout.proposal_of(version)
    if earlier and earlier.yaml.strip() == text.strip():
        return Pushed(branch, path, None)
    if earlier and (earlier.proposed_by != actor or earlier.yaml.strip() != (replaces or "").strip()):
        raise _taken(id, earlier)
    message = f"dq: propose contract {id} v{version}\n\nProposed by {actor}.\n"
    commit = _commit(root, _FETCHED + branch if earlier else "HEAD", path, text, message)
    git(root, "branch", "--force", branch, commit)
    try:
        # Never forced, so of two proposals at once the remote takes one.
        git(root, "push", "--", settings.get(options.CONTRACTS_GIT_REMOTE), f"{commit}:refs/heads/{branch}")
    except GitFailed as error:
        return Pushed(branch, path, f"{error} The branch is in the checkout: push it, or propose again.")
    with suppress(GitFailed):
        git(root, "update-ref", _FETCHED + branch, commit)
    return Pushed(branch, path, None)


class _Checkout:
    """What the remote has of one contract: now or, if it does not answer, when it last did."""

    def __init__(self, id: str) -> None:
        self._id = id
        self.root, self._folder = _located(id)
        self._current_branch = git(self.root, "branch", "--show-current")
        # With a `*`, a branch that the remote lacks is no error.
        patterns = [f"{start}*" for start in (_branch(id, ""), self._current_branch) if start]
        refspecs = [f"+refs/heads/{pattern}:{_FETCHED}{pattern}" for pattern in patterns]
        flags = (
            "--prune",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-auto-gc",
            "--no-recurse-submodules",
            "--refmap=",
        )
        with suppress(GitFailed):
            remote = settings.get(options.CONTRACTS_GIT_REMOTE)
            git(self.root, "fetch", *flags, "--", remote, *refspecs, timeout_s=_FETCH_TIMEOUT_S)

    def path_of(self, version: int) -> str:
        return (self._folder / folder.path_for(self._id, version).name).relative_to(self.root).as_posix()

    def open_proposals(self) -> list[Proposal]:
        start = _FETCHED + _branch(self._id, "")
        refs = git(self.root, "for-each-ref", "--format=%(refname)", f"{start}*").split()
        numbers = {int(ending) for ref in refs if (ending := ref.removeprefix(start)).isdecimal()}
        newest = max((file.version for file in folder.versions(self._id)), default=-1)
        return [found for number in sorted(numbers) if number > newest and (found := self.proposal_of(number))]

    def proposal_of(self, version: int) -> Proposal | None:
        branch = _branch(self._id, version)
        if (text := self._file_on(branch, version)) is None:
            return None
        # Reviewers may have added commits of their own.
        subject = f"--grep=dq: propose contract {self._id} v{version}"
        log = ("log", "-1", "--format=%ct%n%b", _FETCHED + branch)
        seconds, _, body = (git(self.root, *log, "--fixed-strings", subject) or git(self.root, *log)).partition("\n")
        author = _AUTHOR.search(body)
        at = datetime.fromtimestamp(int(seconds), timezone.utc)
        return Proposal(version, branch, author[1] if author else None, at, f"{text}\n")

    def require_unmerged(self, version: int) -> None:
        if self._current_branch and self._file_on(self._current_branch, version) is not None:
            raise VersionConflict(
                f"{self._id}@v{version} is already on the remote's {self._current_branch}, but not in the contracts "
                f"folder. Pull it, and save your changes as version {version + 1}."
            )

    def _file_on(self, branch: str, version: int) -> str | None:
        try:
            return git(self.root, "cat-file", "blob", f"{_FETCHED}{branch}:{self.path_of(version)}")
        except GitFailed:
            return None


def _located(id: str) -> tuple[Path, Path]:
    """The checkout's root, and the contract's folder, which need not exist yet."""
    contract_folder = folder.path_for(id, 1).resolve().parent
    existing = next(place for place in (contract_folder, *contract_folder.parents) if place.is_dir())
    return Path(git(existing, "rev-parse", "--show-toplevel")), contract_folder


def _branch(id: str, version: int | str) -> str:
    return f"dq/contract-{id}-v{version}"


def _taken(id: str, proposal: Proposal) -> VersionConflict:
    return VersionConflict(
        f"{proposal.proposed_by or 'Someone'} has proposed {id}@v{proposal.version} on the branch {proposal.branch}. "
        "Merge that branch and save the next version, or delete it from the remote."
    )


def _commit(root: Path, parent_ref: str, path: str, text: str, message: str) -> str:
    parent = git(root, "rev-parse", "--verify", parent_ref)
    blob = git(root, "hash-object", "-w", "--stdin", stdin=text)
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        git(root, "read-tree", parent, environment=index)
        git(root, "update-index", "--add", "--cacheinfo", "100644", blob, path, environment=index)
        tree = git(root, "write-tree", environment=index)
    return git(root, "commit-tree", tree, "-p", parent, stdin=message)
