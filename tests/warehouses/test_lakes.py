"""Reading and writing Delta and Iceberg tables that other programs made, and that other programs read."""

import json
import random
import sys
import uuid
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

import dq
from dq.backends.lake.scan import SnapshotDataset
from dq.backends.resolve import resolve_backend
from dq.core.errors import StatementTimeout
from dq.core.frames import to_arrow
from dq.quarantine import actions
from dq.store.held import HeldFilter
from dq.writes.drop import drop_table
from tests.support.object_storage import KEY, SECRET, bucket_at
from tests.support.postgres import free_port
from tests.warehouses.lakes import lake_at
from tests.warehouses.place import LAKES, Place
from tests.warehouses.servers import iceberg, listens, running

on_lakes = pytest.mark.about(*LAKES)

POSITIVE = "id: t\nversion: 1\ndataset: t\nquality: [{rule: valueRange, property: n, params: {mustBeGreaterThan: 0}}]"
HOLDING = {"on_fail": "quarantine", "max_held": "100%"}
NOON = datetime(2026, 3, 1, 12, tzinfo=timezone.utc)
VALUES = {
    "tag": ["a", "it's", "b\\", "é 😀", "x" * 70 + "1", "x" * 70 + "2", "a/b=c", None],
    "day": [date(2026, 3, 1), date(2026, 3, 2), date(1, 1, 1), None],
    "at": [NOON + timedelta(microseconds=n) for n in (1, 999, 1001, 10**11)] + [None],
    "wall": [datetime(2026, 3, 1, 0, 0, 0, n) for n in (1, 999, 1001)] + [None],
    "x": [0.5, float("nan"), -1.0, None],
    "n": [-(2**40), 0, 7, None],
}
TYPES = [pa.string(), pa.date32(), pa.timestamp("us", "UTC"), pa.timestamp("us"), pa.float64(), pa.int64()]
SCHEMA = pa.schema([("id", pa.int64()), *zip(VALUES, TYPES, strict=True)])


@pytest.fixture
def lake(place):
    return lake_at(place)


def random_rows(chance, ids):
    return pa.Table.from_pylist([{"id": id} | {c: chance.choice(v) for c, v in VALUES.items()} for id in ids], SCHEMA)


def random_condition(chance):
    def test():
        column = chance.choice(list(VALUES))
        value = chance.choice(VALUES[column])
        if value is None:
            return f'"{column}" IS {chance.choice(["", "NOT "])}NULL'
        text = "'" + str(value).replace("'", "''") + "'"
        return f'"{column}" {chance.choice(["=", "=", "<>", "<", "<=", ">", ">="])} {text}'

    return chance.choice([test(), test(), f"{test()} AND {test()}", f"{test()} OR {test()}"])


@on_lakes
@pytest.mark.parametrize("partition", [None, "tag", "at"])
def test_reads_and_writes_agree_with_a_plain_table(lake, partition):
    chance, plain = random.Random(f"lake {partition}"), duckdb.connect()
    first = random_rows(chance, range(8))
    lake.create(
        first, partition, **({"transform": "day"} if (lake.place.engine, partition) == ("iceberg", "at") else {})
    )
    plain.execute("SET TimeZone = 'UTC'; CREATE TABLE t AS FROM first")
    for step, kind in enumerate(["append", "slice", "merge", "update", "append", "delete", "slice", "merge"], 1):
        where, rows = random_condition(chance), to_arrow(random_rows(chance, range(10 * step, 10 * step + 6)))
        if kind == "append":
            dq.publish(rows, lake.table(), if_exists="append")
        elif kind == "slice":
            rows = pa.table(plain.sql(f"FROM rows WHERE {where}"))
            dq.publish(rows, lake.table(), replace_where=where)
            plain.execute(f"DELETE FROM t WHERE {where}")
        elif kind == "merge":
            rows = to_arrow(random_rows(chance, chance.sample(range(10 * step), 12)))
            dq.publish(rows, lake.table(), if_exists="merge", keys="id")
            plain.execute("DELETE FROM t WHERE id IN (SELECT id FROM rows)")
        else:
            sql = f"""{"UPDATE t SET n = 7, tag = 'a'" if kind == "update" else "DELETE FROM t"} WHERE {where}"""
            lake.place.run(sql)
            plain.execute(sql)
            rows = rows.slice(0, 0)
        plain.execute("INSERT INTO t FROM rows")
        stored = lake.read().select(SCHEMA.names).cast(SCHEMA).sort_by("id")
        assert str(stored.to_pylist()) == str(pa.table(plain.sql("FROM t ORDER BY id")).to_pylist()), (kind, where)

    with lake.place.backend.reading() as session:
        for query in (f"SELECT id FROM t WHERE {random_condition(chance)} ORDER BY id" for _ in range(40)):
            assert session.query(query).rows == plain.execute(query).fetchall(), query


