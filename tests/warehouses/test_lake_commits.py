"""A write to a lake is one commit, whoever else writes and wherever it is killed."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import pyarrow as pa
import pytest

import dq
from dq.backends.lake.catalog import WriteConflict
from dq.backends.lake.draft import Draft
from dq.backends.lake.writer import LakeWriter
from dq.quarantine import actions
from dq.quarantine.staged_batch import StagedBatch
from dq.store.held import HeldFilter
from tests.warehouses.lakes import lake_at
from tests.warehouses.place import LAKES

pytestmark = pytest.mark.about(*LAKES)

CONTRACT = """
id: t
version: 1
dataset: t
quality:
  - {rule: unique, property: id}
  - {rule: valueRange, property: n, params: {mustBeGreaterThan: 0}}
"""
EVERYTHING = HeldFilter(contract_id="t")
FIRST = [(1, 1), (2, 5)]
MODES = {
    "replace": ({}, [(3, 3)]),
    "append": ({"if_exists": "append"}, [*FIRST, (3, 3)]),
    "merge": ({"if_exists": "merge", "keys": "id"}, [*FIRST, (3, 3)]),
    "slice": ({"replace_where": "id >= 2"}, [(1, 1), (3, 3)]),
}


class Killed(BaseException):
    """Like a kill, it lets nothing be tidied up in the lake."""


def batch(*rows):
    return pa.table(list(zip(*rows, strict=True)), names=["id", "n"])


@pytest.fixture
def lake(place):
    return lake_at(place)


@pytest.fixture
def publish(lake, save_contract):
    contract = save_contract(CONTRACT)

    def publish(*rows, **how):
        return dq.publish(batch(*rows), lake.table(), contract, on_fail="quarantine", max_held="100%", **how)

    return publish


@contextmanager
def at_commit_of_target(before=lambda: None, after=lambda: None):
    plain = Draft.commit
    with pytest.MonkeyPatch.context() as patch:

        def commit(draft, *arguments):
            if draft.name.name != "t":
                return plain(draft, *arguments)
            patch.undo()
            before()
            snapshot = plain(draft, *arguments)
            after()
            return snapshot

        patch.setattr(Draft, "commit", commit)
        yield


def kill():
    raise Killed


def held(lake):
    return sorted(lake.place.rows("SELECT id, dq_state FROM t__quarantine"))


@pytest.mark.parametrize("mode", MODES)
def test_a_write_is_one_commit_with_its_id_and_overwrites_no_other(lake, publish, mode):
    how, expected = MODES[mode]
    lake.create(batch(FIRST[0]))
    with at_commit_of_target(before=lambda: lake.append(batch(FIRST[1]))), pytest.raises(WriteConflict, match="again"):
        publish((3, 3), (4, -4), write_id="w", **how)
    assert (lake.rows("id", "n"), lake.rows("id", name="t__quarantine")) == (FIRST, [])

    publish((3, 3), (4, -4), write_id="w", **how)
    *others, own = lake.write_ids()
    assert (others, len(own)) == ([None, None], 32)

    publish((3, 3), (4, -4), write_id="w", **how)
    assert (lake.rows("id", "n"), lake.rows("id", "dq_state", name="t__quarantine")) == (expected, [(4, "open")])
    assert lake.write_ids()[2:] == [own] * (1 if "if_exists" in how else 2)


def test_of_two_writes_that_create_a_table_one_fails(lake, publish):
    with at_commit_of_target(before=lambda: lake.create(batch((1, 1)))), pytest.raises(WriteConflict):
        publish((3, 3), if_exists="append", write_id="w")
    publish((3, 3), if_exists="append", write_id="w")
    assert lake.rows("id") == [(1,), (3,)]


@pytest.mark.parametrize("exists", [False, True])
def test_a_commit_during_the_checks_is_not_overwritten(lake, publish, monkeypatch, exists):
    plain = StagedBatch.take_out

    def take_out(*arguments):
        (lake.append if exists else lake.create)(batch((1, 1)))
        return plain(*arguments)

    if exists:
        lake.create(batch((0, 1)))
    monkeypatch.setattr(StagedBatch, "take_out", take_out)
    with pytest.raises(WriteConflict):
        publish((3, 3), (4, -4))
    assert lake.rows("id") == [(0,), (1,)][not exists :]


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_publish_that_is_killed_between_the_tables_is_whole_or_not_there(lake, publish, moment):
    with at_commit_of_target(**{moment: kill}), pytest.raises(Killed):
        publish((1, 1), (2, -2), if_exists="append", write_id="first")
    assert held(lake) == ([] if moment == "before" else [(2, "open")])
    publish((1, 1), (2, -2), if_exists="append", write_id="first")
    assert (lake.rows("id"), held(lake)) == ([(1,)], [(2, "open")])

    for _ in range(2):
        with at_commit_of_target(**{moment: kill}), pytest.raises(Killed):
            publish((3, 3), (4, -4), write_id="second")
    lake.compact("t__quarantine")
    whole = [(3,)], [(2, "superseded"), (4, "open")]
    assert (lake.rows("id"), held(lake)) == (([(1,)], [(2, "open")]) if moment == "before" else whole)
    publish((3, 3), (4, -4), write_id="second")
    assert (lake.rows("id"), lake.rows("id", "dq_state", name="t__quarantine")) == whole


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_release_that_is_killed_between_the_tables_publishes_its_rows_once(lake, publish, save_contract, moment):
    publish((1, 1), (2, -2), (3, -3))
    # With no rule on the key, nothing else would stop a second copy.
    lenient = save_contract(CONTRACT.replace("  - {rule: unique, property: id}\n", "").replace("Than: 0", "Than: -3"))

    def release():
        return actions.release(EVERYTHING, by="ada", backend=lake.place.url, against=lenient).released

    with at_commit_of_target(**{moment: kill}), pytest.raises(Killed):
        release()
    assert release() == (1 if moment == "before" else 0)
    assert actions.discard(EVERYTHING, by="ada", backend=lake.place.url) == 1
    assert lake.rows("id") == [(1,), (2,)]
    assert lake.rows("id", "dq_state", name="t__quarantine") == [(2, "released"), (3, "discarded")]


def test_a_write_whose_held_rows_another_machine_took_back_does_not_finish(lake, publish, monkeypatch):
    publish((1, 1), (2, -2))
    monkeypatch.setattr(LakeWriter, "locked", lambda writer, key: nullcontext())
    with (
        at_commit_of_target(before=lambda: actions.discard(EVERYTHING, by="ada", backend=lake.place.url)),
        pytest.raises(WriteConflict),
    ):
        publish((3, 3), (4, -4), if_exists="append")
    assert (lake.rows("id"), lake.rows("id", "dq_state", name="t__quarantine")) == ([(1,)], [(2, "discarded")])


def test_publishes_on_one_machine_take_turns(lake):
    def write(day):
        dq.publish(batch((day, day)), lake.table(), replace_where=f"n = {day}")

    with ThreadPoolExecutor() as threads:
        list(threads.map(write, [1, 2, 3]))
    assert lake.rows("id") == [(1,), (2,), (3,)]


def test_a_script_commits_all_its_tables_or_none(lake):
    lake.place.run("CREATE TABLE t AS SELECT 1 AS n", "CREATE TABLE u AS SELECT 1 AS n")
    changes = "UPDATE u SET n = 2", "INSERT INTO t SELECT n FROM u"
    with pytest.raises(dq.DqError, match="no_such_column"):
        lake.place.run("BEGIN", *changes, "SELECT no_such_column FROM t", "COMMIT")
    lake.place.run("BEGIN", *changes, "ROLLBACK")
    assert (lake.rows("n"), lake.rows("n", name="u")) == ([(1,)], [(1,)])
    lake.place.run("BEGIN", *changes, "COMMIT")
    assert (lake.rows("n"), lake.rows("n", name="u")) == ([(1,), (2,)], [(2,)])
