"""Data files on this machine: their file types, and compressing and decompressing them."""

from __future__ import annotations

import codecs
import re
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import IO, TextIO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from fsspec.compression import compr
from fsspec.utils import infer_compression

from dq.core.errors import FileError
from dq.core.file import FILETYPES, File

DELTA_LOG = "_delta_log"

# Excel keeps a ~$ file beside each workbook that is open.
_HIDDEN_PREFIXES = (".", "_", "~$")
_SCRATCH_FOLDERS = frozenset({"__MACOSX", "_temporary", ".ipynb_checkpoints"})
_BAD_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class LocalFile:
    """One of the files that a `File` names, uncompressed and on this machine."""

    path: Path
    label: str
    filetype: str

    @contextmanager
    def text(self, encoding: str | None, *, keeps_bad_bytes: bool = False) -> Iterator[TextIO]:
        """With `keeps_bad_bytes`, see `has_bad_bytes`."""
        errors = "surrogateescape" if keeps_bad_bytes else "strict"
        is_utf8 = codecs.lookup(encoding or "utf-8").name == "utf-8"
        try:
            with self.path.open(encoding="utf-8-sig" if is_utf8 else encoding, errors=errors, newline="") as stream:
                yield stream
        except UnicodeError:
            raise FileError(not_text(self.label, encoding)) from None

    def may_contain(self, character: str, pattern: str = "") -> bool:
        """A quick search of a UTF-8 file for the character, or for a pattern of a few characters that has it."""
        mark, search, before = character.encode(), re.compile(pattern.encode()).search, b""
        with self.path.open("rb") as stream:
            while part := stream.read(2**20):
                if mark in part and search(before + part):
                    return True
                before = part[-16:]
        return False


def has_nul(what: str) -> str:
    return f"{what} has the NUL character, which the warehouse cannot store. Remove it."


def not_text(what: str, encoding: str | None) -> str:
    return (
        f"{what} is not {encoding or 'UTF-8'} text. Save the file as UTF-8, or name its encoding: "
        "dq.File(..., encoding='cp1252') suits Excel on Windows, and 'utf-16' its 'Unicode Text'."
    )


def has_bad_bytes(text: str) -> bool:
    return not text.isascii() and bool(_BAD_BYTE.search(text))


def storable(text: str) -> str:
    """The text with each bad byte, and each NUL, written as in `\\xe9`."""
    return _BAD_BYTE.sub(lambda byte: f"\\x{ord(byte[0]) & 0xFF:02x}", text).replace("\0", "\\x00")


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
            return list(_members(ZipFile(packed), label, file, folder))
        except (OSError, EOFError, BadZipFile, LZMAError, zlib.error) as error:
            raise FileError(
                f"{label} cannot be unpacked: {str(error).rstrip('.')}. "
                "Check that it is complete, and that its extension is right."
            ) from None


def _members(archive: ZipFile, label: str, file: File, folder: Path) -> Iterator[LocalFile]:
    if any(DELTA_LOG in name.split("/") for name in archive.namelist()):
        raise is_a_delta_table(label)
    names = sorted(name for name in archive.namelist() if _is_data(name))
    if not names:
        raise FileError(f"{label} has no data file in it. Check the export that wrote it.")
    # The one member of orders.csv.zip is CSV, whatever it is called.
    stated = file.filetype or (_named_type(label) if len(names) == 1 and not _named_type(names[0]) else None)
    for name in names:
        yield from unpacked(
            copied(archive.open(name), folder), f"{label}/{name}", replace(file, filetype=stated), folder
        )


def _is_data(member: str) -> bool:
    """Not a marker such as _SUCCESS, nor what macOS adds. An archive's `_2024.csv` is data."""
    *folders, name = member.split("/")
    is_marker = name.startswith("._") or (name.startswith(_HIDDEN_PREFIXES) and not _named_type(name))
    return bool(name) and not is_marker and not _SCRATCH_FOLDERS.intersection(folders)


def looks_like_data(path: str) -> bool:
    return _is_data(path) and bool(_named_type(path)) and not PurePosixPath(path).name.startswith("~$")


def is_a_delta_table(label: str) -> FileError:
    return FileError(
        f"{label} is in a Delta table: it has a {DELTA_LOG}, and its Parquet files include rows that were deleted. "
        "Read it as a table, or export its rows first."
    )


def copied(source: IO[bytes], folder: Path) -> Path:
    with source, (copy := scratch_file(folder)).open("wb") as target:
        shutil.copyfileobj(source, target)
    return copy


def filetype_of(file: File, label: str) -> str:
    if filetype := file.filetype or _named_type(label):
        return filetype
    raise FileError(
        f"The name of {label} does not say that it is CSV, JSON, JSON lines, Parquet or a workbook. If it is one of "
        "those, say which with dq.File(..., filetype='csv'). Save an .xls or .ods workbook as .xlsx."
    )


def _named_type(label: str) -> str | None:
    name = PurePosixPath(label)
    return FILETYPES.get((name.with_suffix("") if infer_compression(label) else name).suffix.lower().lstrip("."))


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
