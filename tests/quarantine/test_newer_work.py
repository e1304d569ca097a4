"""A release never undoes newer work, and a retry loses none of the work on its held rows."""

from collections import Counter

import pytest

import dq
from dq.backends.base.session import Session
from dq.core.check_options import CheckOptions
from dq.quarantine import actions
from dq.service.check import check
from dq.store.held import EVERYTHING
from tests.support.checking import contract_of
from tests.support.pipeline import POSITIVE, bag, rows_sql, run_of, tables, write

pytestmark = pytest.mark.slow

HELD = "t__quarantine"
MERGE = {"mode": "merge", "how": (["id"], "update")}
MODES = {"replace": {}, "append": {"mode": "append"}, "merge": MERGE, "slice": {"replace_where": "id < 10"}}


def states(warehouse):
    return bag(warehouse, HELD, "dq_run_id, id, dq_state")


def fix_and_release(warehouse):
    warehouse.run(f"UPDATE s.{HELD} SET amount = abs(amount)")
    return actions.release(EVERYTHING, by="ada").released


@pytest.mark.parametrize("mode", ["replace", "merge", "slice"])
def test_a_row_that_is_held_each_day_is_released_once(warehouse, run, mode):
    for day in ("monday", "tuesday"):
        run([(1, 1), (2, -2)], run=day, **MODES[mode])
    assert bag(warehouse, HELD, "dq_run_id, dq_state, dq_settled_by") == Counter(
        [("monday", "superseded", "dag / tuesday / write"), ("tuesday", "open", None)]
    )
    # A cleared task is the latest write again.
    run([(1, 1), (2, -2)], run="monday", **MODES[mode])
    assert states(warehouse) == Counter([("monday", 2, "open"), ("tuesday", 2, "superseded")])
    assert fix_and_release(warehouse) == 1
    assert bag(warehouse) == Counter([(1, 1), (2, 2)])


@pytest.mark.parametrize(("later", "left"), [("replace", []), ("append", [20]), ("merge", [20]), ("slice", [20])])
def test_a_write_with_no_contract_supersedes_too(warehouse, run, later, left):
    run([(2, -2), (20, -20)], **MERGE)
    write(warehouse, [(2, 777)], run="tuesday", **MODES[later])
    assert list(bag(warehouse, HELD, "id", "dq_state = 'open'")) == [(id,) for id in left]


def test_a_row_of_a_slice_belongs_to_that_slice_alone(warehouse, run):
    run([(1, -1), (15, 15)], replace_where="id < 10")
    write(warehouse, [(16, 16)], replace_where="id > 10")
    assert actions.release(EVERYTHING, by="ada") == actions.Released(0, 2)
    write(warehouse, [(3, 3)], replace_where="id < 5")
    assert states(warehouse) == Counter([("monday", 1, "superseded"), ("monday", 15, "open")])


def test_a_release_writes_only_the_columns_that_its_batch_had(warehouse, run):
    write(warehouse, "SELECT 1 AS id, 5 AS amount, 'old' AS note")
    run([(1, -1)], **MERGE)
    warehouse.run("UPDATE s.t SET note = 'edited since'")
    fix_and_release(warehouse)
    assert bag(warehouse, columns="id, amount, note") == Counter([(1, 1, "edited since")])


def test_a_release_remembers_the_tables_that_its_run_was_given(warehouse, run):
    write(warehouse, [(1, 0)], name="buyers")
    rule = "rule: referentialIntegrity, property: id, params: {refDataset: customers, refColumn: id}"
    run([(1, 1), (2, 2)], rule, tables={"customers": "s.buyers"})
    write(warehouse, [(2, 0)], name="buyers", mode="append")
    assert actions.release(EVERYTHING, by="ada") == actions.Released(1, 0)


@pytest.mark.parametrize("mode", MODES)
def test_a_retry_under_a_new_version_adopts_the_held_rows(warehouse, run, mode):
    rows = [(1, 1), (2, -2), (3, -3), (4, -4)]
    run(rows, POSITIVE, **MODES[mode])
    warehouse.run(f"UPDATE s.{HELD} SET amount = 20 WHERE id = 2")
    actions.release(EVERYTHING, by="ada")
    warehouse.run(f"UPDATE s.{HELD} SET amount = 30 WHERE id = 3")
    for _ in range(2):
        run(rows, POSITIVE, "rule: valueRange, property: id, params: {mustBeLessThan: 4}", version=2, **MODES[mode])
        assert bag(warehouse) == Counter([(1, 1), (2, 20)])
        assert bag(warehouse, HELD, "amount, dq_state, dq_contract, dq_failed_checks LIKE '%t.id%'") == Counter(
            [(20, "released", "t@v2", False), (30, "open", "t@v2", False), (-4, "open", "t@v2", True)]
        )


