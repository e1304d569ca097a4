"""What the overview needs of only a few contracts' runs, and so is not in every summary."""

from __future__ import annotations

from collections.abc import Sequence

import sqlalchemy as sa

from dq.core.report import Result
from dq.store.database import reading
from dq.store.paging import as_dicts
from dq.store.runs import OF_RESULT, as_result
from dq.store.tables import results, runs


def first_errors(report_ids: Sequence[str]) -> dict[str, Result]:
    """By report id, the first check that could not be measured."""
    if not report_ids:
        return {}
    erring = sa.select(sa.func.min(results.c.result_id)).join_from(runs, results)
    erring = erring.where(runs.c.report_id.in_(report_ids), results.c.status == "error").group_by(results.c.run)
    query = sa.select(runs.c.report_id, *OF_RESULT).join_from(runs, results)
    with reading() as connection:
        rows = map(
            as_result, as_dicts(connection.execute(query.where(results.c.result_id.in_(erring.correlate(None)))))
        )
    return {
        row["report_id"]: Result(**{name: row[name] for name in row.keys() & Result.__annotations__}) for row in rows
    }


def run_outside_folder(report_ids: Sequence[str]) -> set[str]:
    """Those of these runs whose contract is known not to have come from the contracts folder."""
    if not report_ids:
        return set()
    with reading() as connection:
        found = connection.execute(sa.select(runs.c.report_id, runs.c.details).where(runs.c.report_id.in_(report_ids)))
        return {id for id, details in found if details.get("from_contracts_folder") is False}
