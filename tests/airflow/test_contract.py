import asyncio
import pickle
import sys

import pandas as pd
import pytest
from airflow.sdk import DAG, asset, task
from airflow.triggers.testing import SuccessTrigger

import dq
from dq.airflow.compat import DecoratedOperator, task_decorator_factory
from dq.core.errors import UsageError
from dq.store.runs import trends
from tests.support.airflow import load_dags, run_dag

pytestmark = pytest.mark.usefixtures("orders")


def frame(*amounts):
    return pd.DataFrame({"id": range(len(amounts)), "amount": amounts})


def test_a_plain_function_returns_only_what_meets_the_contract():
    checked = dq.contract("orders@v1")(frame)
    assert checked(1, 2).equals(frame(1, 2))
    assert checked.__name__ == "frame"
    with pytest.raises(dq.ContractViolation, match=r"orders\.amount\.valueRange"):
        checked(1, -2)
    assert dq.contract("orders", on_fail="warn")(frame)(1, -2).equals(frame(1, -2))
    assert dq.contract("orders", on_fail="quarantine", max_held=1)(frame)(1, -2).equals(frame(1))


def test_a_coroutine_is_checked_once_it_has_returned():
    @dq.contract("orders@v1")
    async def fetch(amount):
        return frame(amount)

    assert len(asyncio.run(fetch(1))) == 1
    with pytest.raises(dq.ContractViolation):
        asyncio.run(fetch(-1))


def test_returning_nothing_checks_the_contracts_dataset(duck):
    write = dq.contract("orders@v1")(lambda sql: duck.run(sql) and None)
    assert write("INSERT INTO orders VALUES (30, 1)") is None
    with pytest.raises(dq.ContractViolation):
        write("INSERT INTO orders VALUES (31, -1)")


def test_an_inline_check_takes_the_enclosing_contract_but_not_its_policy():
    @dq.contract("orders@v1", on_fail="warn")
    def clean():
        assert dq.check(frame(1)).contract == "orders@v1"
        dq.check(frame(-1))

    with pytest.raises(dq.ContractViolation):
        clean()
    with pytest.raises(dq.ContractError):
        dq.check(frame(1))


def test_tasks_pass_fail_and_retry_as_the_error_says():
    @dq.contract("orders@v1")
    @task(retries=1, retry_delay=0)
    def produce(name):
        return dq.Table(name)

    @task(retries=1, retry_delay=0)
    @dq.contract("orders@v1")
    def beneath():
        return frame(-1)

    @dq.contract("ordrs@v1")
    @task(retries=1, retry_delay=0)
    def mistyped():
        pass

    @task
    def downstream(table):
        return dq.check(table).contract

    with DAG("verdicts") as dag:
        downstream(produce.override(task_id="good")("orders"))
        produce.override(task_id="bad")("bad_orders")
        produce.override(task_id="missing")("no_such_table")
        beneath()
        mistyped()
    run = run_dag(dag)
    assert run.returned == {"good": dq.Table("orders"), "downstream": "orders@v1"}
    assert run.tries == {"good": 1, "downstream": 1, "bad": 1, "beneath": 1, "mistyped": 1, "missing": 2}
    kinds = {"bad": dq.ContractViolation, "beneath": dq.ContractViolation, "missing": dq.CheckError}
    assert all(isinstance(run.errors[name], kind) for name, kind in (kinds | {"mistyped": dq.ContractError}).items())
    assert pickle.loads(pickle.dumps(run.errors["bad"])).report.status == "fail"


def test_mapped_tasks_are_checked_one_by_one_with_a_templated_scope():
    @dq.contract("orders@v1", where="id < {{ params.below }}")
    @task
    def above(first, amount):
        return frame(first, amount, -1)

    @task
    @dq.contract("orders@v1")
    def beneath(amount):
        return frame(amount)

    with DAG("mapped", params={"below": 2}) as dag:
        above.partial(first=1).expand(amount=[1, -1])
        beneath.expand(amount=[-1, 1])
    expected = {("above", 0): "success", ("above", 1): "failed", ("beneath", 0): "failed", ("beneath", 1): "success"}
    assert run_dag(dag).states == expected


