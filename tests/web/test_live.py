"""The editor's routes, on real warehouses."""

import json

import pytest

from tests.support.postgres import PASSWORD, free_port
from tests.web.support import PAYMENTS, bearer


def test_from_a_list_of_tables_to_a_saved_contract(api, sales):
    (backend,) = (each["name"] for each in api.get("backends").json() if each["default"])
    assert backend == {"postgres": "postgres_dwh", "duckdb": "duckdb"}[sales.engine]
    (table,) = api.get("tables", params={"backend": backend}).json()
    assert [column["name"] for column in api.get("columns", params={"dataset": table}).json()] == ["id", "amount"]
    profile = api.get("profile", params={"dataset": table}).json()
    draft = {"id": "payments", "dataset": table, "columns": profile["columns"], "checks": profile["checks"]}
    rendered = api.post("contracts/yaml", json=draft).json()
    assert api.get("contracts").json() == []
    assert api.post("contracts", json=draft).json()["yaml"] == rendered["yaml"]
    assert api.get("contract/yaml?ref=payments@v1").json()["yaml"] == rendered["yaml"]
    assert api.post("contracts", json=draft).status_code == 409


def test_a_new_version_is_tried_on_live_data_and_saved_in_the_users_name(api, visitor, sales, save_contract):
    save_contract(PAYMENTS, "payments")
    backend = {"backend": sales.engine}
    draft = api.get("contract?ref=payments").json() | {"version": 2}
    draft["checks"][0]["params"]["mustBeGreaterThan"] = 3
    diff = api.post("contracts/yaml", params=backend, json=draft).json()["diff"]
    assert (diff["is_breaking"], [check["rows_failed"] for check in diff["impact"]]) == (True, [2])

    assert visitor.post("/dq/api/contracts", json=draft, headers=bearer("wim")).status_code == 200
    assert api.get("contracts/diff", params={"id": "payments", "from": 1, "to": 2} | backend).json() == diff
    assert [version["created_by"] for version in api.get("contracts/payments/versions").json()] == [None, "wim"]
    assert api.get("audit").json()["items"][0]["actor"] == "wim"


def test_a_preview_stores_nothing(api, sales):
    body = {"dataset": "payments", "rule": "valueRange", "column": "amount", "params": {"mustBeGreaterThan": 0}}
    preview = api.post("preview", json=body).json()
    assert (preview["status"], [row["id"] for row in json.loads(preview["sample_json"])]) == ("warn", [2])
    assert api.get("results").json() == []


@pytest.mark.slow
def test_sql_in_a_preview_reads_no_file_and_changes_nothing(api, sales, tmp_path):
    private, copy = tmp_path / "private.csv", tmp_path / "copy.csv"
    private.write_text("word\nhush\n")
    if sales.engine == "postgres":
        sales.run("CREATE SEQUENCE counter")
    conditions = [
        f"EXISTS (SELECT * FROM read_csv('{private}'))",
        f"EXISTS (SELECT * FROM '{private}')",
        f'EXISTS (SELECT * FROM "{private}")',
        f"EXISTS (SELECT * FROM query('FROM read_text(''{private}'')'))",
        "length(pg_read_file('PG_VERSION')) > 0",
        "length(query_to_xml('SELECT pg_read_file(''PG_VERSION'')', true, true, '')::text) > 0",
        "nextval('counter') > 0",
        "TRUE); DELETE FROM payments; --",
        f"TRUE; COPY payments TO '{copy}'",
        "EXISTS (WITH gone AS (DELETE FROM payments RETURNING id) SELECT * FROM gone)",
    ]
    bodies = [{"dataset": str(private), "rule": "rowCount"}]
    bodies += [
        {"rule": "referentialIntegrity", "column": "id", "params": {"refDataset": str(private), "refColumn": "word"}}
    ]
    bodies += [{"rule": "expression", "params": {"expression": sql}} for sql in conditions]
    bodies += [{"rule": "rowCount", "params": {"where": sql}} for sql in conditions]
    for body in bodies:
        answer = api.post("preview", json={"dataset": "payments"} | body)
        assert answer.json()["status"] == "error", body
        assert "hush" not in answer.text
    assert api.get("profile", params={"dataset": str(private)}).json()["columns"] == []
    assert sales.run("SELECT count(*) FROM payments") == [(3,)]
    assert not copy.exists()


