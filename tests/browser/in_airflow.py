"""The running Airflow that browser tests share, and the way into its frame."""

from contextlib import contextmanager

from tests.support.airflow import LiveAirflow

USERS = {"admin": "admin", "viewer": "viewer", "ann": "op", "bo": "op"}
CURRENCIES = """\
id: currencies
version: 1
dataset: currencies
quality:
  - {rule: pattern, property: currency, params: {pattern: "^[A-Z]{3}$"}}
"""
DAG = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import dag, task
import dq

@dag
def payments_daily():
    dq.check("payments", "payments@v2", on_fail="quarantine", task_id="check_payments")

payments_daily()

@dag
def payments_by_currency():
    @task
    def check_currency(currency):
        dq.check("payments", "currencies", where=f"currency = '{currency}'", on_fail="warn")

    check_currency.expand(currency=["EUR", "usd"]) >> EmptyOperator(task_id="done")

payments_by_currency()
"""


@contextmanager
def running_airflow(shop):
    """After a run that its scheduler made. Its contracts folder is a git checkout, so that users can propose."""
    shop.payments(days_ago=1)
    shop.bad_payments(days_ago=0.5)
    shop.save_contract(CURRENCIES, "currencies")
    shop.use_git()
    (dag := shop.folder / "payments_daily.py").write_text(DAG)
    with LiveAirflow(shop.folder / "airflow", dags=[dag], env=shop.env, users=USERS) as live:
        assert live.run("payments_daily").state == "success"
        yield live


def log_in(visitor, airflow, user):
    visitor.page.locator("input[name=username]").fill(user)
    visitor.page.locator("input[name=password]").fill(airflow.password)
    visitor.page.locator("button[type=submit]").click()


def enter_frame(visitor):
    visitor.view = visitor.page.locator("iframe").element_handle().content_frame()
    visitor.settle()


def open_from_navigation(visitor, airflow, user):
    visitor.page.goto(airflow.url)
    log_in(visitor, airflow, user)
    visitor.page.get_by_role("link", name="Data Quality").click()
    enter_frame(visitor)
