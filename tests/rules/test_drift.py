"""The rule, through real checks and the store."""

import json
import random
from dataclasses import replace

import pandas as pd
import pytest

import dq
from benchmarks.drift import SYNTHETIC, plain_metrics, synthetic_rates
from dq.backends.duckdb.dialect import DuckDBDialect
from dq.backends.postgres.dialect import PostgresDialect
from dq.backends.resolve import resolve_backend
from dq.core.check_options import CheckOptions
from dq.core.column_metrics import ColumnMetrics, Figure
from dq.core.errors import CheckError, ContractError
from dq.core.run import RunContext
from dq.metrics.baselines import EarlierRun
from dq.metrics.drift import compared
from dq.rules.builtin.drift import Drift
from dq.service.check import check, explain_check
from dq.service.publish import publish
from dq.service.stored_results import MaskedAsNow
from dq.store.drift import column_histories
from dq.store.history import earlier_runs
from dq.store.identity import stable_id
from dq.store.saving import save
from dq.writes.request import Write
from tests.support.store import task

CALLS = "SELECT 60.0 + i % 100 AS seconds, ['web', 'ios', 'shop'][i % 3 + 1] AS source FROM range(300) AS r(i)"
BOTH = "{rule: drift, property: seconds}", "{rule: drift, property: source}"


def contract(*rules, sensitive=()):
    marked = ", ".join(f"{{name: {name}, classification: restricted}}" for name in sensitive)
    schema = f"schema: [{{name: t, properties: [{marked}]}}]\n" if sensitive else ""
    return f"id: t\nversion: 1\ndataset: t\n{schema}quality: [{', '.join(['{rule: rowCount}', *rules])}]\n"


def learn(first, days=21):
    for day in range(1, days):
        save(replace(first, id=stable_id(first, task(day))), task(day))


@pytest.fixture
def run_on(duck, save_contract):
    def run(day, change=None, rules=BOTH, sensitive=(), **options):
        save_contract(contract(*rules, sensitive=sensitive))
        duck.run(f"CREATE OR REPLACE TABLE t AS {CALLS}; {change or ''}")
        try:
            return check("t", "t", CheckOptions(**{"backend": duck.url, "on_fail": "warn"} | options), task(day)).report
        except (CheckError, dq.ContractViolation) as error:
            return error.report

    return run


def verdicts(report):
    return {r.check_name.split(".")[1]: (r.status, r.observed_value) for r in report.results if r.rule == "drift"}


def test_while_learning_it_is_skipped_and_still_records(run_on):
    report = run_on(0)
    assert verdicts(report) == {}
    assert {item.reason for item in report.skipped} == {"still learning: 0 of 21 earlier days"}
    [earlier] = earlier_runs(report, task(1), with_columns=True)
    assert list(earlier.columns) == report.column_metrics == dq.Report.from_dict(report.to_dict()).column_metrics
    assert [figure.value for figure in report.column_metrics[0].figures] == [0, 109.5, 69, 109, 149]


@pytest.mark.slow
def test_each_kind_of_fault_fails_its_own_column(run_on):
    learn(run_on(0))
    usual = "pass", "all 5 figures are usual"
    assert verdicts(run_on(21)) == {"seconds": usual, "source": usual}
    for change, column, words in [
        ("UPDATE t SET seconds = seconds / 60", "seconds", "the mean is 1.833, where 98.55 to 120.5 is usual"),
        ("UPDATE t SET source = NULL WHERE rowid % 5 = 0", "source", "the share of NULLs is 20%, where 0% to 2.01%"),
        ("DELETE FROM t WHERE source = 'ios'", "source", "the share of 'ios' is 0%"),
        ("UPDATE t SET source = 'WEB' WHERE source = 'web'", "source", "the share of 'WEB' is 33.3%, where 0%"),
        ("UPDATE t SET seconds = NULL", "seconds", "the mean is missing"),
        ("UPDATE t SET source = NULL", "source", "every value is NULL"),
    ]:
        found = verdicts(run_on(21, change))
        status, observed = found.pop(column)
        assert (status, words in observed, list(found.values())) == ("fail", True, [usual]), observed


@pytest.mark.slow
def test_a_new_metric_a_new_where_and_an_empty_run_get_no_pass(run_on):
    mean = "{rule: drift, property: seconds, params: {metrics: %s}}"
    learn(run_on(0, rules=[mean % "mean"]))
    assert verdicts(run_on(21, rules=[mean % "mean, name: renamed"]))["renamed"][0] == "pass"
    assert verdicts(run_on(21, rules=[mean % "[mean, nullShare]"])) == {}
    assert verdicts(run_on(21, "UPDATE t SET seconds = 1", [mean % "[mean, nullShare]"]))["seconds"][0] == "fail"
    assert verdicts(run_on(21, rules=[mean % "mean, where: seconds > 0"])) == {}
    assert [item.reason for item in run_on(21, "DELETE FROM t", [mean % "mean"]).skipped] == [
        "there are no rows to measure"
    ]


