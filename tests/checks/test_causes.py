"""Causes on tables that are small enough to be read whole, unless a test says otherwise, so that shares are exact."""

import random

import pandas as pd
import pytest

import dq
from dq.backends.base.session import Session
from dq.backends.resolve import resolve_backend
from dq.checks.causes import sample
from dq.checks.request import CheckRequest
from dq.checks.runner import evaluate
from dq.core.check_options import CheckOptions
from dq.core.errors import UsageError
from dq.core.report import Cause
from dq.sql import build
from dq.sql.dialect import Dialect
from tests.support.checking import contract_of, report_of, verdicts

POSITIVE = "rule: valueRange, property: amount, params: {mustBeGreaterThan: 0}"
IOS = Cause("source", "ios", 1, pytest.approx(1 / 8))


def events(warehouse, bad="n % 8 = 0 AND n % 5 = 0", rows=2000, name="t"):
    """An eighth come from ios, and one comes every half hour."""
    warehouse.run(f"""
        CREATE TABLE {name} AS SELECT n AS id, CASE WHEN {bad} THEN -1 ELSE 5 END AS amount,
            CASE n % 8 WHEN 0 THEN 'ios' WHEN 1 THEN 'android' WHEN 2 THEN NULL ELSE 'web' END AS source,
            n % 7 AS shop, TIMESTAMP '2026-01-01' + n * INTERVAL '30 minutes' AS sent_at
        FROM generate_series(0, {rows - 1}) AS numbers (n)""")


