import logging
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import dq
from dq.backends.base.session import Session
from dq.core.errors import ContractViolation, UsageError
from dq.quarantine import actions
from dq.store.held import HeldFilter
from tests.support.pipeline import POSITIVE, RULES, UNIQUE, bag, hold, rows_sql, tables, write
from tests.support.postgres import run_sql

COLUMNS = "day, id, amount"


def day(warehouse, number, rows, *rules, how=write, **options):
    return how(warehouse, rows_sql(rows, COLUMNS), *rules, replace_where=f"day = {number}", **options)


def stored(warehouse, table="t"):
    return sorted(bag(warehouse, table, COLUMNS).elements(), key=str)


@pytest.mark.slow
@pytest.mark.parametrize("rules", [(), RULES], ids=["bare", "under a contract"])
def test_a_day_is_replaced_and_the_others_stay(warehouse, rules):
    day(warehouse, 1, [(1, 1, 1), (1, 2, 2)], *rules, run="monday")
    day(warehouse, 2, [(2, 3, 3)], *rules, run="tuesday")
    warehouse.run("INSERT INTO s.t VALUES (NULL, 9, 9)")
    for _ in range(2):
        assert day(warehouse, 1, [(1, 1, 5)], *rules, run="monday").rows == 1
        assert stored(warehouse) == [(1, 1, 5), (2, 3, 3), (None, 9, 9)]
    day(warehouse, 2, [], *rules)
    assert stored(warehouse) == [(1, 1, 5), (None, 9, 9)]
    assert tables(warehouse) == ["t"]


def test_a_refused_batch_leaves_the_slice_as_it_was(warehouse):
    day(warehouse, 1, [(1, 1, 1)])
    with pytest.raises(dq.ContractViolation) as refusal:
        day(warehouse, 1, [(1, 1, -1)], POSITIVE)
    assert (refusal.value.report.slice, stored(warehouse)) == ("day = 1", [(1, 1, 1)])


@pytest.mark.slow
@pytest.mark.parametrize("stray", [2, None])
def test_a_row_outside_the_slice_is_never_published(warehouse, stray):
    rows = [(1, 2, 2), (stray, 3, 3)]
    day(warehouse, 1, [(1, 1, 1)])
    with pytest.raises(UsageError, match=r"1 rows of the batch do not meet replace_where \(day = 1\)"):
        day(warehouse, 1, rows)
    with pytest.raises(dq.ContractViolation, match=r"t\.slice"):
        day(warehouse, 1, rows, POSITIVE)
    for unchecked in ({"on_fail": "warn"}, {"select": "*.valueRange"}, {"where": "id = 2"}):
        with pytest.raises(UsageError, match="do not meet replace_where"):
            day(warehouse, 1, rows, POSITIVE, **unchecked)
    assert stored(warehouse) == [(1, 1, 1)]

    day(warehouse, 1, rows, POSITIVE, how=hold)
    assert stored(warehouse) == [(1, 2, 2)]
    assert bag(warehouse, "t__quarantine", "id, dq_failed_checks") == {(3, '["t.slice"]'): 1}


@pytest.mark.slow
def test_a_held_row_is_released_only_into_its_slice_and_outlasts_a_retry(warehouse, save_contract):
    contract = save_contract(f"id: t\nversion: 1\ndataset: t\nquality:\n  - {{{POSITIVE}}}\n")

    def monday():
        day(warehouse, 1, [(1, 1, 1), (7, 2, 2)], contract=contract, how=hold, run="monday", record=True)

    def release():
        return actions.release(HeldFilter(), by="ada", backend=warehouse.url).released

    monday()
    assert release() == 0
    warehouse.run("UPDATE s.t__quarantine SET day = 1")
    assert release() == 1
    monday()
    assert stored(warehouse) == [(1, 1, 1), (1, 2, 2)]


def test_table_rules_judge_the_slice_and_keys_the_whole_table(warehouse):
    day(warehouse, 1, [(1, 1, 1), (1, 2, 2)])
    day(warehouse, 2, [(2, 3, 3)])
    report = day(warehouse, 2, [(2, 3, 4)], UNIQUE, "rule: rowCount, params: {mustBeLessThan: 2}").report
    assert (report.status, report.row_count) == ("pass", 1)
    with pytest.raises(dq.ContractViolation, match=r"t\.id\.unique"):
        day(warehouse, 2, [(2, 1, 4)], UNIQUE)


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("dya = 1", "Did you mean 'day'"),
        ("day = 1; DROP TABLE s.t", "replace_where cannot be used"),
        ("day = ", "replace_where cannot be used"),
        ("nonsense(day)", "nonsense"),
        (" ", "must be a SQL condition"),
    ],
)
def test_a_condition_that_cannot_be_used_is_refused(warehouse, condition, cause):
    day(warehouse, 1, [(1, 1, 1)])
    with pytest.raises(UsageError, match=cause):
        write(warehouse, rows_sql([(1, 2, 2)], COLUMNS), replace_where=condition)
    assert stored(warehouse) == [(1, 1, 1)]


def test_replace_where_goes_only_with_replace(duck):
    with pytest.raises(UsageError, match="cannot go with if_exists='append'"):
        day(duck, 1, [], mode="append")


