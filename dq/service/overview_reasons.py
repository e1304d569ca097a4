"""Reasons that few contracts in the overview have, and that take another look at the store. Each is by contract id."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from dq.contracts.folder import ContractFile
from dq.service.stored_results import MaskedAsNow
from dq.store import headlines
from dq.store.runs import RanUnder
from dq.store.summaries import ContractSummary


def causes_of_errors(ran: Collection[ContractSummary]) -> dict[str, str]:
    errors = headlines.first_errors([summary.report_id for summary in ran if summary.errored])
    masked = MaskedAsNow()
    causes = {}
    for summary in ran:
        if error := errors.get(summary.report_id):
            under = RanUnder(summary.contract_id, summary.contract_version, summary.contract_checksum)
            cause = masked.result(under, error).observed_value.strip().partition("\n")[0]
            check = "" if summary.errored == summary.total else f"{error.check_name}: "
            causes[summary.contract_id] = f"{check}{cause}{'' if cause.endswith(('.', '?')) else '.'}"
    return causes


def deleted_files(ran: Collection[ContractSummary], newest: Mapping[str, ContractFile]) -> dict[str, str]:
    """A contract that was loaded from a path of its own never had a file here. airflow-dq kept no checksum."""
    fileless = [each for each in ran if each.contract_checksum and _lacks_file(each, newest.get(each.contract_id))]
    elsewhere = headlines.run_outside_folder([summary.report_id for summary in fileless])
    return {
        summary.contract_id: f"The file of version {summary.contract_version} is gone from the contracts folder."
        for summary in fileless
        if summary.report_id not in elsewhere
    }


def _lacks_file(summary: ContractSummary, newest: ContractFile | None) -> bool:
    return newest is None or newest.version < summary.contract_version
