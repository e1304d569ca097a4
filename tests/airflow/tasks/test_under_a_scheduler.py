from pathlib import Path

from tests.support.airflow import LiveAirflow
from tests.support.tables import table_names
from tests.support.warehouse import Warehouse


def test_every_task_runs_in_processes_of_its_own(tmp_path):
    dags, frames = [Path(__file__).with_name("every_task.py")], tmp_path / "frames"
    with LiveAirflow(tmp_path / "live", dags=dags, env={"DQ_XCOM_STORAGE_URL": str(frames)}) as airflow:
        run = airflow.run("every_task")
    assert set(run.states.values()) == {"success"}, run.states
    assert table_names(Warehouse("duckdb", f"duckdb:///{airflow.home}/dq/warehouse.duckdb")) == []
    assert list(frames.iterdir()) == []
