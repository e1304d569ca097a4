"""The cases with known answers in tests/cases, whose README has the format."""

import json
from datetime import datetime
from pathlib import Path

import pytest
import yaml

import dq

FILES = sorted((Path(__file__).parents[1] / "cases").glob("*.yaml"))
_LISTED = [case for file in FILES for case in yaml.safe_load(file.read_text(encoding="utf-8"))]
CASES = {case["name"]: case for case in _LISTED}
assert len(CASES) == len(_LISTED), "Two cases have the same name."


def assert_known_answer(case, contract, backend):
    """Checks the saved `contract` on a `backend` where the case's set-up has run."""
    expect = case["expect"]
    if "refused" in expect:
        with pytest.raises(dq.ContractError) as refusal:
            _report(case, contract, backend)
        # The folder is named after the test, so it could contain the word too.
        assert expect["refused"].lower() in str(refusal.value).replace(str(contract.parent), "").lower()
        return

    report = json.loads(json.dumps(_report(case, contract, backend).to_dict(), allow_nan=False))
    results = {result["check_name"]: result for result in report["results"]}
    observed = {name: result["observed_value"] for name, result in results.items()}
    assert report["status"] == expect["status"], observed
    if "skipped" in expect:
        assert len(report["skipped"]) == expect["skipped"]
    for check, fields in expect.get("checks", {}).items():
        assert {field: results[check][field] for field in fields} == fields, observed
    assert all(result["sample"] for result in results.values() if result["rows_failed"] and result.get("sql"))


def _report(case, contract, backend):
    as_of = datetime.fromisoformat(case["as_of"].replace("Z", "+00:00")) if "as_of" in case else None
    try:
        return dq.check(None, contract, backend=backend, on_fail="warn", as_of=as_of, record=False)
    except dq.CheckError as error:
        return error.report
