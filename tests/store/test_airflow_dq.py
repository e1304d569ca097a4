from datetime import datetime, timezone
from pathlib import Path

import pytest

from dq.cli.main import main
from dq.service.record import record
from dq.store import retention
from dq.store.airflow_dq import Imported
from dq.store.held import find_held
from dq.store.import_history import import_history
from dq.store.registry import saved_versions
from dq.store.results import find_results
from dq.store.runs import find_run, trends
from dq.store.summaries import overview
from tests.support.postgres import PASSWORD, run_sql
from tests.support.store import holding, task

OLD_TABLES = ("dq_check_results", "dq_quarantine", "dq_metric_anomalies", "dq_contract_versions")


@pytest.fixture
def old(postgres_server):
    with postgres_server.database() as dsn:
        run_sql(dsn, Path(__file__).with_name("fixtures").joinpath("airflow_dq.sql").read_text())
        yield dsn


def at(minute):
    return datetime(2025, 12, 2, 0, minute, tzinfo=timezone.utc)


def contents(dsn):
    return [run_sql(dsn, f"SELECT * FROM dq.{table}") for table in OLD_TABLES]


def assert_all_came_back():
    (failed,) = find_results(status="fail", until=at(9)).items
    assert (failed.attempt, failed.alerted, failed.executed_at, failed.owner) == (2, True, at(1), "ana")
    assert (failed.sample_json, failed.sample_ref) == ('[{"id": null}]', "quarantined 2 rows")
    assert find_results(contract_id="orders").items[0].expected is None
    between = find_results(since=at(1), until=at(3))
    assert (sorted(item.executed_at for item in between.items), between.total) == ([at(1), at(2)], 2)
    run = find_run(failed.report_id)
    assert (run.summary.executed_at, run.summary.total, run.report.anomalies[0].value) == (at(3), 2, 2)
    assert [find_run(run.report_id).report.status for run in trends()[:2]] == ["error", "error"]
    assert [(version.is_breaking, version.yaml) for version in saved_versions("payments")] == [(True, "id: payments")]


def test_history_is_imported_on_first_use_once_and_left_as_it_was(old, monkeypatch):
    before = contents(old)
    monkeypatch.setenv("DQ_RESULTS_DSN", old)

    assert_all_came_back()
    held = [(row.quarantine_id, row.contract_id, row.state, row.resolved_by) for row in find_held().items]
    assert held == [(7, "payments", "open", None), (1, "payments", "resolved", "bo"), (4, None, "open", None)]
    assert (overview()[-1].status, overview()[-1].anomaly_count, overview()[-1].open_held) == ("fail", 1, 1)

    record(holding({"a": [1]}), task())
    assert find_held().items[0].quarantine_id > 7
    assert overview()[-1].run_id == "run0"
    assert import_history(None, actor="ana") == import_history(old, actor="ana") == Imported()
    assert contents(old) == before


def test_history_comes_from_another_database_into_a_store_in_use(old, store, capsys):
    record(holding({"a": [1]}), task())

    for _ in range(2):
        with pytest.raises(SystemExit, match="0"):
            main(["store", "import", "--from", old])

    assert capsys.readouterr().out.splitlines() == [
        "Imported 4 results in 3 runs, 3 held rows, 1 anomalies and 1 contract versions.",
        "1 held rows got new ids, because the store had already used theirs.",
        "Nothing new: airflow-dq's history is in the store.",
    ]
    assert_all_came_back()
    assert sorted(row.quarantine_id for row in find_held().items)[:3] == [1, 4, 7]
    assert find_held().total == 4


def test_a_later_import_adds_what_is_new_and_brings_back_nothing_pruned(old, monkeypatch):
    monkeypatch.setenv("DQ_RESULTS_DSN", old)
    retention.prune(1)
    columns = "result_id, contract_id, status, executed_at"
    run_sql(old, f"INSERT INTO dq.dq_check_results ({columns}) VALUES (9, 'new', 'pass', now())")

    assert import_history(None, actor="ana") == Imported(runs=1, results=1)
    assert [run.contract_id for run in trends()] == ["new"]


def test_history_that_cannot_be_read_does_not_keep_the_store_shut(old, monkeypatch, caplog):
    user = old.rpartition("/")[2]
    run_sql(old, f"CREATE USER {user} PASSWORD '{PASSWORD}'; GRANT ALL ON SCHEMA dq TO {user}")
    monkeypatch.setenv("DQ_RESULTS_DSN", old.replace("//dq:", f"//{user}:"))

    assert trends() == []
    assert "permission denied" in caplog.text

    run_sql(old, f"GRANT SELECT ON ALL TABLES IN SCHEMA dq TO {user}")
    assert import_history(None, actor="ana").results == 4


def test_the_command_says_where_to_find_the_history(store, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["store", "import"])
    assert "--from" in capsys.readouterr().err