def test_a_whole_replace_with_where_points_to_replace_where(duck, caplog):
    with caplog.at_level(logging.WARNING):
        report = write(duck, [(1, 1)], POSITIVE, where="id = 1").report
    assert "pass it as replace_where" in report.notes[0]
    assert report.notes[0] in caplog.text
    assert not day(duck, 1, [(1, 1, 1)], POSITIVE, where="id = 1", name="days").report.notes


def test_the_condition_reads_the_connections_zone_like_the_query(postgres):
    postgres.run(f"ALTER DATABASE {postgres.url.rpartition('/')[2]} SET TimeZone = 'Asia/Tokyo'")
    postgres.run(
        "CREATE SCHEMA s; CREATE TABLE s.t (id INT, at TIMESTAMPTZ);"
        "INSERT INTO s.t VALUES (1, '2020-01-02 01:00+09'), (2, '2020-01-03 01:00+09'), (3, NULL)"
    )
    rows = (
        "SELECT * FROM (VALUES (1, TIMESTAMPTZ '2020-01-02 02:00+09'), (2, '2020-01-02 12:00+09'), "
        "(4, '2020-01-03 02:00+09')) v(id, at)"
    )
    hold(postgres, rows, UNIQUE, replace_where="at::date = '2020-01-02'")

    assert bag(postgres, columns="id, extract(hour FROM at AT TIME ZONE 'Asia/Tokyo')::int") == Counter(
        [(1, 2), (2, 1), (3, None)]
    )
    held = bag(postgres, "t__quarantine", "id, dq_failed_checks")
    assert held == Counter([(2, '["t.id.unique"]'), (4, '["t.slice"]')])


@pytest.mark.slow
def test_backfills_of_different_slices_run_at_once(warehouse):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: day(warehouse, n, [(n, 0, n), (n, n, n)], *RULES, how=hold), range(1, 5)))
    assert bag(warehouse, columns="id") == Counter((n,) for n in range(5))
    assert bag(warehouse, "t__quarantine", "id") == {(0,): 3}


def test_a_slow_query_for_one_slice_does_not_keep_another_waiting(postgres):
    day(postgres, 1, [(1, 1, 1)])
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
    postgres.run(
        "CREATE TABLE go (n INT); CREATE FUNCTION slow() RETURNS int LANGUAGE plpgsql AS $$BEGIN FOR i IN 1..2400 LOOP "
        "EXIT WHEN EXISTS (SELECT FROM go); PERFORM pg_sleep(0.05); END LOOP; RETURN 2; END$$"
    )
    with ThreadPoolExecutor(1) as thread:
        slow = thread.submit(write, postgres, "SELECT slow() AS day, 2 AS id, 2 AS amount", replace_where="day = 2")
        while not (slow.done() or run_sql(postgres.url, waiting)):
            time.sleep(0.02)
        day(postgres, 3, [(3, 3, 3)])
        assert not slow.done()
        postgres.run("INSERT INTO go VALUES (1)")
        slow.result()
    assert stored(postgres) == [(1, 1, 1), (2, 2, 2), (3, 3, 3)]


def test_only_the_slices_own_partition_is_scanned(postgres, monkeypatch):
    postgres.run(
        "CREATE SCHEMA s; CREATE TABLE s.t (day INT, id INT, amount INT) PARTITION BY LIST (day);"
        "CREATE TABLE s.monday PARTITION OF s.t FOR VALUES IN (1); CREATE TABLE s.rest PARTITION OF s.t DEFAULT;"
        "INSERT INTO s.t SELECT 2 + i % 50, 10 + i, 1 FROM generate_series(1, 50000) i; CREATE INDEX ON s.t (id);"
        "INSERT INTO s.t VALUES (1, 1, 1); ANALYZE s.t"
    )
    query, plans = Session.query, []

    def explained(session, statement, *others, **named):
        sql = statement if isinstance(statement, str) else session.dialect.render(statement)
        if '"s"."t"' in sql and sql.startswith(("SELECT", "DELETE", "INSERT", "CREATE UNLOGGED", "WITH")):
            plans.extend(line for (line,) in query(session, f"EXPLAIN {sql}", *others).rows)
        return query(session, statement, *others, **named)

    monkeypatch.setattr(Session, "query", explained)
    day(postgres, 1, [(1, 2, 2), (1, 11, 1)], *RULES, how=hold)

    assert bag(postgres, columns="id", where="day = 1") == {(2,): 1}
    assert any("on monday" in line for line in plans)
    assert not [line for line in plans if "Seq Scan on rest" in line]


def test_each_slice_keeps_its_refused_batch_until_it_is_published(duck):
    def refused():
        return [name for name in tables(duck) if "__refused_" in name]

    for id in (1, 2, 2):
        with pytest.raises(ContractViolation):
            write(duck, [(id, -1)], POSITIVE, replace_where=f"id = {id}")
    assert len(refused()) == 2
    write(duck, [(2, 1)], POSITIVE, replace_where="id = 2")
    assert [bag(duck, name) for name in refused()] == [{(1, -1): 1}]
