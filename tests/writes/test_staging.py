"""`dq.staging`: any writer fills an empty table, and the end of the block publishes it."""

import time
from contextlib import closing

import pandas as pd
import psycopg2
import pytest
import sqlalchemy as sa

import dq
from dq.core.errors import UsageError
from dq.writes import open_stage
from tests.support.checking import contract_of
from tests.support.pipeline import POSITIVE

pytestmark = pytest.mark.slow

TABLE = """
    CREATE SCHEMA s; CREATE SEQUENCE s.numbers;
    CREATE TABLE s.t (n int DEFAULT nextval('s.numbers'), id int PRIMARY KEY, amount int, note text DEFAULT 'none');
    INSERT INTO s.t (id, amount, note) VALUES (1, 10, 'old')"""
OLD = (1, 1, 10, "old")
HOLD = {"on_fail": "quarantine", "max_held": "100%"}


def staging(warehouse, contract=None, **options):
    target = dq.Table("t", warehouse.url, dq.Metadata("s"))
    return dq.staging(target, contract or contract_of(POSITIVE), **{"record": False} | options)


def fill(warehouse, values, names="id, amount", **options):
    with staging(warehouse, **options) as stage:
        warehouse.run(f"INSERT INTO {stage.sql_name} ({names}) VALUES {values}")
    return stage.published


def rows(warehouse):
    return warehouse.run("SELECT * FROM s.t ORDER BY id")


def leftovers(warehouse):
    return warehouse.run("SELECT table_name FROM information_schema.tables WHERE table_name LIKE '%dq_stage%'")


def test_good_rows_are_published_with_their_defaults_and_a_retry_adds_nothing(warehouse):
    warehouse.run(TABLE)
    for _ in range(2):
        values = "(2, 20, DEFAULT), (3, 30, NULL), (4, -40, 'bad'), (NULL, -1, 'no key')"
        published = fill(warehouse, values, "id, amount, note", if_exists="append", write_id="w", **HOLD)
    assert (published.rows, published.report.rows_held, published.report.protection) == (2, 2, "before_publish")
    assert (rows(warehouse), leftovers(warehouse)) == ([OLD, (2, 2, 20, "none"), (3, 3, 30, None)], [])


def test_an_exception_or_a_bad_row_publishes_nothing(warehouse):
    warehouse.run(TABLE)

    def give_up():
        with staging(warehouse) as stage:
            warehouse.run(f"INSERT INTO {stage.sql_name} (id, amount) VALUES (2, 20)")
            raise KeyError

    with pytest.raises(KeyError):
        give_up()
    with pytest.raises(dq.ContractViolation):
        fill(warehouse, "(2, -20)")
    assert (rows(warehouse), leftovers(warehouse)) == ([OLD], [])


def test_a_merge_neither_wipes_nor_ignores_a_column_by_a_guess(warehouse):
    warehouse.run(TABLE)
    merge = {"if_exists": "merge", "keys": ["id"]}
    with pytest.raises(UsageError, match=r"note is NULL in every staged row.*`columns`"):
        fill(warehouse, "(1, 11)", **merge)
    fill(warehouse, "(1, 11), (2, 20)", columns=["id", "amount"], **merge)
    assert [row[1:] for row in rows(warehouse)] == [(1, 11, "old"), (2, 20, "none")]
    fill(warehouse, "(1, 12, 'new')", "id, amount, note", **merge)
    assert rows(warehouse)[0] == (1, 1, 12, "new")


@pytest.mark.parametrize(
    ("options", "left"),
    [({}, []), ({"replace_where": "id = 1"}, []), ({"if_exists": "append", "columns": ["id", "amount"]}, [OLD])],
)
def test_an_empty_stage_is_published_only_if_that_is_allowed(warehouse, options, left):
    warehouse.run(TABLE)
    with pytest.raises(UsageError, match=r"without a commit.*schema=.*allow_empty"), staging(warehouse, **options) as s:
        warehouse.run(f"BEGIN; INSERT INTO {s.sql_name} (id, amount) VALUES (1, 20)")
    assert (rows(warehouse), leftovers(warehouse)) == ([OLD], [])
    with staging(warehouse, allow_empty=True, **options):
        pass
    assert rows(warehouse) == left


def test_a_replace_keeps_the_columns_that_the_writer_leaves_out(warehouse):
    warehouse.run(f"{TABLE}; ALTER TABLE s.t ADD COLUMN day date")
    fill(warehouse, "(2, 20), (3, -30)", columns=["amount", "id"], **HOLD)
    assert [row[1:] for row in rows(warehouse)] == [(2, 20, "none", None)]
    with staging(warehouse) as stage:
        warehouse.run(f"DROP TABLE {stage.sql_name}; CREATE TABLE {stage.sql_name} AS SELECT 4 AS amount, 3 AS id")
    assert [row[1:] for row in rows(warehouse)] == [(3, 4, "none", None)]


def test_a_new_table_is_shaped_by_the_contract_or_by_the_writer(warehouse):
    declared = contract_of(POSITIVE, columns=["name: id, logicalType: integer", "name: amount, logicalType: number"])
    fill(warehouse, "(1, 1.5)", contract=declared)
    assert rows(warehouse) == [(1, 1.5)]
    warehouse.run("DROP TABLE s.t")
    with pytest.raises(UsageError, match="There is no staging table"), staging(warehouse):
        pass
    with staging(warehouse) as stage:
        warehouse.run(f"CREATE TABLE {stage.sql_name} AS SELECT 2 AS id, 3 AS amount")
    assert rows(warehouse) == [(2, 3)]


def test_another_publish_leaves_an_open_stage_alone_and_a_later_block_drops_an_old_one(duck):
    duck.run(TABLE)
    killed = f"_dq_stage_open_{int(time.time() - open_stage._MAX_AGE.total_seconds() - 9):08x}_{'0' * 15}"
    duck.run(f"CREATE TABLE s.{killed} (id int)")
    with staging(duck, if_exists="append") as stage:
        duck.run(f"INSERT INTO {stage.sql_name} (id, amount) VALUES (3, 30)")
        fill(duck, "(2, 20)", if_exists="append")
    assert ([row[1] for row in rows(duck)], leftovers(duck)) == ([1, 2, 3], [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on_fial": "warn"}, "Did you mean 'on_fail'"),
        ({"if_exists": "merge"}, "keys go together"),
        ({"columns": ["amont"]}, "Did you mean 'amount'"),
        ({"columns": "id"}, "must list the columns"),
    ],
)
def test_misuse_is_refused_before_the_block_runs(duck, options, message):
    duck.run(TABLE)
    with pytest.raises(UsageError, match=message):
        staging(duck, **options).__enter__()


def test_pandas_and_a_writer_that_forgets_to_commit(postgres):
    postgres.run(TABLE)
    engine = sa.create_engine(postgres.url.replace("postgresql:", "postgresql+psycopg2:"), poolclass=sa.pool.NullPool)
    with staging(postgres, if_exists="append") as stage:
        frame = pd.DataFrame({"id": [2], "amount": [20]})
        frame.to_sql(stage.name, engine, schema=stage.metadata.schema, if_exists="append", index=False)
    with (
        closing(psycopg2.connect(postgres.url)) as connection,
        pytest.raises(UsageError, match="Commit it before the block ends"),
        staging(postgres) as stage,
    ):
        connection.cursor().execute(f"INSERT INTO {stage.sql_name} (id, amount) VALUES (3, 30)")
    assert rows(postgres) == [OLD, (2, 2, 20, "none")]
