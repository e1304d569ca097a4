"""`dq profile --output`, `dq check --all` and `dq coverage`."""

import json
from xml.etree import ElementTree

import pytest

from dq.contracts.contract import load_path
from dq.store import summaries

pytestmark = pytest.mark.slow

SALES = """
CREATE SCHEMA sales; CREATE SCHEMA crm;
CREATE TABLE sales.orders (id INT, email TEXT); INSERT INTO sales.orders VALUES (1, 'ada@example.com');
CREATE TABLE sales."a b" (id INT); CREATE TABLE sales."a.b" (id INT); CREATE TABLE sales."../a/b" (id INT);
CREATE TABLE sales.orders__quarantine (id INT); CREATE TABLE sales._dq_writes_orders (id INT);
CREATE TABLE crm.orders (id INT)"""
UNREADABLE = "CREATE VIEW sales.bad AS SELECT CAST(email AS INT) AS n FROM sales.orders"
HAS_IDS = "id: {0}\ndataset: {0}\nquality: [{{rule: notNull, property: id}}]"


def datasets(folder):
    return {path.parent.name: load_path(path).dataset for path in folder.glob("*/*")}


def test_each_table_gets_a_contract_and_a_bad_one_costs_only_itself(dq, warehouse, contracts):
    warehouse.run(f"{SALES}; {UNREADABLE}")
    code, out, err = dq("profile", "SALES.*", "--output", contracts, "--backend", warehouse.url)
    assert (code, out) == (2, f"4 written to {contracts}, 0 kept, 1 failed.\n")
    assert "[4/5] sales.bad: FAILED." in err
    assert "Marked sensitive: email." in err
    assert "ada@" not in err
    assert sorted(datasets(contracts).values()) == ['sales."../a/b"', 'sales."a.b"', "sales.a b", "sales.orders"]
    assert dq("lint", contracts)[0] == 0
    code, out, _ = dq("check", "--all", "--backend", warehouse.url)
    assert (code, out.splitlines()[-1]) == (0, "4 contracts: 4 pass")


def test_nothing_is_overwritten_and_a_taken_id_gets_its_schema(dq, duck, contracts, save_contract):
    duck.run(f"{SALES}; CREATE TABLE crm.leads (id INT); CREATE TABLE crm.notes (id INT)")
    mine = [
        save_contract(HAS_IDS.format("sales.orders"), "orders"),
        save_contract("id: [", "leads", 3),
        save_contract(HAS_IDS.format("crm.notes"), "remarks"),
    ]
    before = [path.read_text() for path in mine]
    for written, kept in ((1, 2), (0, 3)):
        out = dq("profile", "crm.*", "--output", contracts, "--backend", duck.url)[1]
        assert out == f"{written} written to {contracts}, {kept} kept, 0 failed.\n"
    assert [path.read_text() for path in mine] == before
    assert {*contracts.glob("*/*")} == {*mine, contracts / "crm_orders/crm_orders.v1.yaml"}


def test_a_partitioned_table_gets_one_contract(dq, postgres, contracts):
    postgres.run("CREATE TABLE t (id INT) PARTITION BY LIST (id); CREATE TABLE t1 PARTITION OF t DEFAULT")
    dq("profile", "public.*", "--output", contracts, "--backend", postgres.url)
    assert datasets(contracts) == {"t": "public.t"}


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["profile", "sales.*"], "Add --output"),
        (["profile", "sale.*", "--output", "out"], "Did you mean 'sales'?"),
        (["profile", "sales.x*", "--output", "out"], "No table matches"),
        (["profile", "sales.*", "--output", "warehouse.duckdb"], "cannot be written"),
        (["coverage", "sales.x*"], "No table matches"),
        (["check"], "or --all"),
        (["check", "t", "--all"], "or --all"),
        (["check", "--all", "--table", "t"], "Leave out --table"),
        (["check", "--all"], "nothing was verified"),
    ],
)
def test_refusals(dq, duck, contracts, tmp_path, monkeypatch, arguments, advice):
    monkeypatch.chdir(tmp_path)
    duck.run(SALES)
    code, _, err = dq(*arguments, "--backend", duck.url)
    assert (code, advice in err, (tmp_path / "out").exists()) == (2, True, False), err


def test_every_contract_is_checked_and_the_exit_code_is_the_worst(dq, duck, save_contract):
    duck.run("CREATE TABLE good AS SELECT 1 AS id; CREATE TABLE nulls AS SELECT CAST(NULL AS INT) AS id")
    for id in ("gone", "good", "nulls"):
        save_contract(HAS_IDS.format(id), id)
    save_contract("id: [", "broken")
    save_contract(f"{HAS_IDS.format('base')}\nabstract: true", "base")

    def check_all(*more):
        return dq("check", "--all", "--backend", duck.url, *more)

    code, out, _ = check_all("--format", "json")
    statuses = {report["contract_id"]: report["status"] for report in json.loads(out)}
    assert (code, statuses) == (2, {"broken": "error", "gone": "error", "good": "pass", "nulls": "fail"})
    assert [summary.contract_id for summary in summaries.overview()] == ["gone", "good", "nulls"]
    code, out, _ = check_all("--exclude", "broken", "--exclude", "gone", "--format", "junit")
    assert (code, [suite.get("failures") for suite in ElementTree.fromstring(out)]) == (1, ["0", "1"])
    assert check_all("--select", "goo*")[0] == 0
    assert "Did you mean 'good'?" in check_all("--select", "goood")[2]


def test_coverage_lists_tables_columns_and_contracts(dq, warehouse, save_contract):
    warehouse.run(
        "CREATE SCHEMA s; CREATE TABLE s.ran (id INT, more INT); CREATE TABLE s.idle (id INT);"
        "CREATE TABLE s.t (id INT); CREATE TABLE t (id INT); CREATE TABLE s.t__quarantine (id INT)"
    )
    for dataset in ("s.ran", "s.idle", "s.gone", "t", "other.t"):
        save_contract(HAS_IDS.format(dataset), dataset)
    save_contract("id: [", "broken")
    for ref in ("s.ran", "t"):
        dq("check", ref, "--backend", warehouse.url)

    code, out, _ = dq("coverage", "s.*", "--backend", warehouse.url, "--format", "json")
    found = json.loads(out)
    assert [(each["table"], each["contracts"], each["uncovered_columns"]) for each in found["tables"]] == [
        ("s.idle", ["s.idle"], []),
        ("s.ran", ["s.ran"], ["more"]),
        ("s.t", [], []),
    ]
    idle = {each["contract_id"]: each["state"] for each in found["idle_contracts"]}
    assert (code, idle) == (0, {"broken": "broken", "s.gone": "never_run", "s.idle": "never_run"})
    code, out, _ = dq("coverage", "--backend", warehouse.url, "--strict")
    assert (code, out.splitlines()[0], "  s.ran: more" in out) == (1, "Tables with a contract: 3 of 4.", True)