@on_lakes
def test_only_the_needed_columns_and_partitions_are_read(lake, save_contract, monkeypatch):
    def of_day(day, n):
        return pa.table({"wide": ["w"], "day": [date(2026, 3, day)], "n": [n]})

    lake.create(pa.concat_tables([of_day(1, -1), of_day(2, 2)]), "day")
    for file in lake.folder().glob("**/day=2026-03-01/*.parquet"):
        file.write_text("Reading this fails.")
    asked, scanner = set(), SnapshotDataset.scanner

    def recorded(dataset, columns=None, **how):
        asked.update(columns or dataset.schema.names)
        return scanner(dataset, columns, **how)

    monkeypatch.setattr(SnapshotDataset, "scanner", recorded)
    report = lake.place.check(contract := save_contract(POSITIVE), where="day = '2026-03-02'")
    assert (report.status, report.row_count, asked - {"day"}) == ("pass", 1, {"n"})
    assert lake.place.check(contract).status == "error"

    dq.publish(of_day(2, 20), lake.table(), contract, replace_where="day = '2026-03-02'")
    dq.publish(of_day(3, 30), lake.table(), contract, if_exists="append", write_id="w")
    assert sorted(lake.place.rows("SELECT n FROM t WHERE day > '2026-03-01'")) == [(20,), (30,)]


@on_lakes
def test_a_check_reads_one_snapshot_cannot_write_and_is_timed_out(lake):
    lake.create(pa.table({"n": [1]}))
    with lake.place.backend.reading() as session:
        assert session.query("SELECT sum(n) FROM t").rows == [(1,)]
        lake.append(pa.table({"n": [2]}))
        with pytest.raises(dq.DqError, match="can only read"):
            session.query("DELETE FROM t")
        session.timeout_s = 0.2
        with pytest.raises(StatementTimeout):
            session.query(f"SELECT sum(n + i) FROM t, range({10**14}) AS numbers (i)")
        session.timeout_s = 0
        assert session.query("SELECT sum(n) FROM t").rows == [(1,)]


@on_lakes
def test_a_table_keeps_its_definition_while_columns_come_and_go(lake):
    schema = pa.schema([pa.field("id", pa.int32(), nullable=False), ("part", pa.string()), ("old", pa.int64())])
    lake.create(pa.table([[1], ["a"], [1]], schema), "part")
    dq.publish(pa.table({"id": [2], "part": ["b"], "old": ["text"], "new": [[1]]}), lake.table())
    lake.place.run("ALTER TABLE t ADD COLUMN later DATE")
    assert lake.rows("id", "part", "old", "new", "later") == [(2, "b", "text", [1], None)]
    assert not lake.read().schema.field("id").nullable
    assert list(lake.folder().glob("**/part=b/*.parquet"))

    with pytest.raises(dq.DqError, match="partitioned by part"):
        dq.publish(pa.table({"id": [3]}), lake.table())
    with pytest.raises(dq.DqError, match=r"(?i)null"):
        dq.publish(pa.table({"id": [3, None], "part": ["c", "c"]}), lake.table(), if_exists="append")
    assert lake.rows("id") == [(2,)]


@on_lakes
def test_types_that_a_lake_lacks_are_converted_or_refused(lake):
    rows = {
        "big": pa.array([2**64 - 1], pa.uint64()),
        "small": pa.array([1], pa.int8()),
        "kind": pa.array(["a"]).dictionary_encode(),
        "at": pa.array([1000], pa.timestamp("ns")),
        "nested": pa.array([{"a b": [255]}], pa.struct([("a b", pa.list_(pa.uint8()))])),
        "pairs": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int64())),
        "nothing": pa.nulls(1),
        "ref no.": ["x"],
    }
    for how in ("replace", "append"):
        dq.publish(pa.table(rows), lake.table("é t"), if_exists=how)
    moment = datetime(1970, 1, 1, 0, 0, 0, 1)
    expected = Decimal(2**64 - 1), 1, "a", moment, {"a b": [255]}, [("k", 1)], None, "x"
    assert lake.rows(*rows, name="é t") == [expected] * 2
    for zoned in (False, True):
        with pytest.raises(dq.DqError, match="nanoseconds"):
            dq.publish(pd.DataFrame({"at": pd.to_datetime([1], unit="ns", utc=zoned)}), lake.table("u"))
    dq.publish(pa.table({"at": pa.array([NOON], pa.timestamp("ns", "UTC"))}), lake.table("u"))
    assert lake.rows("at", name="u") == [(NOON,)]

    id = uuid.uuid4()
    lake.place.run(f"CREATE TABLE ids AS SELECT UUID '{id}' AS id", "INSERT INTO ids FROM ids")
    assert [str(found) for (found,) in lake.place.run(f"FROM ids WHERE id = '{id}'")] == [str(id)] * 2


