"""The cases with known answers, each with its set-up translated to the engine."""

import json
from datetime import datetime
from pathlib import Path

import pytest
import yaml

import dq
from tests.warehouses.servers import SERVERS

FILES = sorted((Path(__file__).parents[3] / "shared/cases").glob("*.yaml"))
CASES = {case["name"]: case for file in FILES for case in yaml.safe_load(file.read_text(encoding="utf-8"))}

_ODD_TYPES = "failing-row-holds-types-that-json-lacks"
OWN_SET_UPS = {
    ("mysql", _ODD_TYPES): [
        "CREATE TABLE t (n INT, id BINARY(16), price DECIMAL(9, 2), raw BLOB, d DATE, span TIME, b BIT(8), p POINT)",
        "INSERT INTO t VALUES (NULL, UUID_TO_BIN(UUID()), 1.25, x'ff00', '2026-01-02', '72:00', 255, POINT(1, 2))",
    ],
    ("trino", _ODD_TYPES): [
        "CREATE TABLE t AS SELECT CAST(NULL AS INT) n, uuid() id, 1.25 price, nan() x, x'ff00' raw, current_date d, "
        "INTERVAL '3' DAY span, ARRAY[current_date] dates, ROW(1, x'00') pair, MAP(ARRAY[1], ARRAY[2]) m, JSON '1' j"
    ],
    ("databricks", _ODD_TYPES): [
        "CREATE TABLE t AS SELECT CAST(NULL AS INT) n, uuid() id, 1.25 price, double('NaN') x, x'ff00' raw, "
        "current_date d, INTERVAL '3' DAY span, array(1) items, struct(1 AS a) pair, parse_json('[1]') j"
    ],
    ("snowflake", _ODD_TYPES): [
        "CREATE TABLE t (n INT, price NUMBER(9, 2), x FLOAT, raw BINARY, d DATE, j VARIANT)",
        "INSERT INTO t SELECT NULL, 1.25, 'NaN'::FLOAT, x'ff00', '2026-01-02', PARSE_JSON('[1]')",
    ],
    ("bigquery", _ODD_TYPES): [
        "CREATE TABLE t (n INT64, price NUMERIC, x FLOAT64, raw BYTES, d DATE, items ARRAY<INT64>)",
        "INSERT INTO t VALUES (NULL, 1.25, CAST('NaN' AS FLOAT64), FROM_HEX('ff00'), '2026-01-02', [1])",
    ],
    ("redshift", _ODD_TYPES): [
        "CREATE TABLE t (n INT, price DECIMAL(9, 2), x FLOAT, raw VARBYTE, d DATE, j SUPER)",
        "INSERT INTO t VALUES (NULL, 1.25, 'NaN', FROM_HEX('ff00'), '2026-01-02', JSON_PARSE('[1]'))",
    ],
}
CANNOT_HOLD = {
    ("mysql", "nan-is-outside-every-range"): "MySQL has neither NaN nor infinity.",
}
"""Cases whose table the engine refuses to make, which the test shows."""
NOT_ON = {
    # BigQuery allows no dot in a column's name. Its emulator makes such a table, and then cannot read it.
    "spaces-dots-slashes-and-digits-in-names": "bigquery",
    # Its emulator casts to NUMERIC with 15 digits before the point, where BigQuery has 29.
    "decimal-bound-is-exact": "bigquery",
    "one-cent-in-a-large-sum": "bigquery",
}


def on_its_engines(name):
    return pytest.param(name, marks=pytest.mark.engines(*(engine for engine in SERVERS if engine != NOT_ON.get(name))))


def test_the_cases_are_there():
    assert len(CASES) > 50
    assert {name for _, name in [*OWN_SET_UPS, *CANNOT_HOLD]} | set(NOT_ON) <= set(CASES)


@pytest.mark.parametrize("name", [on_its_engines(name) for name in CASES])
def test_case(place, name, save_contract):
    case = CASES[name]
    expect, contract = case["expect"], save_contract(case["contract"])
    if "refused" in expect:
        with pytest.raises(dq.ContractError, match=f"(?i){expect['refused']}"):
            place.check(contract)
        return
    if (place.engine, name) in CANNOT_HOLD:
        with pytest.raises(dq.DqError):
            place.set_up(case["setup"])
        return
    own = OWN_SET_UPS.get((place.engine, name))
    place.run(*own) if own else place.set_up(case["setup"])
    as_of = datetime.fromisoformat(case["as_of"].replace("Z", "+00:00")) if "as_of" in case else None

    report = json.loads(json.dumps(place.check(contract, as_of=as_of).to_dict(), allow_nan=False))

    results = {result["check_name"]: result for result in report["results"]}
    seen = {name: result["observed_value"] for name, result in results.items()}
    assert report["status"] == expect["status"], seen
    assert len(report["skipped"]) == expect.get("skipped", len(report["skipped"]))
    for check, fields in expect.get("checks", {}).items():
        assert {field: results[check][field] for field in fields} == fields, seen
    assert all(result["sample"] for result in results.values() if result["rows_failed"] and result.get("sql"))
