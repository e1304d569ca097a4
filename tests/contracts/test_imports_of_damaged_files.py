"""Whatever is wrong with a file, an importer gives contracts or a refusal, never a crash."""

import random
from copy import deepcopy

import pytest

from dq.contracts.importers.datacontract.importer import import_datacontract
from dq.contracts.importers.soda.importer import import_soda
from dq.contracts.parse import yaml_text
from dq.core.errors import ContractError
from tests.contracts.test_datacontract import SHOP
from tests.contracts.test_soda import CONTRACTS, SODACL

ODD_VALUES = [None, "", "x", yaml_text.Plain("1"), [], ["x"], [["x"]], [{"x": None}], {}, {"x": ["y"]}]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def sodacl(chance):
    loop = "for each dataset T: {datasets: [u], checks: [row_count > 0]}"
    settings = "variables: {v: 1}\nfilter t [f]: {where: a = 1}\nconfigurations for t: {valid min for a: 1}"
    return f"{loop}\n{settings}\nchecks for t [f]:" + "".join(f"\n  - {check}" for check, _ in chance.sample(SODACL, 4))


def soda_contract(chance):
    checks = ", ".join(f"{{{check}}}" for _, check, _ in chance.sample(CONTRACTS, 3))
    column = f"{{name: a, data_type: text, missing_values: [x], checks: [{checks}]}}"
    return f"dataset: t\nschema: s\nowner: o\nfilter: a = 1\nvariables: {{v: {{default: 1}}}}\ncolumns: [{column}]"


@pytest.mark.slow
@pytest.mark.parametrize("make", [sodacl, soda_contract, lambda _: SHOP], ids=["sodacl", "soda", "datacontract"])
def test_a_damaged_file_is_imported_or_refused(make):
    chance, outcomes = random.Random(20), []
    for _ in range(30):
        document = yaml_text.load(make(chance))
        for holder, key in chance.sample(list(places(document)), 2):
            holder[key] = deepcopy(chance.choice(ODD_VALUES))
        text = yaml_text.dump(document)
        try:
            result = import_datacontract(text, "f") if "Specification" in text else import_soda(text, "f", {})
        except ContractError as error:
            outcomes.append(str(error).startswith("f "))
        else:
            outcomes.append(bool(result.contracts or result.remarks))

    assert all(outcomes)