@pytest.mark.slow
def test_holding_bad_rows_does_not_let_a_drifted_batch_through(run_on):
    rules = [*BOTH, "{rule: notNull, property: source}"]
    learn(run_on(0, rules=rules))
    report = run_on(21, "UPDATE t SET source = NULL WHERE rowid < 90", rules, on_fail="quarantine", max_held="100%")
    assert (report.published, verdicts(report)["source"][0]) == (False, "fail")


@pytest.mark.slow
def test_a_write_that_replaces_its_day_learns_from_the_other_days(duck, save_contract):
    save_contract(contract(*BOTH, "{rule: runAnomaly}"))

    def load(day, seconds="seconds"):
        date = f"DATE '{task(day).logical_date:%F}'"
        rows = f"SELECT {date} AS day, {seconds} AS seconds, source FROM ({CALLS})"
        write, options = Write(dq.Table("t"), replace_where=f"day = {date}"), CheckOptions(on_fail="warn")
        backend = resolve_backend(duck.url)
        return publish(
            backend, write, lambda stage: stage.create_as(rows), contract="t", options=options, run=task(day)
        )

    learn(load(0).report)
    report = load(21, "seconds / 60").report
    assert (report.skipped, [result.check_name for result in report.problems]) == ([], ["t.seconds.drift"])


@pytest.mark.slow
@pytest.mark.parametrize("on_fail", ["warn", "quarantine"])
def test_an_incremental_run_learns_from_the_other_incremental_ones(duck, save_contract, on_fail):
    save_contract(contract("{rule: drift, property: v}", "{rule: runAnomaly}"))
    options = CheckOptions(backend=duck.url, on_fail=on_fail, incremental="id", where="v > 0")

    def grown_to(rows, day):
        duck.run(f"CREATE OR REPLACE TABLE t AS SELECT range AS id, 1 AS v FROM range({rows})")
        try:
            return check("t", "t", options, task(day)).report
        except dq.ContractViolation as error:
            return error.report

    grown_to(300, -1)
    learn(grown_to(600, 0))
    report = grown_to(610, 21)
    assert (report.scope, report.skipped) == ("v > 0, id > 599, or NULL", [])
    assert [result.observed_value for result in report.problems] == ["10 rows, where 266 to 334 are usual"]


def test_a_frame_with_no_other_rule_learns_too(save_contract):
    save_contract("id: t\nversion: 1\ndataset: t\nquality: [{rule: drift, property: v}]\n")
    frame = pd.DataFrame({"v": [1.0, 2.0]})
    with pytest.raises(CheckError, match="Nothing was checked") as first:
        check(frame, "t", CheckOptions(), task(0))
    learn(first.value.report)
    assert check(frame, "t", CheckOptions(), task(21)).report.status == "pass"


def test_without_the_store_it_is_skipped_and_its_figures_wait_with_the_report(run_on, monkeypatch, tmp_path):
    monkeypatch.setenv("DQ_RESULTS_DSN", f"sqlite:///{tmp_path}")
    report = run_on(0)
    assert [item.reason.partition(".")[0] for item in report.skipped] == ["earlier runs could not be read"] * 2
    assert len(report.column_metrics) == 2


@pytest.mark.slow
def test_a_sensitive_column_is_judged_without_a_value_being_kept(run_on):
    learn(run_on(0, sensitive=["seconds", "source"]))
    report = run_on(21, "DELETE FROM t WHERE source = 'ios'", sensitive=["seconds", "source"])
    assert verdicts(report)["source"][0] == "fail"
    assert {f.name for each in report.column_metrics for f in each.figures} == {
        "nullShare",
        "distinctCount",
        "rankShare",
    }
    assert not any(f'{value}"' in json.dumps(report.to_dict()) for value in ("web", "ios", "shop"))

    stated = ["{rule: drift, property: seconds, params: {metrics: [quantiles]}}"]
    status, message = verdicts(run_on(21, rules=stated, sensitive=["seconds"]))["seconds"]
    assert (status, "is sensitive" in message) == ("error", True)


def test_a_column_that_is_marked_later_is_masked_in_its_history(run_on, save_contract):
    run_on(0)
    save_contract(contract(*BOTH, sensitive=["seconds", "source"]))
    histories = column_histories("t", 60, MaskedAsNow().column_metrics)
    assert [[f.name for f in each.points[0].figures] for each in histories] == [
        ["nullShare"],
        ["nullShare", "distinctCount"],
    ]


