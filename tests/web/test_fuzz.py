"""Schemathesis against `dq serve` on loopback, with PostgreSQL as the store since it is the stricter one."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urljoin

import pytest

from dq.core.check_options import CheckOptions
from dq.rules import registry
from dq.service.check import check
from dq.store.saving import save
from tests.support.store import holding, task
from tests.web.support import PAYMENTS, TOKEN, dq_serve

# Random names match nothing, and would all be turned away at the door.
REAL = {
    "backend": ["duckdb", "postgres_dwh"],
    "check": ["payments.c0"],
    "column": ["id", "amount"],
    "contract": ["payments", "payments@v1"],
    "dataset": ["payments"],
    "from": [1],
    "id": ["payments", "fresh"],
    "params": [{"mustBeGreaterThan": 0}, {"allowedValues": [1]}, {"pattern": "1"}, {"expression": "id > 1"}],
    "ref": ["payments"],
    "report_id": ["run"],
    "rule": list(registry.rules()),
    "to": [1],
}


def with_real_names(schema):
    for operations in schema["paths"].values():
        for operation in operations.values():
            for parameter in operation.get("parameters", []):
                if real := REAL.get(parameter["name"]):
                    parameter["schema"] = {"anyOf": [{"enum": real}, parameter["schema"]]}
    for model in schema["components"]["schemas"].values():
        for name in REAL.keys() & model.get("properties", {}):
            model["properties"][name] = {"anyOf": [{"enum": REAL[name]}, model["properties"][name]]}
    return schema


@pytest.mark.slow
def test_schemathesis_finds_no_500_and_no_answer_outside_the_schema(
    postgres, duck, save_contract, tmp_path, monkeypatch
):
    monkeypatch.setenv("DQ_API_TOKEN", TOKEN)
    monkeypatch.setenv("DQ_RESULTS_DSN", postgres.url)
    monkeypatch.setenv("DQ_DWH_DSN", postgres.url)
    monkeypatch.setenv("DQ_DUCKDB_PATH", duck.url.removeprefix("duckdb:///"))
    for warehouse in (postgres, duck):
        warehouse.run("CREATE TABLE payments AS SELECT 1 AS id, -1.5 AS amount")
    save_contract(PAYMENTS, "payments")
    save(holding({"payments.c0": [1, 2]}, id="run", quarantine_table=None), task())
    check("payments", "payments", CheckOptions("postgres_dwh", "quarantine", max_held=1), task(1))
    schema = tmp_path / "openapi.json"
    subprocess.run([sys.executable, "-m", "dq.web.schema", schema], check=True)
    schema.write_text(json.dumps(with_real_names(json.loads(schema.read_text()))))

    with dq_serve() as link:
        command = [Path(sys.executable).with_name("schemathesis"), "run", schema, "--url", urljoin(link, "..")]
        command += ["--header", f"Authorization: Bearer {TOKEN}", "--request-timeout", "120"]
        command += ["--checks", "not_a_server_error,status_code_conformance,response_schema_conformance"]
        command += ["--phases", "coverage,fuzzing", "--seed", "1", "--max-examples", "30", "--no-shrink"]
        command += ["--generation-database", "none", "--suppress-health-check", "all", "--warnings", "off"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
