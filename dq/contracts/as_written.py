"""A contract without what it inherits and with its variables unfilled, which is what the editor changes and saves."""

from __future__ import annotations

from dataclasses import replace

from dq.contracts.contract import Contract
from dq.contracts.model import Check
from dq.contracts.parse.document import own_object
from dq.contracts.parse.notes import Entry, Reading
from dq.contracts.parse.variables import uses_variables
from dq.contracts.parse.yaml_text import written


def as_written(contract: Contract) -> Contract:
    """For writing out, not for running: its document, its table's name and its checks' `params` are as in its text."""
    document = written(contract.document)
    if document is contract.document:
        return contract
    reading = Reading(standard=True)
    table = written(own_object(contract.own_document))
    stated = document.get("dataset") or reading.custom(document).get("dataset")
    main, *others = (
        replace(
            dataset,
            properties=tuple(each for each in dataset.properties if not each.inherited_from or each.restated),
            checks=tuple(_written_check(check) for check in dataset.checks if not check.inherited_from),
        )
        for dataset in contract.datasets
    )
    name = str(stated or table.get("name") or table.get("physicalName") or main.name)
    main = replace(main, name=name, table=str(stated or table.get("physicalName") or name))
    return replace(contract, document=document, datasets=(main, *others))


def _written_check(check: Check) -> Check:
    entry = written(check.entry)
    reading = Reading(standard=True)
    body: Entry = reading.mapping(entry, "implementation") or entry
    stated = {**body, **reading.mapping(body, "arguments"), **reading.mapping(body, "params")}
    params = {key: stated[key] if uses_variables(stated.get(key)) else value for key, value in check.params.items()}
    # A condition under `type: sql` is rewritten when it is read, so only its entry has it as it was.
    is_rewritten = check.rule_name == "expression" and uses_variables(stated.get("query"))
    return replace(check, entry=entry, params=params, rule=None if is_rewritten else check.rule)
