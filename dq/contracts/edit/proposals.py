"""A new version on a git branch of its own. The checkout's files, index and branch are never touched."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from dq.contracts import folder
from dq.contracts.edit.new_version import VersionConflict, require_next
from dq.core import options, settings
from dq.core.errors import DqError
from dq.core.secrets import MASK, redact

_TIMEOUT_S = 60
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    **{f"GIT_{role}_NAME": "airflow-dq" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "airflow-dq@localhost" for role in ("AUTHOR", "COMMITTER")},
}
# A remote's URL often has a token in place of the user name.
_URL_LOGIN = re.compile(r"(?<=://)[^/@\s]+(?=@)")


class GitFailed(DqError):
    """A git command could not be run, or refused."""


@dataclass(frozen=True)
class Proposal:
    branch: str
    path: str
    """From the repository's root."""
    push_error: str | None


def propose(id: str, version: int, text: str, actor: str) -> Proposal:
    """Raises `GitFailed` if no commit could be made. Proposing the same text again repeats only the push."""
    require_next(id, version)
    file = folder.path_for(id, version).resolve()
    root = Path(_git(next(parent for parent in file.parents if parent.is_dir()), "rev-parse", "--show-toplevel"))
    path, branch = file.relative_to(root).as_posix(), f"dq/contract-{id}-v{version}"
    ref = f"refs/heads/{branch}"
    blob = _git(root, "hash-object", "-w", "--stdin", stdin=text)
    commit = _commit(root, path, blob, f"dq: propose contract {id} v{version}\n\nProposed by {actor}.\n")
    try:
        _git(root, "update-ref", ref, commit, "")
    except GitFailed:
        if not _git(root, "for-each-ref", ref):
            raise
        if blob not in _git(root, "ls-tree", ref, "--", path):
            raise VersionConflict(f"The branch {branch} already has another proposal. Merge or delete it.") from None
    try:
        _git(root, "push", "--", settings.get(options.CONTRACTS_GIT_REMOTE), f"{ref}:{ref}")
    except GitFailed as error:
        return Proposal(branch, path, f"{error} The branch is in the checkout: push it, or propose again.")
    return Proposal(branch, path, None)


def _commit(root: Path, path: str, blob: str, message: str) -> str:
    head = _git(root, "rev-parse", "--verify", "HEAD")
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        _git(root, "read-tree", head, environment=index)
        _git(root, "update-index", "--add", "--cacheinfo", "100644", blob, path, environment=index)
        tree = _git(root, "write-tree", environment=index)
    return _git(root, "commit-tree", tree, "-p", head, stdin=message)


def _git(folder: Path, *arguments: str, stdin: str = "", environment: dict[str, str] | None = None) -> str:
    try:
        return subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=os.environ | _ENVIRONMENT | (environment or {}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_S,
            check=True,
            # Without a terminal, ssh cannot stop to ask for a passphrase.
            start_new_session=True,
        ).stdout.strip()
    except subprocess.CalledProcessError as error:
        stderr = redact(_URL_LOGIN.sub(MASK, " ".join(error.stderr.split())))[:500].rstrip(".")
        raise GitFailed(f"git {arguments[0]} failed: {stderr}.") from None
    except subprocess.TimeoutExpired:
        raise GitFailed(f"git {arguments[0]} did not end within {_TIMEOUT_S} s.") from None
    except OSError as error:
        raise GitFailed(f"git could not be run: {error.strerror}.") from None
