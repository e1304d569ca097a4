"""Data files on this machine: their file types, and compressing and decompressing them."""

from __future__ import annotations

import codecs
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import IO, TextIO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from fsspec.compression import compr
from fsspec.utils import infer_compression

from dq.core.errors import FileError
from dq.core.file import FILETYPES, File

_HIDDEN_PREFIXES = (".", "_")


@dataclass(frozen=True)
class LocalFile:
    """One of the files that a `File` names, uncompressed and on this machine."""

    path: Path
    label: str
    filetype: str

    @contextmanager
    def text(self, encoding: str | None) -> Iterator[TextIO]:
        is_utf8 = codecs.lookup(encoding or "utf-8").name == "utf-8"
        try:
            with self.path.open(encoding="utf-8-sig" if is_utf8 else encoding, newline="") as stream:
                yield stream
        except UnicodeError:
            raise FileError(
                f"{self.label} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding: "
                "dq.File(..., encoding='cp1252') suits Excel on Windows, and 'utf-16' its 'Unicode Text'."
            ) from None


def scratch_file(folder: Path) -> Path:
    return folder / uuid.uuid4().hex


def unpacked(path: Path, label: str, file: File, folder: Path) -> list[LocalFile]:
    compression = infer_compression(label)
    if not compression:
        return [LocalFile(path, label, filetype_of(file, label))]
    with path.open("rb") as packed:
        try:
            if compression != "zip":
                filetype = filetype_of(file, label)
                return [LocalFile(copied(compr[compression](packed, mode="rb"), folder), label, filetype)]
            archive = ZipFile(packed)
            names = {f"{label}/{name}": name for name in data_files(archive.namelist(), "")}
            return [LocalFile(copied(archive.open(n), folder), at, filetype_of(file, at)) for at, n in names.items()]
        except (OSError, EOFError, BadZipFile, LZMAError, zlib.error) as error:
            raise FileError(
                f"{label} cannot be unpacked: {str(error).rstrip('.')}. "
                "Check that it is complete, and that its extension is right."
            ) from None


def copied(source: IO[bytes], folder: Path) -> Path:
    with source, (copy := scratch_file(folder)).open("wb") as target:
        shutil.copyfileobj(source, target)
    return copy


def filetype_of(file: File, label: str) -> str:
    name = PurePosixPath(label)
    extension = (name.with_suffix("") if infer_compression(label) else name).suffix.lower().lstrip(".")
    if filetype := file.filetype or FILETYPES.get(extension):
        return filetype
    raise FileError(
        f"The name of {label} does not say that it is CSV, JSON, JSON lines or Parquet. If it is one of those, "
        "say which with dq.File(..., filetype='csv'); if it is a workbook, save the sheet as CSV."
    )


@contextmanager
def packing(stored: IO[bytes], path: str) -> Iterator[IO[bytes]]:
    if (compression := infer_compression(path)) == "zip":
        with (
            ZipFile(stored, "w", ZIP_DEFLATED) as archive,
            archive.open(PurePosixPath(path).stem, "w", force_zip64=True) as member,
        ):
            yield member
    else:
        with compr[compression](stored, mode="wb") as packed:
            yield packed


def data_files(paths: list[str], pattern: str) -> list[str]:
    """The paths, without markers such as _SUCCESS and folders such as _temporary, unless `pattern` names them."""
    asked = [part for part in PurePosixPath(pattern).parts if part.startswith(_HIDDEN_PREFIXES)]

    def is_hidden(name: str) -> bool:
        return name.startswith(_HIDDEN_PREFIXES) and not any(
            name.startswith(part) or fnmatchcase(name, part) for part in asked
        )

    return sorted(path for path in paths if not path.endswith("/") and not any(map(is_hidden, path.split("/"))))