def test_an_append_that_is_cleared_after_a_replace_brings_its_released_rows_back(warehouse, run):
    run([(1, 1), (2, -2)], mode="append")
    fix_and_release(warehouse)
    write(warehouse, [(9, 9)])
    for _ in range(2):
        run([(1, 1), (2, -2)], mode="append")
        assert bag(warehouse) == Counter([(1, 1), (2, 2), (9, 9)])


@pytest.mark.parametrize("ids", [("long" * 49 + "1", "long" * 49 + "2"), ("sales", "Sales")], ids=["long", "case"])
def test_new_good_rows_of_anothers_table_supersede_those_of_the_same_contract(warehouse, named, save_contract, ids):
    write(warehouse, [(1, 1), (2, -2)])
    for id, day in ((ids[0], "monday"), (ids[1], "tuesday"), (ids[0], "wednesday")):
        save_contract(contract_of(POSITIVE).text.replace("id: t", f"id: {id}"), id)
        check(dq.Table("t", named.url, dq.Metadata("s")), id, CheckOptions(None, "quarantine", max_held=1), run_of(day))
    assert states(warehouse) == Counter([("monday", 2, "superseded"), ("tuesday", 2, "open"), ("wednesday", 2, "open")])
    assert sum("__good_" in name for name in tables(warehouse)) == 2


@pytest.mark.parametrize("mode", MODES)
def test_no_statement_on_held_rows_is_quadratic_without_statistics(postgres, save_contract, monkeypatch, mode):
    plans, query = [], Session.query

    def explained(session, statement, *others, **options):
        sql = statement if isinstance(statement, str) else session.dialect.render(statement)
        if f'"{HELD}"' in sql and not sql.startswith("ALTER"):
            plans.append("\n".join(line for (line,) in query(session, f"EXPLAIN {sql}").rows))
        return query(session, statement, *others, **options)

    monkeypatch.setenv("DQ_DWH_DSN", postgres.url)
    monkeypatch.setattr(Session, "query", explained)
    save_contract(contract_of(POSITIVE).text)
    rows = rows_sql([(1, 1), *((id, -id) for id in range(2, 10))])
    options = {"contract": "t", "record": True, "on_fail": "quarantine", "max_held": "100%"} | MODES[mode]
    named = type(postgres)("postgres", "postgres")
    for day in ("monday", "tuesday", "tuesday"):
        write(named, rows, run=day, **options)
    assert fix_and_release(postgres) >= 8
    write(named, rows, run="tuesday", **options)
    assert sum("Join" in plan for plan in plans) > 5
    assert [plan for plan in plans if "Nested Loop" in plan or "SubPlan" in plan] == []


KEEP_LAST = "rule: unique, property: id, params: {keep: last, orderBy: rev}"


def revisions(*rows):
    return rows_sql(rows, "id, amount, rev")


def release_where(warehouse, condition, **options):
    warehouse.run(f"UPDATE s.{HELD} SET amount = abs(amount) WHERE {condition}")
    return actions.release(EVERYTHING, by="ada", **options)


def waiting(warehouse):
    return bag(warehouse, HELD, "id, dq_failed_checks", "dq_state = 'open'")


def test_of_one_batchs_rows_a_release_leaves_the_one_that_keep_chooses(warehouse, run):
    write(warehouse, revisions((5, 5, 2), (6, 6, 2)))
    rows = [(1, 1, 2), (1, -1, 1), (2, 2, 1), (2, -2, 2), (3, -3, 2), (3, -3, 1), (4, -4, 1), (4, -4, 2)]
    # The newer rows of these keys leave the table as it was.
    rows += [(5, 5, 2), (5, -5, 1), (6, -6, 2), (6, -6, 1), (7, 7, 2), (7, -8, 2)]
    run(revisions(*rows), KEEP_LAST, POSITIVE, **MERGE)
    assert release_where(warehouse, "(id IN (3, 6) AND rev = 2) OR (id = 4 AND rev = 1)").released == 3
    run(revisions(*rows), KEEP_LAST, POSITIVE, **MERGE)
    assert release_where(warehouse, "true").released == 2
    assert bag(warehouse, columns="id, amount, rev") == Counter((id, id, 2) for id in range(1, 8))
    assert waiting(warehouse) == Counter((id, '["t.newerWork"]') for id in (1, 3, 5, 6, 7))


