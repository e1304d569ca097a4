"""Finding files on disk or in object storage, and downloading and uploading them."""

from __future__ import annotations

import glob
import posixpath
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import get_protocol

from dq.core import airflow_bridge
from dq.core.errors import DqError, FileError
from dq.core.file import File
from dq.core.secrets import redact, without_passwords
from dq.files.local import (
    DELTA_LOG,
    LocalFile,
    copied,
    data_files,
    is_a_delta_table,
    looks_like_data,
    packing,
    unpacked,
)

_PARTITION_FOLDERS = re.compile(r"(/[^/=]+=[^/]*)+$")


def fetch(
    file: File, folder: Path, chosen: Callable[[list[str]], list[str]] = list, notes: list[str] | None = None
) -> list[LocalFile]:
    """The files that `file` names, in order. Remote and compressed ones are copied into `folder`.

    `chosen` narrows the list of their paths before any is opened. `notes` is told of data files that are passed over.
    """
    with _filesystem_of(file) as (filesystem, pattern):
        found, local = [], isinstance(filesystem, LocalFileSystem)
        paths = _matches(filesystem, pattern, file, as_prefix=bool(file.filetype), notes=notes)
        if paths != [pattern]:
            _refuse_delta_tables(filesystem, paths, file)
        for path in chosen(paths):
            label = (
                file.label
                if path == pattern
                else path
                if local
                else without_passwords(filesystem.unstrip_protocol(path))
            )
            # Not every web server supports range requests, and fsspec makes them unless the block size is 0.
            streaming = {"block_size": 0} if file.is_web_address else {}
            copy = Path(path) if local else copied(filesystem.open(path, **streaming), folder)
            found += unpacked(copy, label, file, folder)
        if not found:
            looked = f" (looked for {pattern})" if local and pattern != file.path else ""
            raise FileError(f"No file matches {file.label}{looked}. Check the path, and that the file has arrived.")
        return found


def files_at(path: str, conn_id: str | None) -> list[File]:
    with _filesystem_of(file := File(path, conn_id)) as (filesystem, pattern):
        bare = isinstance(filesystem, LocalFileSystem) or file.is_web_address
        paths = _matches(filesystem, pattern, file, as_prefix=True)
        return [File(each if bare else filesystem.unstrip_protocol(each), conn_id) for each in paths]


def exists(file: File) -> bool:
    with _filesystem_of(file) as (filesystem, path):
        return bool(filesystem.exists(path))


def put(source: Path, file: File) -> None:
    """Store a finished file atomically, so that nobody sees part of it."""
    with _filesystem_of(file) as (filesystem, path):
        local = isinstance(filesystem, LocalFileSystem)
        draft = (Path(path) if local else source).with_name(f".{uuid.uuid4().hex}")
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with source.open("rb") as data, draft.open("wb") as stored, packing(stored, path) as target:
                shutil.copyfileobj(data, target)
            if local:
                draft.replace(path)
            else:
                # Uploaded in one call: an object opened for writing is stored on close, even if it is incomplete.
                filesystem.put_file(str(draft), path)
        finally:
            draft.unlink(missing_ok=True)


def remove(file: File) -> None:
    """Delete a file, or a folder with all that is in it, if it is there."""
    with _filesystem_of(file) as (filesystem, path):
        if filesystem.exists(path):
            filesystem.rm(path, recursive=True)


def _refuse_delta_tables(filesystem: Any, paths: list[str], file: File) -> None:
    folders = {posixpath.dirname(path) for path in paths}
    for table in {_PARTITION_FOLDERS.sub("", folder) for folder in folders}:
        if filesystem.isdir(f"{table}/{DELTA_LOG}"):
            raise is_a_delta_table(file.label)


def _matches(
    filesystem: Any, pattern: str, file: File, *, as_prefix: bool, notes: list[str] | None = None
) -> list[str]:
    if file.is_web_address or filesystem.isfile(pattern):
        return [pattern]
    if filesystem.isdir(pattern):
        paths = filesystem.find(pattern)
    elif glob.has_magic(pattern) or (as_prefix and not PurePosixPath(pattern).suffix):
        # As in the Astro SDK, a path with no extension is a prefix.
        found = filesystem.glob(pattern if glob.has_magic(pattern) else f"{pattern}*", detail=True)
        paths = [path for path, about in found.items() if about["type"] == "file" or filesystem.isfile(path)]
    else:
        paths = []
    read = data_files(paths, pattern)
    if notes is not None and (hidden := sorted(filter(looks_like_data, set(paths).difference(read)))):
        names = ", ".join(map(posixpath.basename, hidden[:3])) + f" and {len(hidden) - 3} more" * (len(hidden) > 3)
        notes.append(f"Left out of {file.label}, since a name in the path starts with _ or a dot: {names}.")
    return read


@contextmanager
def _filesystem_of(file: File) -> Iterator[tuple[Any, str]]:
    try:
        yield _filesystem(file)
    except DqError:
        raise
    except Exception as error:  # Each storage library has errors of its own.
        cause = redact(re.sub(r"\?\S+", "", str(error)))  # A URL's query may be a secret.
        through = f" through the Connection {file.conn_id!r}" if file.conn_id else ""
        raise FileError(
            f"{file.label} cannot be reached{through}: {type(error).__name__}: {cause.rstrip('.')}. "
            "Check the path and the permissions, and that the storage's Airflow provider is installed."
        ) from None


def _filesystem(file: File) -> tuple[Any, str]:
    protocol = get_protocol(file.path)
    if not file.conn_id or protocol in ("file", "local") or file.is_web_address:
        filesystem, path = fsspec.core.url_to_fs(file.path, use_listings_cache=False)
        return filesystem, path
    filesystem = airflow_bridge.filesystem(protocol, file.conn_id)
    filesystem.invalidate_cache()
    return filesystem, filesystem._strip_protocol(file.path)
