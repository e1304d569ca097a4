"""Any operator can be put under a contract, whose table is then checked afterwards."""

import pytest
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator, ShortCircuitOperator
from airflow.sdk import DAG, BaseOperator
from airflow.triggers.testing import SuccessTrigger

import dq
from tests.support.airflow import run_dag

pytestmark = pytest.mark.usefixtures("orders")
BAD = {"tables": {"orders": dq.Table("bad_orders")}}


class Vendors(BaseOperator):
    """Has names that an adapter might hide, and ends after a deferral."""

    def run(self):
        return "job 7"

    def execute(self, context):
        self.defer(trigger=SuccessTrigger(), method_name="finish")

    def finish(self, context, event):
        return self.run()


def test_operators_keep_their_results_and_say_that_they_were_checked_afterwards():
    with DAG("any") as dag:
        shell = BashOperator(task_id="shell", bash_command="echo {{ task.task_id }}")
        assert dq.contract("orders@v1")(shell) is shell
        dq.contract("orders@v1")(BashOperator.partial(task_id="mapped").expand(bash_command=["echo a", "echo b"]))
        dq.contract("orders@v1")(Vendors(task_id="deferred"))
        stop = dq.contract("orders@v1")(ShortCircuitOperator(task_id="stop", python_callable=lambda: False))
        stop >> Vendors(task_id="no")
        dq.contract("orders@v1", on_fail="quarantine", **BAD)(BashOperator(task_id="held", bash_command="true"))
        empty = dq.contract("orders@v1", **BAD)(EmptyOperator(task_id="bad", retries=1, retry_delay=0))
        dq.contract("orders@v1")(PythonOperator(task_id="returns", python_callable=lambda: dq.Table("bad_orders")))
    assert not empty.inherits_from_empty_operator
    run = run_dag(dag)
    results = {"shell": "shell", ("mapped", 0): "a", ("mapped", 1): "b", "deferred": "job 7"}
    assert results.items() <= run.returned.items()
    assert (run.states["no"], run.tries["bad"]) == ("skipped", 1)
    assert {name: error.report.protection for name, error in run.errors.items()} == dict.fromkeys(
        ["bad", "returns"], "after_write"
    )
    assert {extra["protection"] for *_, extra in run.events} == {"after_write"}
    good = dict.fromkeys(["shell", "mapped", "deferred", "stop"], "orders") | {"held": "bad_orders__good_orders"}
    assert {name: extra["good_table"]["name"] for name, _, extra in run.events} == good
    tables = {name: uri.rpartition("/")[2] for name, uri, _ in run.events if "/table/" in uri}
    assert tables == good | {"held": "bad_orders"}