def test_variants_of_task(duck):
    @dq.contract("orders@v1")
    @task.external_python(python=sys.executable, expect_airflow=False)
    def elsewhere():
        return "bad_orders"

    @task.external_python(python=sys.executable, expect_airflow=False)
    @dq.contract("orders@v1")
    def elsewhere_beneath():
        return "orders"

    @dq.contract("orders@v1")
    @task.bash
    def shell():
        return "echo not a table"

    with DAG("variants") as dag:
        elsewhere(), elsewhere_beneath(), shell()
    run = run_dag(dag)
    assert run.returned == {"elsewhere_beneath": "orders", "shell": "not a table"}
    assert isinstance(run.errors["elsewhere"], dq.ContractViolation)


@pytest.mark.parametrize(("decorator", "choice"), [(task.branch, "kept"), (task.short_circuit, False)])
def test_a_task_that_skips_others_is_checked_all_the_same(duck, decorator, choice):
    def steered():
        with DAG("steered") as dag:
            steer = dq.contract("orders@v1")(decorator(lambda: choice, task_id="steer"))
            steer() >> [task(a_function, task_id=name)() for name in ("kept", "left")]
        return run_dag(dag)

    good = steered().succeeded()
    assert (good.states["left"], [extra.get("status") for *_, extra in good.events]) == ("skipped", ["pass"])
    duck.run("UPDATE orders SET amount = 0")
    bad = steered()
    assert (bad.states["steer"], bad.events) == ("failed", [])


class Deferring(DecoratedOperator):
    """Ends in another method than `execute`, as a deferrable `@task.kubernetes` does."""

    custom_operator_name = "@task.deferring"

    def execute(self, context):
        if not getattr(self, "has_waited", False):
            self.defer(trigger=SuccessTrigger(), method_name=self.op_args[0])
        return self.op_args[1]

    def finish_up(self, context, event):
        return self.op_args[1]

    def start_over(self, context, event):
        self.has_waited = True
        return self.execute(context)


@pytest.mark.parametrize("method", ["finish_up", "start_over"])
def test_a_deferred_task_is_checked_once_when_it_resumes(method):
    produce = dq.contract("orders@v1")(task_decorator_factory(lambda *_: None, decorated_operator_class=Deferring))
    with DAG("deferred") as dag:
        produce.override(task_id="good")(method, "orders")
        produce.override(task_id="bad")(method, "bad_orders")
    run = run_dag(dag)
    assert (run.states, run.returned) == ({"good": "success", "bad": "failed"}, {"good": "orders"})
    assert [(name, extra["status"]) for name, _, extra in run.events] == [("good", "pass")]
    assert sorted(each.status for each in trends()) == ["fail", "pass"]


def test_two_contracts_on_one_task_both_apply(save_contract):
    save_contract("{id: big, version: 1, quality: [{rule: rowCount, params: {mustBeGreaterThan: 1}}]}", "big")

    @dq.contract("big")
    @dq.contract("orders")
    @task
    def produce(amounts):
        return frame(*amounts)

    with DAG("stacked") as dag:
        produce.expand(amounts=[[1, 2], [1], [1, -2]])
    assert {key[1]: error.report.contract_id for key, error in run_dag(dag).errors.items()} == {1: "big", 2: "orders"}


def test_beneath_an_asset_named_like_the_contract(tmp_path, duck):
    (tmp_path / "made.py").write_text(
        "import dq\nfrom airflow.sdk import asset\n\n"
        "@asset(schedule=None)\n@dq.contract('orders@v1')\ndef orders(self):\n    assert self.name == 'orders'\n"
    )
    [dag] = load_dags(tmp_path / "made.py").values()
    assert {uri for _, uri, _ in run_dag(dag).succeeded().events} == {"orders", dq.asset("orders").uri}
    duck.run("UPDATE orders SET amount = 0")
    run = run_dag(dag)
    assert (run.state, run.events) == ("failed", [])


def a_function():
    pass


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: dq.contract(a_function), "takes a contract first"),
        (lambda: dq.contract("orders", on_fail="quarantaine"), "Did you mean 'quarantine'"),
        (lambda: dq.contract("orders")(asset(schedule=None)(a_function)), "beneath @asset"),
        (lambda: dq.contract("orders")(frame(1)), "cannot go on this DataFrame"),
    ],
)
def test_misuse_is_refused_at_once(use, message):
    with pytest.raises(UsageError, match=message):
        use()
