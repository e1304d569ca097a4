import tempfile

import pandas as pd
import pytest
from airflow.sdk import task

import dq
from dq.core.errors import FileError, UsageError
from dq.core.run import RunContext
from dq.service.xcom_frames import XComFrame, for_xcom, remove_stored
from tests.support.object_storage import fake_bucket
from tests.support.tables import table_names

RUN = RunContext("dag", "run", "task")
LARGE = pd.DataFrame({"n": range(20_000)})


@pytest.fixture
def temp_folder(tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    return tmp_path / "temp"


@dq.transform
def broken(table):
    return "SELECT absent FROM {{ table }}"


def test_after_a_failure_the_tables_go_and_the_run_stays_failed(run, dwh, csv):
    def build():
        dq.cleanup()
        file = dq.File(csv("a,b\n1,2\n"))
        broken(dq.load_file(file, dq.Table(conn_id="dwh"), if_exists="append"))
        dq.load_file(file, dq.Table("scratch", "dwh", temp=True))
        dq.load_file(file, dq.Table("kept", "dwh"))

    done = run(build)
    assert (done.state, done.states["cleanup"]) == ("failed", "success")
    assert table_names(dwh) == [f"{dwh.schema}.kept"]
    assert not dwh.run("SELECT 1 FROM information_schema.tables WHERE table_name LIKE '_dq_%'")


@pytest.mark.parametrize(("named", "skip_on_failure", "left"), [(True, False, 1), (False, True, 2)])
def test_it_can_be_told_what_to_leave(run, dwh, csv, named, skip_on_failure, left):
    def build():
        first, second = (dq.load_file(dq.File(csv("a,b\n1,2\n")), dq.Table(conn_id="dwh")) for _ in range(2))
        broken(second)
        dq.cleanup([first] if named else None, skip_on_failure=skip_on_failure)

    assert run(build).state == "failed"
    assert len(table_names(dwh)) == left


def test_a_large_frame_reaches_any_task_and_is_removed(run, temp_folder):
    @dq.dataframe
    def large():
        return LARGE

    @task
    def total(frame):
        return int(frame["n"].sum()), len(list(temp_folder.rglob("*.parquet")))

    @task
    def notify():
        pass

    def build():
        last = notify()
        dq.cleanup() >> last
        total(large())

    assert tuple(run(build).succeeded().returned["total"]) == (LARGE["n"].sum(), 1)
    assert not list(temp_folder.rglob("*.parquet"))


def crossed(frame):
    stored = for_xcom(frame, RUN).serialize()
    pd.testing.assert_frame_equal(XComFrame.deserialize(stored, 1), frame)
    return stored


def test_size_decides_where_a_frame_goes(temp_folder, monkeypatch):
    small = pd.DataFrame(
        {"n": pd.array([1, None]), "at": pd.to_datetime(["2024-01-01"] * 2, utc=True)}, index=["a", "b"]
    )
    assert ("parquet" in crossed(small), "path" in crossed(LARGE)) == (True, True)
    monkeypatch.setenv("AIRFLOW__ASTRO_SDK__MAX_DATAFRAME_MEM_FOR_XCOM_DB", "0")
    assert "path" in crossed(small)
    monkeypatch.setenv("AIRFLOW__ASTRO_SDK__DATAFRAME_ALLOW_UNSAFE_STORAGE", "true")
    assert "parquet" in crossed(LARGE)


def test_frames_can_be_kept_in_object_storage(monkeypatch):
    with fake_bucket(monkeypatch) as bucket:
        monkeypatch.setenv("AIRFLOW__ASTRO_SDK__XCOM_STORAGE_URL", bucket.url("xcom/"))
        monkeypatch.setenv("AIRFLOW__ASTRO_SDK__XCOM_STORAGE_CONN_ID", "lake")
        stored = crossed(LARGE)
        remove_stored(RunContext("dag", "another run"))
        assert list(map(bucket.url, bucket.keys())) == [stored["path"]]
        remove_stored(RUN)
        assert not bucket.keys()
        with pytest.raises(FileError, match="clear the task that made it"):
            XComFrame.deserialize(stored, 1)


def test_a_frame_that_parquet_cannot_store_is_never_pickled():
    with pytest.raises(UsageError, match="column 'mixed' has a value of type object"):
        for_xcom(pd.DataFrame({"mixed": [1, "a", object()]}), RUN)