def test_a_merges_row_stays_held_unless_the_row_of_its_key_is_known_to_be_older(warehouse, run):
    write(warehouse, revisions(*((id, 1, id) for id in range(2, 6))))
    rows = "('1x', 9, 0), ('2', -9, 0), ('3', -9, 0), ('4', -9, 0), ('5', -9, 0), ('6', -9, 0), ('7x', 9, 0)"
    run(f"SELECT * FROM (VALUES {rows}) v(id, amount, rev)", POSITIVE, **MERGE)
    write(warehouse, revisions((1, 2, 1)), **MERGE)
    write(warehouse, "SELECT 2 AS amount, 2 AS rev", mode="merge", how=(["rev"], "update"))
    warehouse.run("UPDATE s.t SET amount = 2 WHERE id = 3; DELETE FROM s.t WHERE id = 4")
    warehouse.run(f"UPDATE s.{HELD} SET id = replace(id, 'x', '')")
    done = release_where(warehouse, "true")
    assert (done.released, [(each.check_name, each.rows) for each in done.broken_checks]) == (3, [("t.newerWork", 4)])
    assert "release them anyway" in done.problems[0]
    assert bag(warehouse) == Counter([(1, 2), (2, 2), (3, 2), (5, 9), (6, 9), (7, 9)])
    warehouse.run(f"UPDATE s.{HELD} SET amount = -9 WHERE id = '3'")
    assert actions.release(EVERYTHING, by="ada", force=True) == actions.Released(3, 1)
    assert bag(warehouse) == Counter([(1, 9), (2, 9), (3, 2), (4, 9), (5, 9), (6, 9), (7, 9)])


def test_a_reopened_row_of_a_merge_takes_the_place_of_the_row_that_superseded_it(warehouse, run):
    run([(1, -1)], **MERGE)
    write(warehouse, [(1, 7)], **MERGE)
    run([(1, -1)], **MERGE)
    assert (fix_and_release(warehouse), bag(warehouse)) == (1, Counter([(1, 1)]))


@pytest.mark.parametrize("run_id", ["monday", None])
def test_a_row_that_is_fixed_into_a_slice_replaced_since_stays_held(warehouse, run, run_id):
    write(warehouse, [(0, 1)])
    write(warehouse, [(2, 7)], replace_where="id = 2")
    run("SELECT * FROM (VALUES ('one', 1), ('two', 2)) v(id, amount)", POSITIVE, mode="append", run=run_id)
    write(warehouse, [(1, 7)], replace_where="t.id = 1")
    warehouse.run(f"UPDATE s.{HELD} SET id = CAST(amount AS TEXT)")
    assert actions.release(EVERYTHING, by="ada").released == 1
    assert waiting(warehouse) == Counter([("1", '["t.newerWork"]')])
    assert actions.release(EVERYTHING, by="ada", force=True) == actions.Released(1, 0)


def test_an_append_that_adds_nothing_again_reopens_nothing(warehouse, run):
    run([(1, -1), (2, 2)], mode="append")
    write(warehouse, [(1, 7)], replace_where="id = 1")
    for version in (1, 2):
        run([(1, -1), (2, 2)], mode="append", version=version)
        assert states(warehouse) == Counter([("monday", 1, "superseded")])
    assert bag(warehouse) == Counter([(1, 7), (2, 2)])


def test_a_merges_row_of_the_first_release_still_updates_its_key(warehouse, run):
    write(warehouse, [(1, 1)])
    run([(1, -5)], **MERGE)
    warehouse.run(f"ALTER TABLE s.{HELD} DROP COLUMN dq_target_row")
    run([(2, -2)], run="tuesday", **MERGE)
    assert (fix_and_release(warehouse), bag(warehouse)) == (2, Counter([(1, 5), (2, 2)]))
