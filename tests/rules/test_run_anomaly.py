"""The rule, through a real check."""

from dataclasses import replace

import pytest

from dq.core.check_options import CheckOptions
from dq.core.errors import ContractError, ContractViolation
from dq.service.check import check
from dq.store.identity import stable_id
from dq.store.saving import save
from tests.support.store import task

CONTRACT = """
id: t
version: 1
dataset: t
quality:
  - {rule: runAnomaly, %s}
  - {rule: notNull, property: id, params: {failIfPercentGreaterThan: 90}}
"""


@pytest.fixture
def run_on(duck, save_contract):
    def run(day, rows, nulls=0, rule="", **options):
        save_contract(CONTRACT % rule)
        duck.run(f"CREATE OR REPLACE TABLE t AS SELECT if(i < {nulls}, NULL, i) AS id FROM range({rows}) AS r(i)")
        return check("t", "t", CheckOptions(backend=duck.url, **options), task(day)).report

    return run


@pytest.fixture
def learnt(run_on):
    first = run_on(0, 1000)
    for day in range(1, 21):
        save(replace(first, id=stable_id(first, task(day))), task(day))


def verdicts(report):
    return [(result.status, result.observed_value) for result in report.results if result.rule == "runAnomaly"]


def test_still_learning_is_skipped_and_never_a_pass(run_on):
    report = run_on(0, 1000)
    assert verdicts(report) == []
    assert [(item.name, item.reason) for item in report.skipped] == [
        ("t.runAnomaly", "still learning: 0 of 21 earlier days")
    ]


@pytest.mark.slow
def test_a_halved_row_count_fails_and_a_sound_retry_passes(run_on, learnt):
    with pytest.raises(ContractViolation, match="500 rows, where 900 to 1,100 are usual") as violation:
        run_on(21, 500)
    assert [anomaly.metric for anomaly in violation.value.report.anomalies] == ["row_count"]

    assert verdicts(run_on(21, 990)) == [("pass", "990 rows, where 900 to 1,100 are usual")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "rows", "nulls", "status"),
    [
        ("severity: warning", 500, 0, "warn"),
        ("params: {minChangePercent: 60}", 500, 0, "pass"),
        ("params: {metric: failureRate}", 500, 0, "pass"),
        ("params: {metric: failureRate}", 1000, 200, "fail"),
        ("params: {metric: rowCount}", 1000, 200, "pass"),
        ("", 1000, 200, "fail"),
    ],
)
def test_its_parameters_say_what_counts(run_on, learnt, rule, rows, nulls, status):
    assert run_on(21, rows, nulls, rule, on_fail="warn").status == status


@pytest.mark.slow
def test_another_scope_has_a_history_of_its_own(run_on, learnt):
    report = run_on(21, 1000, where="id % 2 = 0")
    assert (verdicts(report), report.anomalies, len(report.skipped)) == ([], [], 1)


def test_without_the_store_it_is_skipped_and_the_other_verdicts_stand(run_on, monkeypatch, tmp_path):
    monkeypatch.setenv("DQ_RESULTS_DSN", f"sqlite:///{tmp_path}")
    report = run_on(0, 1000)
    assert [result.check_name for result in report.results] == ["t.id.notNull"]
    assert report.skipped[0].reason.startswith("earlier runs could not be read")


def test_a_scope_on_the_rule_is_refused(run_on):
    with pytest.raises(ContractError, match="compares whole runs"):
        run_on(0, 1, rule="params: {where: id > 0}")


@pytest.mark.slow
def test_holding_bad_rows_does_not_let_an_unusual_batch_through(run_on, learnt):
    with pytest.raises(ContractViolation, match="table-level check fails") as violation:
        run_on(21, 500, nulls=490, on_fail="quarantine", max_held="100%")
    assert violation.value.report.published is False
