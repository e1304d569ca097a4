"""A retried or cleared append, decided by the ledger."""

from collections import Counter

import pytest

from dq.backends.base.session import Session
from dq.backends.base.writer import Writer
from dq.backends.resolve import resolve_backend
from dq.core.errors import UsageError
from dq.writes.ledger.row_counts import RowCounts
from dq.writes.ledger.table import Entry
from tests.support.pipeline import POSITIVE, RULES, bag, hold, rows_sql, write

COLUMNS = "day, id, amount"
UNDECIDED = r'Nothing was added\. Pass on_rerun="add"'


def batch(day, size=3, amount=1):
    return [(day, 100 * day + n, amount) for n in range(size)]


def append(warehouse, rows, run, *rules, how=write, **options):
    how(warehouse, rows_sql(rows, COLUMNS), *rules, mode="append", run=run, **options)
    return bag(warehouse, columns=COLUMNS)


@pytest.fixture(params=["", "PRIMARY KEY"], ids=["no key", "key"])
def table(request, warehouse):
    warehouse.run(f"CREATE SCHEMA s; CREATE TABLE s.t (day INT, id INT {request.param}, amount INT)")
    warehouse.run("INSERT INTO s.t VALUES (0, 0, 1)")
    return warehouse


@pytest.mark.slow
def test_a_retry_adds_nothing_although_its_rows_were_edited(table):
    append(table, batch(1), "monday")
    append(table, batch(2), "tuesday")
    table.run("UPDATE s.t SET amount = 7")
    expected = Counter([(0, 0, 7), *batch(1, amount=7), *batch(2, amount=7)])
    assert append(table, batch(1), "monday", *RULES) == expected
    assert append(table, batch(2), "tuesday") == expected


def test_a_retry_adds_nothing_although_the_table_stores_its_rows_differently(postgres):
    postgres.run(
        "CREATE SCHEMA s; CREATE TABLE s.t (code CHAR(3), name TEXT); CREATE FUNCTION low() RETURNS trigger LANGUAGE "
        "plpgsql AS $$BEGIN new.name = lower(new.name); RETURN new; END$$;"
        "CREATE TRIGGER low BEFORE INSERT ON s.t FOR EACH ROW EXECUTE FUNCTION low()"
    )
    for _ in range(3):
        write(postgres, "SELECT 'US'::text AS code, 'ADA' AS name", mode="append", run="r")
        postgres.run("UPDATE s.t SET name = name")
    assert bag(postgres, columns="*") == {("US ", "ada"): 1}


@pytest.mark.slow
@pytest.mark.parametrize("size", [3, 2, 5], ids=["same", "shorter", "longer"])
def test_days_that_were_deleted_are_added_again_in_any_order(table, size):
    for day in range(1, 5):
        append(table, batch(day), f"day {day}")
    for _ in range(2):
        table.run("DELETE FROM s.t WHERE day IN (1, 2, 3)")
        for day in (2, 1, 3, 2):
            stored = append(table, batch(day, size), f"day {day}")
        assert stored == Counter([(0, 0, 1), *batch(1, size), *batch(2, size), *batch(3, size), *batch(4)])


@pytest.mark.slow
def test_a_deleted_day_is_told_from_days_that_have_the_same_values(warehouse):
    for day in (1, 2, 3):
        append(warehouse, [(day, n, 1) for n in range(20)], f"day {day}")
    warehouse.run("DELETE FROM s.t WHERE day = 2")
    append(warehouse, [(2, n, 1) for n in range(19)], "day 2")
    assert bag(warehouse, columns="day") == {(1,): 20, (2,): 19, (3,): 20}


@pytest.mark.slow
def test_a_deleted_day_is_told_from_days_that_were_edited(table):
    for day, size in ((1, 2), (2, 3), (3, 4)):
        append(table, batch(day, size), f"day {day}")
    table.run("UPDATE s.t SET amount = 7; DELETE FROM s.t WHERE day = 2")
    append(table, batch(2, 2), "day 2")
    assert bag(table, columns="day") == {(0,): 1, (1,): 2, (2,): 2, (3,): 4}


