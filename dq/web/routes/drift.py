"""The figures that `drift` rules recorded."""

from __future__ import annotations

from dq.service.stored_results import MaskedAsNow
from dq.store.drift import ColumnHistory, column_histories
from dq.web.limits import PageSize
from dq.web.routes.refs import id_and_version
from dq.web.routing import guarded_router

router = guarded_router()


@router.get("/drift")
def drift(contract: str, limit: PageSize = 120) -> list[ColumnHistory]:
    """Each column's figures and their usual ranges, in the contract's latest runs of any version."""
    contract_id, _ = id_and_version(contract)
    return column_histories(contract_id or "", limit, MaskedAsNow().column_metrics)
