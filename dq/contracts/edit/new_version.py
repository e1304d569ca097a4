"""Writing a new version's file: completely or not at all, and never over another."""

from __future__ import annotations

import os
import uuid
from contextlib import suppress
from pathlib import Path

from dq.contracts import folder
from dq.core.errors import ContractError, DqError


class VersionConflict(ContractError):
    """The version is taken, or is not the next one."""


class SaveFailed(DqError):
    """The file could not be written. The folder is as it was."""


def require_next(id: str, version: int) -> None:
    """A new id may start at any version."""
    existing = folder.versions(id)
    if existing and version != existing[-1].version + 1:
        raise VersionConflict(
            f"The newest version is {existing[-1].ref}, and a saved version never changes. "
            f"Load it, and save your changes as version {existing[-1].version + 1}."
        )


def write_version(id: str, version: int, text: str) -> Path:
    require_next(id, version)
    return write_new(folder.path_for(id, version), text)


def write_new(path: Path, text: str) -> Path:
    unfinished = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with unfinished.open("xb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        # Unlike a rename, a link fails if the name is taken, also between machines that share the folder.
        os.link(unfinished, path)
    except OSError as error:
        if isinstance(error, FileExistsError) and path.exists():
            raise VersionConflict(f"Someone has just saved {path.name}. Load it, and save the next.") from None
        raise SaveFailed(
            f"{path} could not be written: {error.strerror}. Nothing was changed. "
            "The contracts folder needs free space, write access and hard links."
        ) from None
    finally:
        with suppress(OSError):
            unfinished.unlink()
    return path
