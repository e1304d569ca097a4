"""These tests run in the main environment, and drive Airflow 2.11 in `.venv-astro` as a separate process."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.airflow import migrated_database

ROOT = Path(__file__).parents[2]
ASTRO_PYTHON = ROOT / ".venv-astro/bin/python"
QUIET = {
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "False",
    "DO_NOT_TRACK": "1",
    "SCARF_ANALYTICS": "false",
}


@dataclass
class Installation:
    """An Airflow home with the example contracts, and OpenLineage going to a file."""

    python: Path
    home: Path
    env: dict

    def command(self, *arguments):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "DQ_"))}
        transport = {"type": "file", "log_file_path": str(self.home / "events"), "append": True}
        own = {
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(transport),
            "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "120",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
            "PATH": f"{self.python.parent}:{os.environ['PATH']}",
        }
        return {
            "args": [self.python, "-m", "airflow", *arguments],
            "cwd": self.home,
            "env": inherited | QUIET | own | self.env,
        }

    def airflow(self, *arguments, succeeds=True):
        done = subprocess.run(**self.command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert (done.returncode == 0) == succeeds, done.stdout[-8000:]
        return done.stdout

    def query(self, sql):
        with closing(sqlite3.connect(self.home / "airflow.db")) as database:
            return database.execute(sql).fetchall()

    def copy(self, home, dag_text, **env):
        """Another installation, with this one's migrated database and one DAG file."""
        for folder in ("dags", "data"):
            (home / folder).mkdir(parents=True)
        (home / "dags/dag.py").write_text(dag_text)
        (home / "airflow.cfg").write_text(f"[airflow_dq]\ncontracts_dir = {ROOT / 'contracts'}\n")
        shutil.copy(self.home / "airflow.db", home)
        return Installation(self.python, home, self.env | env)


@pytest.fixture(scope="session")
def astro(tmp_path_factory):
    assert ASTRO_PYTHON.exists(), "Run: make test-astro"
    allowed = {"AIRFLOW__CORE__ALLOWED_DESERIALIZATION_CLASSES": "airflow.* astro.*"}
    installation = Installation(ASTRO_PYTHON, tmp_path_factory.mktemp("astro"), allowed)
    installation.airflow("db", "migrate")
    return installation


@pytest.fixture(scope="session")
def airflow_3(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow-3")
    shutil.copy(migrated_database(), home / "airflow.db")
    return Installation(Path(sys.executable), home, {"OPENLINEAGE_DISABLED": "true"})
