"""A failure under a contract is recorded as a run, and alerts."""

import pandas as pd
import pytest

import dq
from dq.core.check_options import CheckOptions
from dq.core.errors import BackendError, FileError, UnknownBackend, UsageError
from dq.core.run import RunContext
from dq.service.failures import Attempted, under_contract
from dq.service.record import record
from dq.store.summaries import overview
from tests.support.checking import contract_of, report_of
from tests.support.pipeline import POSITIVE, write
from tests.support.receivers import Receiver

CONTRACT = contract_of(POSITIVE)
GOOD = pd.DataFrame({"id": [1], "amount": [1]})


@pytest.fixture
def receiver(monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DQ_ALERT_WEBHOOK", receiver.url)
        yield receiver


def statuses():
    [summary] = overview()
    return summary.status, [point.status for point in summary.history]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failure", "raised", "cause"),
    [
        ("missing file", FileError, "No file matches"),
        ("empty file", FileError, "is empty"),
        ("failing SQL", BackendError, "nothing"),
        ("refused write", BackendError, "constraint"),
        ("no source", UsageError, "cannot be published"),
        ("unknown backend", UnknownBackend, "nowhere"),
        ("wrong select", UsageError, "matches no check"),
        ("failing function", ZeroDivisionError, "ZeroDivisionError: division by zero"),
    ],
)
def test_a_failure_is_the_verdict_until_a_later_run(warehouse, receiver, tmp_path, failure, raised, cause):
    warehouse.run("CREATE SCHEMA s; CREATE TABLE s.t (id INT CHECK (id < 9), amount INT)")
    (tmp_path / "empty.csv").touch()
    table = dq.Table("t", warehouse.url, dq.Metadata("s"))
    failures = {
        "missing file": lambda: dq.publish(tmp_path / "missing.csv", table, CONTRACT),
        "empty file": lambda: dq.publish(tmp_path / "empty.csv", table, CONTRACT),
        "failing SQL": lambda: write(warehouse, "SELECT nothing_here", contract=CONTRACT, record=True),
        "refused write": lambda: dq.publish(GOOD.assign(id=9), table, CONTRACT),
        "no source": lambda: dq.publish(None, table, CONTRACT),
        "unknown backend": lambda: dq.publish(GOOD, dq.Table("t", "nowhere"), CONTRACT),
        "wrong select": lambda: dq.check(table, CONTRACT, select="other"),
        "failing function": dq.contract(CONTRACT)(lambda: 1 / 0),
    }
    dq.publish(GOOD, table, CONTRACT)

    with pytest.raises(raised):
        failures[failure]()

    assert statuses() == ("error", ["pass", "error"])
    [alert] = receiver.requests
    assert cause in str(alert.json)
    dq.publish(GOOD, table, CONTRACT)
    assert statuses()[0] == "pass"


def test_a_warehouse_that_cannot_be_opened_is_a_failure(tmp_path):
    (path := tmp_path / "broken.duckdb").write_text("not a database")
    with pytest.raises(BackendError, match="cannot be opened"):
        dq.publish(GOOD, dq.Table("t", f"duckdb:///{path}"), CONTRACT)
    assert statuses() == ("error", ["error"])


@pytest.mark.slow
def test_a_run_on_another_table_does_not_cover_a_failure(duck):
    write(duck, [(1, 1)], contract=CONTRACT, record=True)
    with pytest.raises(BackendError):
        write(duck, "SELECT nothing_here", contract=CONTRACT, record=True)
    write(duck, [(1, 1)], contract=CONTRACT, record=True, name="other")
    assert statuses()[0] == "error"


def test_a_violation_is_recorded_once_and_nothing_without_record(duck):
    with pytest.raises(BackendError):
        write(duck, "SELECT nothing_here", contract=CONTRACT, record=False)
    with pytest.raises(dq.ContractViolation):
        dq.contract(CONTRACT)(lambda: dq.check(GOOD.assign(amount=-1)))()
    assert statuses() == ("fail", ["fail"])


def test_the_next_try_covers_a_failure_even_as_another_call():
    first = Attempted(CheckOptions(), RunContext("dag", "run", "task"))
    with pytest.raises(KeyError), under_contract(None, CONTRACT, lambda: first):
        raise KeyError("id")
    record(report_of(CONTRACT, target=GOOD), RunContext("dag", "run", "task", try_number=2, call_index=1))
    assert statuses() == ("pass", ["error", "pass"])
