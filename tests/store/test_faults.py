import logging
import random
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg2
import pytest
import sqlalchemy as sa

from dq.cli.main import main
from dq.core.errors import StoreError
from dq.service.record import record, record_spooled
from dq.store import spool
from dq.store.database import writing
from dq.store.engines import schema_of
from dq.store.held import find_held
from dq.store.results import find_results
from dq.store.runs import find_run, trends
from dq.store.summaries import overview
from tests.support.postgres import PASSWORD, PostgresServer
from tests.support.store import holding, report, result, task

ROOT = Path(__file__).parents[2]


@pytest.fixture
def alerted(monkeypatch):
    ids = []
    monkeypatch.setattr("dq.alerts.outbox.alert", lambda report, run: ids.append(report.id))
    return ids


@pytest.mark.postgres
def test_results_wait_on_disk_while_the_server_is_down_and_are_recorded_once(monkeypatch, caplog, alerted):
    with PostgresServer(settings=["fsync=off"]) as server:
        monkeypatch.setenv("DQ_RESULTS_DSN", server.dsn())
        record(report(), task(0))
        server.stop()

        during = record(holding({"a": [1]}, day=1), task(1))

        assert during.status == "fail"
        assert "is unavailable" in caplog.text
        assert PASSWORD not in caplog.text
        (path,) = spool.waiting()
        assert path.stat().st_mode & 0o077 == 0
        kept = path.read_bytes()

        server.start()
        record(report(day=2), task(2))
        # As if the worker had been killed between storing the report and removing its file.
        path.write_bytes(kept)
        assert record_spooled() == 0

        assert [(run.run_id, run.attempt) for run in trends()] == [("run0", 1), ("run1", 1), ("run2", 1)]
        assert find_run(during.id).report.results == during.results
        assert (find_held().total, spool.waiting()) == (1, [])
        assert alerted == [run.report_id for run in trends()]


@contextmanager
def locked(dsn):
    if dsn.startswith("sqlite"):
        with closing(sqlite3.connect(dsn.removeprefix("sqlite:///"))) as connection:
            connection.execute("BEGIN EXCLUSIVE")
            yield f"{dsn}?timeout=0.2"
    else:
        with closing(psycopg2.connect(dsn)) as connection:
            connection.cursor().execute("LOCK dq.runs IN EXCLUSIVE MODE")
            yield f"{dsn}?options=-c lock_timeout=200"


def test_a_locked_store_is_still_read_and_takes_the_results_later(store, monkeypatch, capsys, alerted):
    record(report(), task(0))
    with locked(store) as impatient:
        monkeypatch.setenv("DQ_RESULTS_DSN", impatient)
        record(report("error", day=1), task(1))
        record(report("fail", day=1.1), task(1, try_number=2))
        assert (len(trends()), len(spool.waiting()), len(alerted)) == (1, 2, 3)

    with pytest.raises(SystemExit, match="0"):
        main(["store", "migrate"])

    assert "Recorded 2" in capsys.readouterr().out
    assert [(run.status, run.attempt) for run in trends()] == [("pass", 1), ("fail", 2)]


def test_a_damaged_file_does_not_block_the_others(caplog):
    spool.keep(report(), task(0)).write_text("{")
    spool.keep(report(day=1), task(1))

    record(report(day=2), task(2))

    assert [run.run_id for run in trends()] == ["run1", "run2"]
    assert [path.suffix for path in spool.folder().iterdir()] == [".refused"]
    assert "could not be recorded" in caplog.text


def test_a_report_that_the_store_can_never_take_does_not_block_the_others(postgres_store, caplog):
    too_long_for_an_index = random.Random(0).randbytes(9000).hex()
    record(report(results=[result(too_long_for_an_index)]), task(0))
    record(report(day=1), task(1))

    assert [run.run_id for run in trends()] == ["run1"]
    assert "cannot take this value" in caplog.text


def test_with_no_room_on_disk_either_the_verdict_and_the_alert_stand(home, caplog, alerted):
    home.mkdir()
    (home / "dq").write_text("a file where the folder should be")
    assert record(report("fail"), task()).status == "fail"
    assert "are lost" in caplog.text
    assert len(alerted) == 1


def test_a_store_from_a_newer_release_is_refused_and_left_alone(store, caplog, capsys, alerted):
    record(report(), task(0))

    def set_revision(connection, revision):
        version = sa.table("store_version", sa.column("version_num"), schema=schema_of(connection))
        connection.execute(version.update().values(version_num=revision))

    with writing() as connection:
        set_revision(connection, "9999")

    record(report(day=1), task(1))

    assert [entry.levelno for entry in caplog.records if "newer release" in entry.message] == [logging.ERROR]
    assert (len(spool.waiting()), len(alerted)) == (1, 2)
    with pytest.raises(StoreError, match="Upgrade airflow-dq-toolkit"):
        overview()
    with pytest.raises(SystemExit, match="2"):
        main(["store", "migrate"])
    assert "its revision is 9999" in capsys.readouterr().err


@pytest.mark.slow
def test_sixteen_processes_migrate_and_record_at_once(store):
    workers, runs, waited = 16, 3, 5
    for day in range(waited):
        spool.keep(report(contract_id="waited", day=day), task(day))
    command = [sys.executable, "-m", "tests.support.recorder", str(workers), str(runs)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.split() == ["0"] * workers, done.stderr
    complaints = done.stderr.splitlines()
    # On a busy machine a worker may tire of waiting for the lock, which loses nothing.
    assert [line for line in complaints if "locked" not in line and "lock timeout" not in line] == []
    record_spooled()

    if store.startswith("sqlite"):
        with closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as connection:
            assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    assert find_results(contract_id="payments").total == (workers + 1) * runs
    assert [run.attempt for run in trends("waited")] == [1] * waited
    assert find_held().total == overview()[0].open_held == (2 * workers + 1) * runs
    assert list(spool.folder().iterdir()) == []
