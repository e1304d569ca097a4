from datetime import timedelta

import pytest
import sqlalchemy as sa

from dq.cli.main import main
from dq.core.run import now
from dq.service.record import record
from dq.store import retention, tables
from dq.store.audit import audit_trail
from dq.store.database import reading, writing
from dq.store.held import HeldFilter, find_held, held_groups
from dq.store.runs import trends
from dq.store.saving import save
from dq.store.settling import settle
from dq.store.summaries import overview
from tests.support.store import START, holding, report, task

TODAY = (now() - START).days


def count(table):
    with reading() as connection:
        return connection.execute(sa.select(sa.func.count()).select_from(table)).scalar()


def test_old_runs_go_with_their_results_and_summaries(store, monkeypatch):
    monkeypatch.setattr(retention, "_RUNS_A_STEP", 2)
    for ago in (50, 40, 35, 5):
        save(report("pass", "fail", day=TODAY - ago), task(ago))
    save(report(contract_id="gone", day=TODAY - 60), task())

    assert retention.prune(30) == retention.Pruned(runs=4, results=7)

    assert count(tables.results) == 2
    assert [(summary.contract_id, len(summary.history)) for summary in overview()] == [("payments", 1)]


def test_an_open_held_row_is_never_removed(store):
    save(holding({"a": [1, 2, 3], "b": [4]}, day=TODAY - 90), task(0))
    save(holding({"c": []}, unlisted=7, day=TODAY - 90), task(1))
    save(report(day=TODAY), task(2))
    ids = {row.row_json["id"]: row.quarantine_id for row in find_held().items}
    settle([ids[1]], "resolved", by="ana")
    settle(HeldFilter(check="b"), "discarded", by="ana")
    with writing() as connection:
        settled = tables.held_rows.update().where(tables.held_rows.c.state != "open")
        connection.execute(settled.values(resolved_at=now() - timedelta(days=60)))
    settle([ids[2]], "resolved", by="ana")

    assert retention.prune(30) == retention.Pruned(runs=2, results=2, held_rows=2)

    assert {row.row_json["id"]: row.state for row in find_held().items} == {2: "resolved", 3: "open"}
    assert [(group.check_name, group.total) for group in held_groups() if group.state == "open"] == [("a", 1), ("c", 7)]
    assert overview()[0].open_held == 8


def test_undelivered_alerts_stay(store):
    alert = {"contract_id": "c", "report_id": "r", "kind": "failure", "message": "", "attempts": 1}
    alert["created_at"] = now() - timedelta(days=9)
    with writing() as connection:
        connection.execute(
            tables.alerts.insert(), [alert | {"key": s, "state": s} for s in ("delivered", "undelivered")]
        )
    assert (retention.prune(1).alerts, count(tables.alerts)) == (1, 1)


def test_recording_prunes_by_itself_but_not_every_time(monkeypatch):
    save(report(day=TODAY - 40), task(0))
    record(report(day=TODAY - 1), task(1))
    assert len(trends()) == 2

    monkeypatch.setenv("DQ_RESULTS_RETENTION_DAYS", "30")
    record(report(day=TODAY - 1), task(2))
    assert [run.run_id for run in trends()] == ["run1", "run2"]

    record(report(day=TODAY - 40), task(3))
    assert len(trends()) == 3


def test_the_command_needs_an_age(capsys):
    save(report(day=TODAY - 40), task())
    with pytest.raises(SystemExit, match="2"):
        main(["store", "prune"])
    assert "pass --days" in capsys.readouterr().err

    with pytest.raises(SystemExit, match="0"):
        main(["store", "prune", "--days", "30"])
    assert "1 results in 1 runs" in capsys.readouterr().out
    assert (trends(), audit_trail().items[0].action) == ([], "pruned")
