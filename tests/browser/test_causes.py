import shutil
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from tests.support.airflow import migrated_database

REFUNDS = """\
id: refunds
version: {version}
dataset: refunds
quality:
  - {{rule: valueRange, property: amount, params: {{mustBeGreaterThan: 0}}}}
  - {{rule: referentialIntegrity, property: id, params: {{refDataset: payments, refColumn: payment_id}}}}
"""


def airflow_with_a_consumer(path):
    shutil.copy(migrated_database(), path)
    with closing(sqlite3.connect(path)) as database, database:
        required = [
            (name, type) for _, name, type, not_null, *_ in database.execute("PRAGMA table_info(dag)") if not_null
        ]
        dag = {name: 0 for name, _ in required} | {"dag_id": "ledger", "is_stale": 0}
        database.execute(f"INSERT INTO dag ({', '.join(dag)}) VALUES ({', '.join('?' * len(dag))})", [*dag.values()])
        database.execute(
            "INSERT INTO dag_schedule_asset_uri_reference (uri, dag_id, created_at) "
            "VALUES ('x-dq://contract/refunds', 'ledger', '2026-01-01')"
        )
    return f"sqlite:///{path}"


def test_the_run_page_says_where_since_when_and_what_is_around(shop, serve, monkeypatch):
    monkeypatch.setenv("DQ_CAUSES_TIMEOUT_S", "60")
    shop.bad_payments()
    for version in (1, 2):
        shop.save_contract(REFUNDS.format(version=version), "refunds", version)
    shop.warehouse.run("CREATE TABLE refunds AS SELECT 10001 + range AS id, 5 AS amount FROM range(400)")
    shop.run("refunds@v1", days_ago=2)
    shop.warehouse.run("""
        ALTER TABLE refunds ADD source TEXT;
        UPDATE refunds SET source = if(id % 8 = 0, '<b>ios</b>', 'web'), amount = if(id % 16 = 0, -5, 5)""")
    first = shop.run("refunds@v2", days_ago=1)
    shop.run("refunds@v2", causes=True)
    metadata = airflow_with_a_consumer(shop.folder / "airflow.db")
    visitor = serve(AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=metadata, DQ_BASE_URL="http://127.0.0.1:8080")

    visitor.link("refunds").click()
    gathered, since = visitor.role("group", "Where the bad rows gather"), visitor.role("group", "Not passing since")
    expect(gathered).to_contain_text("100% have source = <b>ios</b>, against 12.5% of all rows")
    expect(since).to_contain_text("2 runs in a row.The contract went from v1 to v2. Columns added: source.")
    expect(visitor.role("group", "Failing upstream now")).to_contain_text("Failedpayments")
    expect(visitor.link("ledger")).to_have_attribute("href", "http://127.0.0.1:8080/dags/ledger")
    assert visitor.serious_findings() == []

    since.get_by_role("link").click()
    expect(since).to_contain_text("This run.")
    assert first.id in visitor.page.url
    visitor.link("payments", visitor.role("group", "Failing upstream now")).click()
    expect(visitor.role("article", "payments.amount.valueRange")).to_be_visible()
