"""Putting an imported contract into a folder of contracts, beside what is there."""

from __future__ import annotations

from pathlib import Path

from dq.contracts import folder
from dq.contracts.contract import Contract
from dq.contracts.edit.new_version import VersionConflict, write_new


def save_new(contract: Contract, root: Path) -> tuple[Path, bool]:
    """The file, and whether it was written. A version is added only above those that the folder has."""
    place = root / folder.checked_id(contract.id)
    files = sorted(filter(None, map(folder.ContractFile.at, place.glob("*"))))
    if later := [file for file in files if file.id == contract.id and file.version >= contract.version]:
        return later[0].path, False
    path = place / f"{contract.id}.v{contract.version}.yaml"
    try:
        write_new(path, contract.text)
    except VersionConflict:
        return path, False
    return path, True