@on_lakes
def test_a_null_list_or_map_of_structs_is_not_an_empty_one(lake):
    item = pa.struct([("a", pa.int64())])
    rows = {
        "id": [1, 2, 3],
        "items": pa.array([None, [], [{"a": 1}, None]], pa.list_(item)),
        "pairs": pa.array([None, [], [("k", {"a": 1})]], pa.map_(pa.string(), item)),
    }
    dq.publish(pa.table(rows), lake.table())
    dq.publish(pa.table(rows).slice(1, 1), lake.table(), if_exists="merge", keys="id")
    assert lake.place.run("SELECT len(items), cardinality(pairs) FROM t ORDER BY id") == [(None, None), (0, 0), (2, 1)]


@on_lakes
def test_sql_that_a_lake_could_not_keep_is_refused(lake):
    lake.place.run("CREATE TABLE t (n INT)")
    refusals = {
        "CREATE VIEW v AS FROM t": "cannot be run on a lake",
        "ALTER TABLE t RENAME TO u": "cannot be run on a lake",
        "CREATE TABLE u (n INT DEFAULT 1)": "default of n",
        "CREATE TABLE t (n INT)": "exists already",
        'CREATE TABLE "../u" (n INT)': "cannot name",
        "CREATE TABLE memory.main.u (n INT)": "no databases",
        "INSERT INTO u VALUES (1)": "no table u",
    }
    for sql, words in refusals.items():
        with pytest.raises(dq.DqError, match=words):
            lake.place.run(sql)
    lake.place.run("CREATE TEMP TABLE mine (n INT)", "INSERT INTO mine VALUES (1), (2)", "INSERT INTO T FROM mine")
    assert lake.rows("n") == [(1,), (2,)]
    drop_table(lake.table())
    with lake.place.backend.reading() as session:
        assert not [table for table in session.tables() if table.schema == lake.place.schema]


@on_lakes
def test_a_frame_is_checked_against_a_lakes_table(lake, save_contract):
    lake.create(pa.table({"n": [1]}))
    rule = "{rule: referentialIntegrity, property: n, params: {refDataset: t, refColumn: n}}"
    contract = save_contract(f"id: child\nversion: 1\ndataset: child\nquality: [{rule}]")
    report = dq.check(pa.table({"n": [1, 2]}), contract, tables={"t": lake.table()}, on_fail="warn")
    assert report.results[0].sample == [{"n": 2}]


@pytest.mark.about("delta")
def test_delta_follows_deletion_vectors_and_column_mapping(lake):
    features = {"delta.enableDeletionVectors": "true", "delta.columnMapping.mode": "name"}
    lake.create(pa.table({"part": ["a", "a", "b"], "n": [1, 2, 3]}), "part", configuration=features)
    lake.open().delete("n = 1")
    assert lake.place.run("SELECT n FROM t WHERE part = 'a'") == [(2,)]
    dq.publish(pa.table({"part": ["b"], "n": [4]}), lake.table(), replace_where="part = 'b'")
    assert lake.rows("part", "n") == [("a", 2), ("b", 4)]


@pytest.mark.about("delta")
def test_delta_refuses_what_would_change_a_value_or_other_files(lake):
    lake.create(pa.table({"part": ["a"], "n": [1]}), "part")
    with pytest.raises(dq.DqError, match="empty text as NULL"):
        dq.publish(pa.table({"part": [""], "n": [1]}), lake.table())
    with pytest.raises(dq.DqError, match="is a Delta table"):
        dq.publish(pa.table({"n": [1]}), dq.Table("u", f"delta://{lake.folder()}", dq.Metadata("main")))
    lake.folder("notes").mkdir()
    (lake.folder("notes") / "mine.txt").touch()
    with pytest.raises(dq.DqError, match=r"other files, such as mine\.txt"):
        dq.publish(pa.table({"n": [1]}), lake.table("notes"))
    assert lake.rows("part") == [("a",)]


