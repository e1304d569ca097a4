"""The cases with known answers, each with its set-up translated to the engine."""

import pytest

import dq
from tests.support.cases import CASES, assert_known_answer


def with_marks(case):
    # `never` means that the engine refuses the case's table. BigQuery's emulator makes it, and then cannot read it.
    marks = [
        pytest.mark.never(engine, reason=reason, raises=None if engine == "bigquery" else dq.DqError)
        for engine, reason in case.get("never", {}).items()
    ]
    marks += [pytest.mark.not_yet(engine, reason=reason) for engine, reason in case.get("not_yet", {}).items()]
    return pytest.param(case, id=case["name"], marks=marks)


@pytest.mark.parametrize("case", [with_marks(case) for case in CASES.values()])
def test_case(place, case, save_contract):
    if isinstance(case["setup"], dict):
        place.run(*case["setup"][place.dialect].split(";\n")[:-1])
    elif "refused" not in case["expect"]:
        place.set_up(case["setup"])
    assert_known_answer(case, save_contract(case["contract"]), place.url)
