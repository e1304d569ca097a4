"""What it means for a contract to come through the editor with nothing lost."""

import json
from collections import Counter
from dataclasses import replace

from dq.contracts.diff.strictness import parameters_of
from dq.contracts.edit.draft import Draft
from dq.contracts.edit.editing import from_draft, to_draft


def through_the_editor(contract):
    # A browser has only one kind of number, and prints an integer without its point.
    def as_javascript(text):
        return int(float(text)) if float(text).is_integer() else float(text)

    sent = json.loads(to_draft(contract).model_dump_json(), parse_int=as_javascript, parse_float=as_javascript)
    return replace(from_draft(Draft.model_validate(sent)), id=contract.id)


def meaning(contract):
    """All that a run of the contract depends on."""
    checks = {
        check.name: (check.columns, parameters_of(check), check.severity(), check.problem) for check in contract.checks
    }
    tables = [(dataset.name, dataset.table, dataset.properties) for dataset in contract.datasets]
    return contract.version, contract.owner, tables, checks, Counter(item.name for item in contract.skipped)


def scalars(value):
    """Every value in a document, as it was typed."""
    if isinstance(value, dict | list):
        return sum(map(scalars, value.values() if isinstance(value, dict) else value), Counter())
    return Counter([] if value is None else [str(value)])
