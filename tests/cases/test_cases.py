"""The cases with known answers, on DuckDB and PostgreSQL."""

import pytest

from tests.support.cases import CASES, assert_known_answer


def test_the_cases_are_there():
    assert len(CASES) > 50


@pytest.mark.parametrize("name", CASES)
def test_case(warehouse, name, save_contract):
    case = CASES[name]
    setup = case["setup"]
    warehouse.run(setup[warehouse.engine] if isinstance(setup, dict) else setup)
    assert_known_answer(case, save_contract(case["contract"]), warehouse.url)