def test_what_cannot_be_measured_is_an_error_that_names_the_fix(run_on):
    rule = "{rule: drift, property: source, params: {metrics: %s}}"
    many = "INSERT INTO t SELECT 1, range::TEXT FROM range(300)"
    status, message = verdicts(run_on(0, many, [rule % "categoryShares"]))["source"]
    assert (status, "limit of 300 categories" in message) == ("error", True)
    assert [f.name for f in run_on(0, many).column_metrics[1].figures] == ["nullShare", "distinctCount"]
    assert verdicts(run_on(0, rules=[rule % "mean"]))["source"][0] == "error"
    for params, words in [("median", "'quantiles'"), ("[]", "one or more"), ("mean, groupBy: source", "no groupBy")]:
        with pytest.raises(ContractError, match=words):
            run_on(0, rules=[rule % params])


def test_only_the_categories_need_a_statement_of_their_own(run_on, duck):
    run_on(0)
    shared, categories = explain_check("t", "t", CheckOptions(backend=duck.url), RunContext())
    assert ("QUANTILE_DISC" in shared, "COUNT(DISTINCT" in shared, "GROUP BY" in categories) == (True, True, True)


@pytest.mark.slow
@pytest.mark.parametrize("has_percentiles", [True, False])
def test_the_figures_agree_with_plain_python(warehouse, save_contract, monkeypatch, has_percentiles):
    for dialect in () if has_percentiles else (DuckDBDialect, PostgresDialect):
        monkeypatch.delattr(dialect, "percentile")
    rules = [f"{{rule: drift, property: {name}, params: {{where: kept}}}}" for name in "xs"]
    ref = save_contract(contract(*rules))
    for seed in range(6):
        dice = random.Random(seed)
        numbers, texts = [None, "NaN", "Infinity", *range(-9, 30)], [None, "a", "A", "a ", "", "é"]
        rows = [
            (1, "a", True),
            *((dice.choice(numbers), dice.choice(texts), dice.random() < 0.7) for _ in range(seed * 10)),
        ]
        values = ", ".join(
            f"({', '.join('NULL' if cell is None else repr(str(cell)) for cell in row)})" for row in rows
        )
        table = "DROP TABLE IF EXISTS t; CREATE TABLE t (x DOUBLE PRECISION, s TEXT, kept BOOLEAN)"
        warehouse.run(f"{table}; INSERT INTO t VALUES {values}")
        found = dq.check("t", ref, backend=warehouse.url, record=False).column_metrics
        x = [x if isinstance(x, int) else None for x, _, kept in rows if kept]
        s = [s for _, s, kept in rows if kept]
        assert [replace(each, column="v", where=None) for each in found] == [plain_metrics(x), plain_metrics(s)]


def is_flagged(column, earlier):
    history = [EarlierRun(ago, 1000, columns=[plain_metrics(earlier(ago))]) for ago in range(1, 29)]
    return any(figure.is_unusual for figure in compared(plain_metrics(column), history, Drift().sensitivity)[0].figures)


def test_a_small_category_may_be_absent_only_if_it_is_too_rare_to_count_on():
    assert is_flagged(["a", "b"] * 500, lambda ago: ["a", "b"] * 498 + ["c"] * 4)
    assert not is_flagged(["a", "b"] * 500, lambda ago: ["a", "b"] * 499 + ["c"] * 2)
    assert not is_flagged(["a"] * 999 + ["b"], lambda ago: ["a"] * 999 + ["a" if ago % 6 else "b"])


def test_a_quantile_may_jump_to_a_value_that_it_has_often_had():
    def column(ones):
        return [1] * ones + [2] * (100 - ones)

    assert not is_flagged(column(49), lambda ago: column(51 if ago % 6 else 49))
    assert is_flagged(column(49), lambda ago: column(51))


def test_any_history_gives_a_range():
    dice = random.Random(0)
    for _ in range(100):
        name = dice.choice(["nullShare", "categoryShare", "mean", "median", "distinctCount"])
        pool = [0, 1e-9, 0.5, 1] if "Share" in name else [0, 1, 10**18] if "Count" in name else [0, -1e149, 1e149, 3]
        days = [
            ColumnMetrics("v", None, 10 ** dice.randint(0, 12), 0, [Figure(name, dice.choice(pool))]) for _ in range(29)
        ]
        history = [EarlierRun(ago, 1, columns=[days[ago]]) for ago in range(1, 29)]
        [figure] = compared(days[0], history, Drift().sensitivity)[0].figures
        assert -float("inf") < figure.low <= figure.high < float("inf")


@pytest.mark.slow
@pytest.mark.parametrize("kind", SYNTHETIC)
def test_faults_are_caught_with_few_false_alarms(kind):
    healthy, with_nulls, changed = synthetic_rates(SYNTHETIC[kind], series=2, seed=1, days=50)
    assert (healthy <= 0.05, with_nulls >= 0.95, changed >= 0.95) == (True, True, True), (healthy, with_nulls, changed)
