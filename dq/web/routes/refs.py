"""Reading the parameter `contract`."""

from __future__ import annotations

import re

from fastapi import HTTPException

_REF = re.compile(r"(.+)@v?([0-9]{1,9})")


def id_and_version(contract: str | None) -> tuple[str | None, int | None]:
    """Any id is accepted: a contract that was checked by its path may have an id that is not a valid file name."""
    if contract and (ref := _REF.fullmatch(contract)):
        return ref[1], int(ref[2])
    if contract and "@v" in contract:
        raise HTTPException(400, f"{contract!r} is not a contract's id or ref. Write it like payments or payments@v1.")
    return contract or None, None
