"""Bad input, and a server that is set up badly."""

import pytest

from dq.web.routes import history
from tests.support.postgres import free_port
from tests.web.support import PAYMENTS, guarded_routes

JSON = {"Content-Type": "application/json"}
PLANTED = "pl4nted-s3cret"


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("results?limit=10001", "limit: Input should be less than or equal to 10000"),
        ("quarantine?limit=10001", "10000"),
        ("grid?contract=a&limit=201", "200"),
        ("trends?limit=-1", "limit"),
        (f"results?offset={2**63}", "offset"),
        ("results?since=0001-01-01T00:00:00%2B10:00", "since: must be within the years"),
        ("results?contract=payments@vX", "payments@v1"),
        (f"trends?contract=a@v{2**31}", "payments@v1"),
        ("results?dag_id=a%00", "dag_id contains a NUL"),
        ("runs/%00", "NUL"),
        (f"results?dag_id={'x' * 2001}", "limit of 2,000 characters"),
        ("quarantine?state=gone", "'open'"),
        ("quarantine?contract=payments@v1", "Give 'payments'"),
        ("contract", "ref: Field required"),
    ],
)
def test_a_bad_parameter_is_named(api, path, words):
    answer = api.get(path)
    assert answer.status_code == 400
    assert words in answer.json()["detail"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("{", "not valid JSON"),
        ("[" * 100_000, "recursion limit"),
        (b"\xff", "not valid JSON"),
        ('{"ids": [NaN]}', "not valid JSON"),
        (r'{"ids": [], "resolved_by": "\ud800"}', "not valid JSON"),
        (r'{"ids": [], "resolved_by": "\u0000"}', "NUL"),
        ('{"ids": [1]}', "resolved_by: Field required"),
        ('{"resolved_by": "x"}', "either by ids"),
        ('{"resolved_by": "x", "ids": [], "check": "c"}', "either by ids"),
        ('{"resolved_by": "x", "dataset": "d", "chekc": "c"}', "chekc"),
        (f'{{"resolved_by": "x", "ids": {[1] * 100_001}}}', "at most 100000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_body_is_named(api, body, words):
    answer = api.post("quarantine/resolve", content=body, headers=JSON)
    assert answer.status_code == 400
    assert words in answer.json()["detail"]


def test_a_backslash_before_u0000_is_plain_text(api):
    assert api.post("quarantine/resolve", json={"ids": [], "resolved_by": r"\u0000"}).status_code == 200


def test_a_large_body_is_refused_by_its_stated_length_or_as_it_arrives(api):
    stated = api.post("contracts", content="{}", headers=JSON | {"Content-Length": str(2**40)})
    chunked = api.post("contracts", content=(b" " * 2**20 for _ in range(9)), headers=JSON)
    for answer in (stated, chunked):
        assert answer.status_code == 400
        assert "limit of 8 MiB" in answer.json()["detail"]


def test_an_id_cannot_leave_the_contracts_folder(api, tmp_path):
    outside = tmp_path / "payments.v1.yaml"
    outside.write_text(PAYMENTS)
    for id in ("..", "../payments", "../payments.v1.yaml", str(outside), "a/../..", "..\\payments"):
        answers = [
            api.get("contract", params={"ref": id}),
            api.get("contract/yaml", params={"ref": id}),
            api.get("contracts/diff", params={"id": id, "from": 1, "to": 1}),
            api.post("contracts", json={"id": id, "dataset": "d", "checks": [{"rule": "rowCount"}]}),
        ]
        assert [answer.status_code for answer in answers] == [400] * 4, id
    assert api.get("contracts/%2e%2e/versions").status_code == 400
    assert list(tmp_path.rglob("*.yaml")) == [outside]


@pytest.mark.slow
def test_no_password_reaches_an_answer_or_the_log(api, save_contract, monkeypatch, caplog):
    save_contract(PAYMENTS, "payments")
    dsn = f"postgresql://dq:{PLANTED}@127.0.0.1:{free_port()}/gone"
    for name in ("DQ_RESULTS_DSN", "DQ_DWH_DSN", "DQ_DEFAULT_BACKEND", "AIRFLOW_CONN_SALES"):
        monkeypatch.setenv(name, dsn)
    monkeypatch.setenv("AIRFLOW_CONN_TORN", f"postgres://dq:{PLANTED}@127.0.0.1:port/gone")
    statuses = set()
    for backend in ("", "postgres_dwh", "sales", "torn", dsn):
        query = {"contract": "payments", "ref": "payments", "id": "payments", "from": 1, "to": 1, "check": "c"}
        query |= {"dataset": "payments", "backend": backend}
        body = {"id": "t", "dataset": "t", "rule": "rowCount", "backend": backend, "checks": [{"rule": "rowCount"}]}
        for method, path in guarded_routes():
            answer = api.request(method, f"http://testserver{path}", params=query, json=body)
            assert PLANTED not in answer.text, path
            statuses.add(answer.status_code)
    assert 503 in statuses
    assert 500 not in statuses
    assert not [record for record in caplog.records if "httpx" not in record.name and PLANTED in record.getMessage()]


def test_an_unexpected_error_tells_the_log_and_not_the_caller(api, monkeypatch, caplog):
    def fail():
        raise RuntimeError(f"at postgresql://dq:{PLANTED}@db/x")

    monkeypatch.setattr(history, "contract_overviews", fail)
    answer = api.get("overview")
    assert (answer.status_code, "db/x" in answer.text) == (500, False)
    assert "postgresql://dq:***@db/x" in caplog.text