def causes(warehouse, *rules, target=None, columns=(), **options):
    report = report_of(contract_of(*rules or [POSITIVE], columns=columns), warehouse, target, causes=True, **options)
    return report.problems[0].causes


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A busy machine must not get the search cancelled."""
    monkeypatch.setenv("DQ_CAUSES_TIMEOUT_S", "60")


@pytest.fixture
def statements(monkeypatch):
    # With several connections, which short cuts are tried depends on which statement ends first.
    monkeypatch.setenv("DQ_MAX_CONNECTIONS", "1")
    sent, query = [], Session.query

    def noted(self, statement, *arguments, **named):
        sent.append(statement if isinstance(statement, str) else self.dialect.render(statement))
        return query(self, statement, *arguments, **named)

    monkeypatch.setattr(Session, "query", noted)
    return sent


def test_the_segment_with_the_bad_rows_is_named_in_the_report_and_its_text(warehouse):
    events(warehouse, "(n % 8 = 0 AND n % 5 = 0) OR n IN (3, 501)")
    report = report_of(contract_of(POSITIVE), warehouse, causes=True)
    shares = {"share_of_bad": pytest.approx(50 / 52), "share_of_all": pytest.approx(0.125)}
    assert report.to_dict()["results"][0]["causes"] == [{"column": "source", "value": "ios", **shares}]
    assert "96% of the bad rows have source = ios, against 12% of all rows." in str(report)
    assert dq.Report.from_dict(report.to_dict()) == report


@pytest.mark.parametrize(
    ("bad", "expected"),
    [
        ("n % 8 = 2 AND n % 5 = 0", [("source", None)]),
        ("n % 7 = 3 AND n % 5 = 0", [("shop", 3)]),
        ("n BETWEEN 480 AND 527", [("sent_at", "2026-01-11")]),
        ("n >= 1824", [("sent_at", "2026-02-08 to 2026-02-11")]),
        ("n % 8 = 0 AND n % 7 = 3", [("source", "ios"), ("shop", 3)]),
        ("n % 40 = 0 OR n % 88 = 1", [("source", "ios"), ("source", "android")]),
        ("n % 37 = 0", []),
        ("n IN (0, 8)", []),
        ("n >= 0", []),
    ],
)
def test_values_nulls_and_periods_are_causes_and_scattered_rows_have_none(duck, bad, expected):
    events(duck, bad)
    assert [(cause.column, cause.value) for cause in causes(duck)] == expected


def test_a_short_table_is_told_by_the_hour(warehouse):
    events(warehouse, "n BETWEEN 28 AND 35", rows=200)
    assert causes(warehouse) == [Cause("sent_at", "2026-01-01 14:00 to 2026-01-01 17:59", 1, pytest.approx(0.04))]


def test_a_column_that_only_goes_with_the_cause_is_no_second_one(duck):
    events(duck)
    duck.run("ALTER TABLE t ADD mobile BOOLEAN; UPDATE t SET mobile = id % 8 < 2")
    assert causes(duck) == [IOS]


def test_the_source_file_is_a_cause(tmp_path):
    for day in range(4):
        lines = (f"{n},{-1 if day == 2 and n % 4 == 0 else 5}\n" + "1,2,3\n" * (day == 1 and n < 9) for n in range(50))
        (tmp_path / f"{day}.csv").write_text("id,amount\n" + "".join(lines))
    report = report_of(contract_of(POSITIVE), target=dq.File(str(tmp_path / "*.csv")), causes=True)
    found = {r.rule: [(cause.column, cause.value[-5:]) for cause in r.causes] for r in report.problems}
    assert found == {"valueRange": [("dq_file", "2.csv")], "malformedLine": [("dq_file", "1.csv")]}


def test_no_sensitive_or_checked_column_is_a_cause_or_is_fetched(duck, statements):
    events(duck)
    assert causes(duck, columns=["name: source, classification: confidential"]) == []
    assert '"source"' not in next(sql for sql in statements if "dq_cause" in sql)
    assert causes(duck, "rule: expression, params: {expression: \"amount < 0 AND source = 'ios'\"}") == []


def test_rows_are_compared_within_the_checks_scope(warehouse):
    events(warehouse, "n % 8 = 0 AND n % 5 = 0")
    assert causes(warehouse, where="source = 'ios'") == []
    assert causes(warehouse, where="source IN ('ios', 'android')") == [Cause("source", "ios", 1, 0.5)]


def test_all_the_failed_checks_share_one_more_statement_and_clean_data_needs_none(warehouse, statements):
    events(warehouse)
    warehouse.run("CREATE TABLE shops AS SELECT n AS id FROM generate_series(0, 5) AS numbers (n)")
    warehouse.run("ALTER TABLE t ADD region TEXT; UPDATE t SET region = CASE shop WHEN 6 THEN 'north' ELSE 'south' END")
    warehouse.run("UPDATE t SET id = id - 8 WHERE id % 16 = 9")
    contract = contract_of(
        POSITIVE,
        "rule: unique, property: id",
        "rule: unique, name: kept, property: id, params: {keep: first, orderBy: [sent_at]}",
        "rule: referentialIntegrity, property: shop, params: {refDataset: shops, refColumn: id}",
        "rule: notNull, property: sent_at",
    )

    def count(**options):
        statements.clear()
        report = report_of(contract, warehouse, **options)
        return len([sql for sql in statements if '"t"' in sql]), report

    (without, plain), (with_causes, report) = count(), count(causes=True)
    assert with_causes == without + 1
    assert verdicts(report) == verdicts(plain)
    assert not any(result.causes for result in plain.results)
    assert [[cause.value for cause in r.causes] for r in report.results] == [
        ["ios"],
        ["android"],
        ["android"],
        ["north"],
        [],
    ]
    assert count(causes=True, select="*.notNull")[0] == count(select="*.notNull")[0]


def test_the_copies_of_one_row_are_no_cause(duck):
    events(duck, "FALSE")
    duck.run("INSERT INTO t SELECT t.* FROM t, range(30) WHERE id = 8")
    assert causes(duck, "rule: unique, property: id") == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
def test_a_large_table_is_sampled(warehouse, statements, monkeypatch, kind):
    monkeypatch.setattr(sample, "_MIN_BLOCKS", 40)
    rows = 400_000 if warehouse.engine == "duckdb" else 40_000
    events(warehouse, "n % 8 = 0 OR n % 801 = 0", rows, name="stored")
    warehouse.run(f"CREATE {kind} t AS SELECT id, amount, source, shop FROM stored")
    assert causes(warehouse)[0] == Cause("source", "ios", pytest.approx(0.99, abs=0.04), pytest.approx(0.125, abs=0.01))
    is_stored = kind == "TABLE" or warehouse.engine == "duckdb"
    assert ("TABLESAMPLE" in next(sql for sql in statements if "dq_cause" in sql)) == is_stored


def test_a_table_of_mostly_bad_rows_is_not_read_whole(duck, monkeypatch):
    monkeypatch.setattr(sample, "_MAX_CELLS", 20_000)
    events(duck, "n % 8 > 2", rows=12_000)
    duck.run("DELETE FROM t WHERE amount > 0 AND id > 800")
    assert causes(duck)[0].share_of_bad > 0.8


@pytest.mark.parametrize("fault", ["fails", "is slow"])
def test_a_search_that_goes_wrong_changes_no_verdict_and_no_publish(warehouse, monkeypatch, caplog, fault):
    events(warehouse, rows=20_000, name="batch")
    endless = "(SELECT max(a.id * 1.0 * b.id + c.id) FROM batch a, batch b, batch c)"
    wrong = build.cast(build.column("source"), "FLOAT") if fault == "fails" else build.call("", build.raw_type(endless))
    monkeypatch.setattr(Dialect, "random", lambda self: wrong)
    monkeypatch.setenv("DQ_CAUSES_TIMEOUT_S", "0.05")
    source, target = dq.Table("batch", warehouse.url), dq.Table("t", warehouse.url)
    done = dq.publish(source, target, contract_of(POSITIVE), on_fail="quarantine", causes=True, record=False)
    assert (done.rows, done.report.rows_held, done.report.results[0].causes) == (19_500, 500, [])
    assert ("could not be looked for" if fault == "fails" else "raise causes_timeout_s") in caplog.text


def test_a_failed_search_leaves_the_transaction_of_a_write_whole(warehouse, monkeypatch):
    events(warehouse, rows=20_000)
    monkeypatch.setattr(Dialect, "random", lambda self: build.cast(build.column("source"), "FLOAT"))
    with resolve_backend(warehouse.url).writing() as session, session.transaction():
        session.execute("DELETE FROM t WHERE id = 1")
        with session.reading_own_writes() as reader:
            assert evaluate(reader, CheckRequest(contract_of(POSITIVE), CheckOptions())).report.status == "fail"
    assert warehouse.run("SELECT count(*) FROM t") == [(19_999,)]


def test_held_rows_of_a_table_a_batch_and_a_frame_have_causes_from_one_search(duck, statements):
    events(duck)
    contract, options = contract_of(POSITIVE), {"on_fail": "quarantine", "causes": True, "record": False}
    frame = pd.DataFrame(duck.run("SELECT amount, source FROM t"), columns=["amount", "source"])
    reports = [
        dq.check(dq.Table("t", duck.url), contract, **options),
        dq.publish(dq.Table("t", duck.url), dq.Table("clean", duck.url), contract, **options).report,
        dq.check(frame, contract, **options),
    ]
    assert [report.results[0].causes for report in reports] == [[IOS]] * 3
    assert len([sql for sql in statements if "dq_cause" in sql]) == 3


def test_causes_are_on_where_the_run_is_recorded(duck):
    events(duck)
    assert report_of(contract_of(POSITIVE), duck, record=True).results[0].causes == [IOS]
    assert report_of(contract_of(POSITIVE), duck, record=True, causes=False).results[0].causes == []
    with pytest.raises(UsageError, match="causes must be True or False"):
        report_of(contract_of(POSITIVE), duck, causes="no")


@pytest.mark.slow
def test_planted_segments_come_first_and_random_faults_get_no_cause():
    dice = random.Random(7)
    sizes = {"source": 4, "shop": 40, "product": 300}
    frame = pd.DataFrame({name: [int(size * dice.random() ** 2) for _ in range(3000)] for name, size in sizes.items()})
    frame["region"] = frame["shop"] // 8

    def first_cause(bad):
        found = causes(None, target=frame.assign(amount=[-1 if row in bad else 1 for row in frame.index]))
        return found and (found[0].column, found[0].value)

    found = invented = 0
    for _ in range(30):
        column = dice.choice(["source", "shop", "region"])
        value = frame[column][dice.randrange(len(frame))]
        inside = list(frame.index[frame[column] == value])
        found += first_cause({*dice.sample(inside, 30), *dice.sample(range(len(frame)), 3)}) == (column, value)
        invented += bool(first_cause(set(dice.sample(range(len(frame)), dice.choice([3, 10, 30, 300])))))
    assert (found >= 27, invented) == (True, 0)