@pytest.fixture(scope="session")
def s3_port(tmp_path_factory):
    """In a process of its own: deltalake waits for some answers without letting other threads run."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    with running(command, tmp_path_factory.mktemp("s3") / "log", lambda: listens(port)):
        yield port


@on_lakes
def test_a_lake_in_s3_through_a_connection(server, s3_port, tmp_path, monkeypatch, save_contract):
    engine, bucket = server[0], bucket_at(s3_port, monkeypatch)
    endpoint = bucket.client.meta.endpoint_url
    s3 = {"s3.endpoint": endpoint, "s3.region": "us-east-1", "s3.access-key-id": KEY, "s3.secret-access-key": SECRET}
    connection = {
        "delta": {"host": bucket.url("lake"), "extra": {"aws_conn_id": "lake"}},
        "iceberg": {"host": f"sqlite:///{tmp_path}/catalog.db", "extra": {"warehouse": bucket.url("lake"), **s3}},
    }[engine]
    monkeypatch.setenv("AIRFLOW_CONN_SALES", json.dumps({"conn_type": engine, **connection}))
    table, contract = dq.Table("t", "sales"), save_contract(POSITIVE)
    for _ in ("the run", "its retry"):
        dq.publish(pa.table({"n": [1, -2]}), table, contract, if_exists="append", write_id="w", **HOLDING)
    place = Place(engine, "sales", "")
    place.run("UPDATE t__quarantine SET n = 2")
    assert actions.release(HeldFilter(contract_id="t"), by="ada").released == 1
    assert sorted(place.rows("SELECT n FROM t")) == [(1,), (2,)]
    assert any("/t/" in key and key.endswith(".parquet") for key in bucket.keys())  # noqa: SIM118
    if engine == "delta":
        url = f"delta+{bucket.url('lake')}?aws_conn_id=lake"
        assert dq.check("t", contract, backend=url).row_count == 2
        drop_table(table)
        assert {key.split("/")[1] for key in bucket.keys()} == {"t__quarantine"}  # noqa: SIM118


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("delta://lake", "delta:///path/to/lake"),
        ("delta+s3://key:s3cret-value@bucket/lake", "takes no login"),
        ("delta+s3://bucket/lake?secret_key=s3cret-value", "no option 'secret_key'"),
        ("iceberg://prod?token=s3cret-value", "in a Connection"),
        ("iceberg://unheard", "PYICEBERG_CATALOG__UNHEARD__URI"),
    ],
)
def test_a_wrong_url_is_explained_without_its_secret(url, words):
    with pytest.raises(dq.DqError, match=words) as refusal, resolve_backend(url).reading():
        pass
    assert "s3cret-value" not in str(refusal.value)


@pytest.mark.about("trino")
@pytest.mark.lake
def test_trino_reads_what_dq_published_and_dq_what_trino_deleted(place, tmp_path, save_contract):
    with iceberg(tmp_path) as url:
        lake = lake_at(Place("iceberg", url.format(schema=place.schema), place.schema))

        def publish(ids, numbers, **how):
            rows = {"id": ids, "n": numbers, "at": [NOON] * len(ids), "price": [Decimal("1.50")] * len(ids)}
            dq.publish(pa.table(rows), lake.table(), save_contract(POSITIVE), **HOLDING, **how)

        publish([1, 2, 3, 4], [1, 2, 3, -4])
        publish([2, 5], [20, 5], if_exists="merge", keys="id")
        publish([6], [3], replace_where="n = 3")
        for name in ("t", "t__quarantine"):
            folder, file = lake.open(name).metadata_location.split("/metadata/")
            place.run(f"CALL iceberg.system.register_table('{place.schema}', '{name}', '{folder}', '{file}')")
        expected = [(id, n, NOON, Decimal("1.50")) for id, n in [(1, 1), (2, 20), (5, 5), (6, 3)]]
        assert place.run('SELECT id, n, "at", price FROM t ORDER BY id') == expected
        assert place.run("SELECT id, dq_state FROM t__quarantine") == [(4, "open")]

        # Trino deletes a row by listing it in a file of its own.
        place.run("DELETE FROM t WHERE id = 2")
        newest = max(lake.folder().glob("metadata/*.metadata.json"))
        lake.catalog.drop_table((place.schema, "t"))
        lake.catalog.register_table((place.schema, "t"), f"file://{newest}")
        publish([5], [50], if_exists="merge", keys="id")
        assert sorted(lake.place.rows("SELECT id, n FROM t")) == [(1, 1), (5, 50), (6, 3)]
