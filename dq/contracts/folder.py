"""The contracts folder: `<contracts_dir>/<id>/<id>.v<N>.yaml`, named by the ref `<id>@v<N>`."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from dq.core import options, settings
from dq.core.errors import ContractError, ContractNotFound, suggest

_ID = re.compile(r"\w[\w.:-]{0,199}")
_REF = re.compile(r"(?P<id>[^@]*)(?:@v?(?P<version>[0-9]{1,9}))?")
_FILE_NAME = re.compile(r"(?P<id>.+)\.v(?P<version>[0-9]{1,9})\.ya?ml")


@dataclass(frozen=True, order=True)
class ContractFile:
    id: str
    version: int
    path: Path

    @classmethod
    def at(cls, path: Path) -> ContractFile | None:
        """None unless the file is named `<id>.v<N>.yaml`."""
        match = _FILE_NAME.fullmatch(path.name)
        return cls(match["id"], int(match["version"]), path) if match else None

    @property
    def ref(self) -> str:
        return f"{self.id}@v{self.version}"


def folder() -> Path:
    stated = Path(settings.get(options.CONTRACTS_DIR)).expanduser()
    home = settings.airflow_home()
    dags = Path(settings.airflow_option("core", "dags_folder") or home / "dags")
    places = [base / stated for base in (Path.cwd(), dags, home)]
    return next((place for place in places if place.is_dir()), places[0])


def checked_id(id: str) -> str:
    """The id, if it is safe as a folder's name."""
    if not _ID.fullmatch(id) or len(id.encode()) > 200:
        raise ContractError(f"{id[:80]!r} cannot be a contract's id. Use up to 200 letters, digits, _, - and dots.")
    return id


def parse_ref(ref: str) -> tuple[str, int | None]:
    match = _REF.fullmatch(ref)
    if not match:
        raise ContractError(
            f"{ref[:80]!r} is not a contract's ref. Write it as payments@v1, or payments for the newest."
        )
    return checked_id(match["id"]), None if match["version"] is None else int(match["version"])


def path_for(id: str, version: int) -> Path:
    return folder() / checked_id(id) / f"{id}.v{version}.yaml"


def versions(id: str) -> list[ContractFile]:
    """Oldest first."""
    return list(_files_in(folder(), checked_id(id)))


def all_files() -> list[ContractFile]:
    """By id, then version. Nothing is parsed."""
    root = folder()
    return [file for id in _listing(root) for file in _files_in(root, id)]


def find(ref: str) -> ContractFile:
    id, version = parse_ref(ref)
    found = versions(id)
    if wanted := [file for file in found if version in (None, file.version)]:
        return wanted[-1]
    if found:
        raise ContractNotFound(f"There is no {ref} in {folder()}. It has {', '.join(file.ref for file in found)}.")
    others = suggest(id, dict.fromkeys(file.id for file in all_files()))
    raise ContractNotFound(
        f"There is no contract {ref}: {path_for(id, version or 1)} does not exist. {others} "
        "The folder is the option contracts_dir (DQ_CONTRACTS_DIR)."
    )


def require_unambiguous(file: ContractFile) -> None:
    """Refuse two files for one version, such as `orders.v1.yaml` and `orders.v1.yml`."""
    for name in _listing(file.path.parent):
        if name != file.path.name and (other := ContractFile.at(Path(name))) and other.ref == file.ref:
            raise ContractError(f"{file.path} and {name} are both {file.ref}. Remove or rename one of them.")


def _files_in(root: Path, id: str) -> tuple[ContractFile, ...]:
    return _named(root, id, tuple(_listing(f"{root}/{id}"))) if _ID.fullmatch(id) else ()


@lru_cache(maxsize=20_000)
def _named(root: Path, id: str, names: tuple[str, ...]) -> tuple[ContractFile, ...]:
    """Cached, since making the paths costs more than listing the folders."""
    return tuple(sorted(file for name in names if (file := ContractFile.at(root / id / name)) and file.id == id))


def _listing(place: Path | str) -> list[str]:
    try:
        return sorted(os.listdir(place))  # noqa: PTH208 (pathlib is several times slower on a thousand folders)
    except OSError:
        return []