@pytest.mark.slow
def test_a_row_that_was_deleted_is_added_again_alone(table):
    expected = append(table, batch(1, 20), "monday")
    table.run("DELETE FROM s.t WHERE id = 105")
    assert append(table, batch(1, 20), "monday") == append(table, batch(1, 20), "monday") == expected


def test_a_corrected_batch_is_refused_while_the_earlier_rows_are_there(table):
    before = append(table, batch(1), "monday")
    with pytest.raises(UsageError, match=f"this batch is different.*{UNDECIDED}"):
        append(table, batch(1, amount=2), "monday")
    assert append(table, batch(1, amount=2), "monday", on_rerun="skip") == before


@pytest.mark.slow
def test_edited_rows_beside_a_deletion_of_as_many_others_are_never_doubled(warehouse):
    for day in (1, 2):
        append(warehouse, batch(day), f"day {day}")
    warehouse.run("DELETE FROM s.t WHERE day = 1; UPDATE s.t SET amount = 7")
    with pytest.raises(UsageError, match=f"edited or deleted.*{UNDECIDED}"):
        append(warehouse, batch(2), "day 2")
    assert append(warehouse, batch(2), "day 2", *RULES) == Counter(batch(2, amount=7))
    assert append(warehouse, batch(2), "day 2", on_rerun="skip") == Counter(batch(2, amount=7))
    assert append(warehouse, batch(1), "day 1", on_rerun="add") == Counter(batch(1) + batch(2, amount=7))
    assert append(warehouse, batch(1), "day 1", on_rerun="add").total() == 6


def test_a_key_tells_of_a_deletion_although_others_added_rows(warehouse):
    append(warehouse, batch(1), "monday", *RULES)
    warehouse.run(f"DELETE FROM s.t; INSERT INTO s.t {rows_sql(batch(5, 4), COLUMNS)}")
    assert append(warehouse, batch(1, 2), "monday", *RULES) == Counter(batch(1, 2) + batch(5, 4))


@pytest.mark.slow
def test_rows_that_now_fail_move_from_the_table_to_quarantine(table):
    rows, stricter = [(1, 1, 1), (1, 2, 5), (1, 3, 0)], POSITIVE.replace(": 0", ": 1")
    append(table, rows, "monday", POSITIVE, how=hold)
    for _ in range(2):
        assert append(table, rows, "monday", stricter, how=hold) == Counter([(0, 0, 1), (1, 2, 5)])
        assert bag(table, "t__quarantine", "id") == Counter([(1,), (3,)])
    assert append(table, rows, "monday", POSITIVE, how=hold) == Counter([(0, 0, 1), *rows[:2]])
    assert bag(table, "t__quarantine", "id") == {(3,): 1}


def test_a_merge_never_doubles_its_rows_without_a_key(warehouse):
    for _ in range(2):
        write(warehouse, [(1, 1), (None, 2)], mode="merge", how=(["id"], "update"), run="r")
        warehouse.run("UPDATE s.t SET amount = 7")
    assert bag(warehouse) == Counter([(1, 7), (None, 7)])


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_a_retry_does_not_scan_the_table(postgres, monkeypatch, key):
    postgres.run(
        f"CREATE SCHEMA s; CREATE TABLE s.t (day INT, id INT {key}, amount INT);"
        "INSERT INTO s.t SELECT 0, 1000 + i, 1 FROM generate_series(1, 50000) i; ANALYZE s.t"
    )
    rules = RULES if key else (POSITIVE,)
    append(postgres, batch(1), "monday", *rules)
    query, plans = Session.query, []

    def explained(session, statement, *others, **named):
        sql = statement if isinstance(statement, str) else session.dialect.render(statement)
        if '"s"."t"' in sql and sql.startswith(("SELECT", "DELETE", "INSERT", "CREATE UNLOGGED", "WITH")):
            plans.extend(line for (line,) in query(session, f"EXPLAIN {sql}", *others).rows)
        return query(session, statement, *others, **named)

    monkeypatch.setattr(Session, "query", explained)
    assert append(postgres, batch(1), "monday", *rules).total() == 50003
    assert any(" on t" in line for line in plans)
    assert not [line for line in plans if "Seq Scan on t" in line]


