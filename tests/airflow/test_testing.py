from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pandas as pd
import pytest
from airflow.sdk import task

import dq
from dq.core.errors import StoreError, UsageError
from dq.store import summaries
from tests.support.receivers import Receiver

PAYMENTS = """
id: payments
quality:
  - {rule: unique, property: id}
  - {rule: valueRange, property: amount, params: {mustBeGreaterThan: 0}}
  - {rule: referentialIntegrity, property: id, params: {refDataset: orders, refColumn: id}}
"""
RAW = pd.DataFrame({"id": [1, 2, 3], "amount": [5, -1, 7], "day": ["2026-03-01", "2026-03-01", "2026-03-02"]})
ORDERS = {"orders": [{"id": 1}, {"id": 2}, {"id": 3}]}


@pytest.fixture(autouse=True)
def alerts(save_contract, monkeypatch, home):
    """With a store and a route set up, each test ends with both untouched."""
    save_contract(PAYMENTS, "payments")
    with Receiver() as receiver:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DQ_ALERT_WEBHOOK", f"{receiver.url}/hook")
        yield receiver
        assert (receiver.texts, list(home.glob("dq/*"))) == ([], [])


def test_a_contract_on_a_few_rows():
    good, bad = [{"id": 1, "amount": 5}, {"id": None}], [{"id": 1, "amount": 0}]
    assert dq.testing.assert_passes(good, "payments", tables=ORDERS).row_count == 2
    assert dq.testing.assert_fails(bad, "payments", "*.valueRange", tables=ORDERS).status == "fail"
    assert dq.testing.check(good, "payments").status == "error"
    with pytest.raises(AssertionError, match=r"payments\.amount\.valueRange"):
        dq.testing.assert_passes(bad, "payments", tables=ORDERS)
    for rows, checks, tables in (
        (good, [], ORDERS),
        (bad, ["*.unique"], ORDERS),
        (bad * 2, ["*.unique"], ORDERS),
        (bad, [], {}),
    ):
        with pytest.raises(AssertionError, match="Expected the rows to break"):
            dq.testing.assert_fails(rows, "payments", *checks, tables=tables)


def test_a_transform_runs_under_its_contract_without_its_warehouse(tmp_path):
    @dq.contract("payments", backend="production", on_fail="quarantine", max_held=1, record=True)
    @dq.transform(conn_id="production")
    def clean(raw, fee=0):
        return "SELECT id, amount - {{ fee }} AS amount FROM {{ raw }} WHERE day = '{{ ds }}'"

    how = {"tables": ORDERS, "logical_date": datetime(2026, 3, 1)}
    output = dq.testing.run(clean, RAW, fee=1, output_table=dq.Table("payments", "production"), **how)
    assert (output.rows, output.report.rows_held) == ([{"id": 1, "amount": 4}], 1)
    with pytest.raises(dq.ContractViolation):
        dq.testing.run(clean, RAW, fee=9, **how)
    with pytest.raises(UsageError, match="opens no warehouse"):
        dq.testing.run(clean, dq.Table("raw"))
    (tmp_path / "total.sql").write_text("SELECT max(amount) AS most FROM {{ raw }}")
    assert dq.testing.run(tmp_path / "total.sql", raw=RAW).rows == [{"most": 7}]


@pytest.mark.parametrize("decorator", [dq.dataframe, task, lambda function: function])
def test_a_function_runs_under_its_contract(decorator):
    @dq.contract("payments")
    @decorator
    def above(raw: pd.DataFrame, least, ds=None):
        return raw[raw.amount > least]

    assert [row["id"] for row in dq.testing.run(above, RAW, 0, tables=ORDERS).rows] == [1, 3]
    with pytest.raises(dq.ContractViolation):
        dq.testing.run(above, RAW, least=-9, tables=ORDERS)


def test_not_even_the_tested_codes_own_checks_record_or_alert(alerts, home):
    def check():
        return dq.check(RAW, "payments", on_fail="warn", select="*.valueRange", record=True).status

    def in_a_thread():
        with ThreadPoolExecutor() as pool:
            return pool.submit(check).result()

    assert dq.testing.run(in_a_thread).frame == "fail"
    with dq.testing.isolated(), pytest.raises(StoreError, match=r"inside dq\.testing"):
        summaries.overview()
    assert (alerts.texts, list(home.glob("dq/*"))) == ([], [])

    check()
    assert (len(alerts.texts), len(summaries.overview())) == (1, 1)
    alerts.requests.clear()
    (home / "dq").rename(home / "recorded")


def test_a_table_that_sql_reads_may_be_a_list_of_dicts():
    @dq.transform
    def chosen(raw, ids):
        return "SELECT id FROM {{ raw }} WHERE id IN {{ ids }}"

    assert dq.testing.run(chosen, [{"id": 1}, {"id": 2}], [2]).rows == [{"id": 2}]
    with pytest.raises(UsageError, match="a list of one or more dicts"):
        dq.testing.run(chosen, [], [2])
