"""The mutes that runs are under."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from dq.core.errors import StoreError
from dq.core.report import Muted, Report, Result
from dq.store import mutes
from dq.store.database import reading

log = logging.getLogger(__name__)


def mutes_of(contract_id: str) -> dict[str, Muted]:
    """By check name. Raises `StoreError`."""
    with reading() as connection:
        found = mutes.in_force(connection, contract_id)
    return {m.check_name: Muted(m.until.isoformat(), m.muted_by, m.reason, m.let_through) for m in found}


def mutes_if_known(contract_id: str) -> dict[str, Muted]:
    try:
        return mutes_of(contract_id)
    except StoreError as error:
        log.warning("No check of %s counts as muted, because its mutes cannot be read. %s", contract_id, error)
        return {}


def muted_checks() -> dict[str, str]:
    """For each contract that has a mute in force, a sentence about the one that ends last."""
    with reading() as connection:
        found = mutes.in_force(connection)
    counts = Counter(mute.contract_id for mute in found)

    def sentence(mute: mutes.Mute) -> str:
        others = f", among {count:,} muted checks" if (count := counts[mute.contract_id]) > 1 else ""
        return f"{mute.check_name} is muted until {mute.until:%Y-%m-%d %H:%M} UTC{others}."

    return {mute.contract_id: sentence(mute) for mute in found}


def with_mutes(report: Report, in_force: Mapping[str, Muted]) -> Report:
    """The results that were let through have their mute already."""

    def marked(result: Result) -> Result:
        muted = in_force.get(result.check_name)
        return replace(result, muted=replace(muted, let_through=False)) if muted and not result.muted else result

    return replace(report, results=list(map(marked, report.results))) if in_force else report