def test_a_backend_is_a_name_and_never_a_url(api, duck, save_contract):
    save_contract(PAYMENTS, "payments")
    duck.run("CREATE TABLE payments AS SELECT 1 AS id")
    for backend in (duck.url, duck.url.removeprefix("duckdb:///"), "unheard_of"):
        query = {"backend": backend, "dataset": "payments", "id": "payments", "from": 1, "to": 1}
        answers = [api.get(route, params=query) for route in ("tables", "columns", "profile", "contracts/diff")]
        answers.append(api.post("preview", json=query | {"rule": "rowCount"}))
        answers.append(
            api.post("contracts/yaml", params=query, json=query | {"version": 2, "checks": [{"rule": "rowCount"}]})
        )
        assert [answer.status_code for answer in answers] == [400] * 6, backend


def test_a_default_backend_that_is_a_url_works_under_a_name(api, postgres, monkeypatch):
    postgres.run("CREATE TABLE payments (id int)")
    monkeypatch.setenv("DQ_DEFAULT_BACKEND", postgres.url)
    monkeypatch.setenv("AIRFLOW_CONN_SALES", postgres.url)
    monkeypatch.setenv("AIRFLOW_CONN_CHAT", f"http://:{PASSWORD}@127.0.0.1")
    assert api.get("backends").json() == [
        {"name": "default", "default": True},
        {"name": "duckdb", "default": False},
        {"name": "sales", "default": False},
    ]
    assert api.get("tables?backend=default").json() == api.get("tables?backend=sales").json() == ["public.payments"]


def test_a_warehouse_that_is_down_is_a_503(api, monkeypatch):
    monkeypatch.setenv("DQ_DWH_DSN", f"postgresql://dq@127.0.0.1:{free_port()}/gone")
    assert [api.get(f"{route}?dataset=t").status_code for route in ("tables", "columns", "profile", "coverage")] == [
        503
    ] * 4


def test_rules_come_with_the_schema_of_their_parameters(api):
    rules = {rule["name"]: rule for rule in api.get("rules").json()}
    assert (rules["valueRange"]["column"], rules["valueRange"]["row_level"]) == ("required", True)
    assert (rules["rowCount"]["column"], rules["rowCount"]["row_level"]) == ("none", False)
    assert rules["acceptedValues"]["params_schema"]["required"] == ["allowedValues"]
    assert all(rule["description"] for rule in rules.values())


def test_a_profile_describes_todays_rows_unless_lasting_checks_are_asked_for(api, sales):
    (table,) = api.get("tables").json()

    def rules_on_id(**query):
        checks = api.get("profile", params={"dataset": table, **query}).json()["checks"]
        return {check["rule"]: sorted(check.get("params", ())) for check in checks if check.get("column") == "id"}

    assert rules_on_id() == {"notNull": [], "unique": [], "valueRange": ["mustBeGreaterThan", "mustBeLessThan"]}
    assert rules_on_id(lasting=True) == {}


def test_an_imported_dbt_test_is_among_the_checks_even_where_a_flag_states_it(api):
    text = "models: [{name: t, columns: [{name: id, tests: [not_null, unique]}, {name: at, data_type: datetime}]}]"

    draft = api.post("contracts/import/dbt", json={"schema_yml": text}).json()

    assert [(check["rule"], check["column"]) for check in draft["checks"]] == [("notNull", "id"), ("unique", "id")]
    assert draft["columns"][1]["logical_type"] == "date"