def test_the_portable_digest_sees_a_change_in_any_row(duck):
    duck.run("CREATE TABLE t AS SELECT i AS id, 'x' AS name FROM range(30) r(i)")
    with resolve_backend(duck.url).writing() as session:
        table = session.find_named("t")
        digests = {Writer(session).digest(table)}
        for id in range(30):
            session.execute(f"UPDATE t SET name = 'y' WHERE id = {id}")
            digests.add(Writer(session).digest(table))
    assert len(digests) == 31


def test_a_deletion_that_a_rerun_has_made_good_is_not_counted_again():
    monday = Entry("monday", "", 3, number=1, added=3, table_rows=3)
    tuesday = Entry("tuesday", "", 3, number=2, added=3, table_rows=3)
    monday_again = Entry("monday", "", 3, number=3, added=3, found_deleted=3, table_rows=6)
    entries = [monday, tuesday, monday_again]
    assert [RowCounts(entries, tuesday, rows).lost for rows in (6, 3)] == [0, 3]


@pytest.mark.slow
def test_an_append_that_a_slice_has_corrected_is_not_added_again(warehouse):
    for day in (1, 2):
        append(warehouse, batch(day), f"day {day}")
    write(warehouse, rows_sql(batch(2, amount=5), COLUMNS), replace_where="day = 2")
    with pytest.raises(UsageError, match=f"replaced, edited or deleted.*{UNDECIDED}"):
        append(warehouse, batch(2), "day 2")
    assert append(warehouse, batch(1), "day 1") == Counter(batch(1) + batch(2, amount=5))


@pytest.mark.slow
def test_an_append_that_a_slice_has_only_deleted_is_added_again(warehouse):
    for _ in range(2):
        write(warehouse, rows_sql([(1, 1, 5)], COLUMNS), replace_where="day = 1")
        assert append(warehouse, batch(1), "monday") == Counter([(1, 1, 5), *batch(1)])


def test_rows_whose_key_was_edited_are_not_added_again(warehouse):
    warehouse.run("CREATE SCHEMA s; CREATE TABLE s.t (day INT, id INT, amount INT, PRIMARY KEY (day, id))")
    append(warehouse, batch(1), "monday")
    warehouse.run("UPDATE s.t SET day = 9 WHERE id = 101; INSERT INTO s.t VALUES (0, 0, 1)")
    with pytest.raises(UsageError, match=UNDECIDED):
        append(warehouse, batch(1), "monday")


def test_a_deletion_beside_as_many_new_rows_is_not_taken_for_an_edit(warehouse):
    append(warehouse, batch(1), "monday")
    warehouse.run("UPDATE s.t SET day = 5, id = id + 400")
    with pytest.raises(UsageError, match=UNDECIDED):
        append(warehouse, batch(1), "monday")


def test_a_rerun_says_what_it_left_in_place(duck):
    def rerun(rows, **options):
        done = write(duck, rows, POSITIVE, mode="append", run="r", **options)
        return done.rows, " ".join(done.report.notes)

    assert rerun([(1, 1), (2, 2)]) == (2, "")
    rows, note = rerun([(1, 1), (2, 2)])
    assert (rows, note.startswith("2 rows of an earlier try were not written again")) == (2, True)
    rows, note = rerun([(3, 3)], on_rerun="skip")
    assert (rows, note.startswith("Nothing was added")) == (0, True)
