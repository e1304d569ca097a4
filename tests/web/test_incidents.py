import pytest

import dq
from tests.web.support import PAYMENTS, bearer

pytestmark = pytest.mark.slow

CHECK = "payments.amount.valueRange"


def test_a_writer_acts_under_their_own_name_and_a_viewer_sees_it(visitor, duck, save_contract, monkeypatch):
    def post(path, **body):
        return visitor.post(f"/dq/api/{path}", json=body, headers=bearer("wim"))

    def get(path):
        return visitor.get(f"/dq/api/{path}", headers=bearer("vera")).json()

    def refused(target):
        with pytest.raises(dq.ContractViolation) as refusal:
            dq.publish(dq.Table("raw"), dq.Table(target), "payments@v1")
        return refusal.value.report.id

    monkeypatch.setenv("DQ_DUCKDB_PATH", duck.url.removeprefix("duckdb:///"))
    save_contract(PAYMENTS, "payments")
    duck.run("CREATE TABLE raw AS SELECT 1 AS id, -1.5 AS amount")
    waiting, overtaken = refused("payments"), refused("other")
    dq.publish(dq.Table("raw"), dq.Table("other"))

    assert post("incidents/1/acknowledge").json()["acknowledged_by"] == "wim"
    assert post("mutes", check=CHECK, until="1h", reason="known", let_through=True).status_code == 200
    assert [(mute["check_name"], mute["let_through"]) for mute in get("mutes?contract=payments")] == [(CHECK, True)]
    assert post("mutes/end", check=CHECK).status_code == 200
    assert post(f"runs/{waiting}/approve", reason="fine", executed_at="2020-01-01T00:00").status_code == 409
    assert [post(f"runs/{waiting}/approve", reason="fine").json()["already"] for _ in range(2)] == [False, True]
    for answer, status in [
        (post("incidents/99999999999999999999/acknowledge"), 404),
        (post("mutes", check=CHECK, until="1h"), 400),
        (post("mutes", check=CHECK, until="1h", reason="known", let_thru=True), 400),
        (post("mutes/end", check=CHECK), 400),
        (post("runs/nope/approve", reason="fine"), 404),
        (post(f"runs/{overtaken}/approve", reason="fine"), 409),
    ]:
        assert answer.status_code == status, answer.text

    assert get(f"runs/{waiting}")["approval"]["by"] == "wim"
    done = [(entry["actor"], entry["action"]) for entry in reversed(get("audit")["items"])]
    assert done == [("wim", action) for action in ("acknowledged", "muted", "unmuted", "approved")]
    [incident] = get("incidents?state=open")["items"]
    assert [(event["actor"], event["action"]) for event in incident["events"][1:]] == done
    assert get("incidents?state=recovered") == {"items": [], "total": 0}
