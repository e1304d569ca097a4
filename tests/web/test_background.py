from dq.core.report import Cause
from dq.service.record import record
from tests.support.store import report, result, task

CONTRACT = "id: payments\nversion: 1\ndataset: payments\n"


def onsets(api, run):
    found = api.get(f"/runs/{run.id}/background").json()["onsets"]
    return {each["check_name"]: (each["report_id"], each["runs"], each["changes"]) for each in found}


def test_each_problem_has_its_first_run_and_what_changed_then(api, store):
    old = {"column_types": {"id": "INT", "amount": "INT", "note": "TEXT"}, "contract_checksum": "a"}
    new = {"column_types": {"id": "INT", "amount": "TEXT", "fee": "INT"}, "contract_checksum": "b"}
    days = [
        (report("fail", "fail", "pass", "pass", day=0, **old), "one"),
        (report("fail", "pass", "pass", "pass", day=1, **old), "one"),
        (report("fail", "fail", "pass", "pass", day=2, **new), "two"),
        (report("fail", "error", "warn", "pass", day=3, contract_version=2, **new), "two"),
        (report("fail", "fail", "warn", "fail", day=4, contract_version=2, **new), "two"),
        (report("pass", "pass", "pass", "pass", day=5, contract_version=2, **new), "two"),
    ]
    runs = [record(each, task(day, dag_version_id=version)) for day, (each, version) in enumerate(days)]
    record(report("pass", "pass", "pass", "pass", day=3.5), task(3, task_id="gate"))

    columns = ["Columns added: fee.", "Columns removed: note.", "Types changed: amount from INT to TEXT."]
    edited = ["The text of the contract's v1 was edited.", *columns, "The DAG had a new version."]
    assert onsets(api, runs[4]) == {
        "payments.c0": (runs[0].id, 5, None),
        "payments.c1": (runs[2].id, 3, edited),
        "payments.c2": (runs[3].id, 2, ["The contract went from v1 to v2."]),
        "payments.c3": (runs[4].id, 1, []),
    }
    assert onsets(api, runs[5]) == {}
    assert api.get("/runs/nothing/background").status_code == 404


def test_a_run_and_the_history_agree_through_a_backfill_an_outage_a_skip_and_a_gate(api, store):
    record(report("pass", day=0), task(0))
    first = record(report("fail", day=2, contract_version=2), task(2))
    record(report("error", day=3, contract_version=2, table=None), task(3))
    record(report(day=4, contract_version=2, results=[result("payments.other")]), task(4))
    record(report("pass", day=4.1, contract_version=2), task(4, task_id="gate"))
    record(report("pass", day=4.2, contract_version=2), task(1))
    last = record(report("fail", day=5, contract_version=2), task(5))

    assert onsets(api, last) == {"payments.c0": (first.id, 3, ["The contract went from v1 to v2."])}
    [onset] = api.get(f"/runs/{last.id}/background").json()["onsets"]
    streak = api.get("/checks/runs", params={"contract": "payments", "check": "payments.c0"}).json()["streak"]
    assert (streak["first"]["report_id"], streak["runs"]) == (first.id, 3)
    assert streak["first"]["data_time"] == onset["data_time"]


def test_a_stored_cause_is_hidden_once_its_column_is_marked_sensitive(api, save_contract):
    causes = [Cause("clinic", "oncology", 0.9, 0.1), Cause("shop", 7, 0.5, 0.1)]
    run = record(report(results=[result(status="fail", causes=causes)]), task())

    def shown():
        assert api.get("/results").status_code == 200
        return [cause["value"] for cause in api.get(f"/runs/{run.id}").json()["results"][0]["causes"]]

    assert shown() == ["oncology", 7]
    marked = "schema:\n  - name: payments\n    properties:\n      - {name: clinic, classification: confidential}\n"
    save_contract(CONTRACT + marked, "payments")
    assert shown() == [7]
