"""Running DAGs in tests: `run_dag` in this process, `LiveAirflow` under a real scheduler and API server."""

import json
import os
import secrets
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import airflow.settings
import requests
from filelock import FileLock

from dq.airflow import compat
from dq.core.errors import FileError
from tests.support.fast_tier import refuse_in_fast_test
from tests.support.postgres import free_port

ROOT = Path(__file__).parents[2]
QUIET = {"AIRFLOW__CORE__LOAD_EXAMPLES": "False", "DO_NOT_TRACK": "1", "SCARF_ANALYTICS": "false"}


def migrated_database():
    """An empty metadata database to copy, migrated once for each release of Airflow."""
    refuse_in_fast_test("airflow")
    path = ROOT / ".tools" / f"airflow-{version('apache-airflow')}.db"
    path.parent.mkdir(exist_ok=True)
    with FileLock(f"{path}.lock"), tempfile.TemporaryDirectory() as home:
        if not path.exists():
            inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
            command = [sys.executable, "-m", "airflow", "db", "migrate"]
            subprocess.run(command, env=inherited | QUIET | {"AIRFLOW_HOME": home}, check=True, capture_output=True)
            _copy_database(Path(home, "airflow.db"), path.with_suffix(".part"))
            path.with_suffix(".part").rename(path)
    return path


def _copy_database(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


@dataclass
class Run:
    """A finished DAG run. Tasks go by their id, and mapped ones by `(id, index)`."""

    state: str = ""
    states: dict = field(default_factory=dict)
    tries: dict = field(default_factory=dict)
    errors: dict = field(default_factory=dict)
    """The exception of each task's last failed try."""
    returned: dict = field(default_factory=dict)
    """Each task's return value, read back from XCom."""
    events: list = field(default_factory=list)
    """The Asset events, as `(task id, URI, extra)`."""

    def succeeded(self):
        """The run itself, after raising the first task's error if there is one."""
        if self.state != "success":
            raise next(iter(self.errors.values()), AssertionError(self.states))
        return self


def load_dags(path):
    """The DAGs of a file by id, parsed as Airflow parses it."""
    bag = compat.DagBag(dag_folder=str(path), safe_mode=False)
    assert not bag.import_errors, "\n".join(bag.import_errors.values())
    return bag.dags


def reset_database():
    """Give the Airflow in this process an empty, migrated database."""
    airflow.settings.Session.remove()
    path = Path(airflow.settings.SQL_ALCHEMY_CONN.partition(":///")[2])
    path.parent.mkdir(parents=True, exist_ok=True)
    _copy_database(migrated_database(), path)


@cache
def _keep_one_execution_api():
    """Airflow 3.1 builds it anew for each task, which takes many times longer than the task."""
    supervisor = import_module("airflow.sdk.execution_time.supervisor")
    if not hasattr(supervisor.in_process_api_server, "cache_clear"):
        supervisor.in_process_api_server = cache(supervisor.in_process_api_server)


def run_dag(dag, *, consumers=(), connections=(), **test_arguments):
    """Run a DAG object with `dag.test()` on a fresh database. A task with retries wants `retry_delay=0`.

    `consumers` are other DAGs for Airflow to know of; `connections` are dicts of Connections for its database.
    """
    from airflow.dag_processing.bundles.manager import DagBundlesManager
    from airflow.models import Connection, DagModel
    from airflow.utils.session import create_session

    reset_database()
    _keep_one_execution_api()
    DagBundlesManager().sync_bundles_to_db()
    bag = compat.DagBag(dag_folder=os.devnull, collect_dags=False)
    for each in (dag, *consumers):
        each.relative_fileloc = each.relative_fileloc or Path(each.fileloc).name
        bag.bag_dag(each)
    import_module(compat.DagBag.__module__).sync_bag_to_db(bag, "dags-folder", None)
    with create_session() as session:
        session.add_all(Connection(**parts) for parts in connections)
        session.query(DagModel).update({"is_paused": False})
    _activate_assets()
    # The plugin does this on a worker.
    compat.allow_in_xcom()

    run = Run()
    dag_module = import_module("airflow.sdk.definitions.dag")
    run_task = dag_module._run_task

    def watched(*, ti, **arguments):
        result = run_task(ti=ti, **arguments)
        if result and result.error:
            run.errors[_key(ti)] = result.error
        return result

    handler = signal.getsignal(signal.SIGTERM)
    try:
        # Airflow leaves the task's coordinates in the environment.
        with mock.patch.object(dag_module, "_run_task", watched), mock.patch.dict(os.environ):
            dag_run = dag.test(**test_arguments)
    finally:
        signal.signal(signal.SIGTERM, handler)
    return _filled(run, dag_run)


def _activate_assets():
    """A scheduler's job."""
    from airflow.models.asset import AssetActive, AssetModel
    from airflow.utils.session import create_session

    with create_session() as session:
        session.add_all([AssetActive.for_asset(asset) for asset in session.query(AssetModel) if not asset.active])


def _key(row):
    return row.task_id if row.map_index < 0 else (row.task_id, row.map_index)


def _filled(run, dag_run):
    from airflow.models.asset import AssetEvent
    from airflow.models.xcom import XComModel
    from airflow.utils.session import create_session

    deserialize = import_module("airflow.sdk.bases.xcom").BaseXCom.deserialize_value
    run.state = str(dag_run.state)
    with create_session() as session:
        for instance in dag_run.get_task_instances(session=session):
            run.states[_key(instance)], run.tries[_key(instance)] = str(instance.state), instance.try_number
        for row in session.query(XComModel).filter_by(key="return_value"):
            try:
                run.returned[_key(row)] = deserialize(row)
            except FileError as removed_by_cleanup:
                run.returned[_key(row)] = removed_by_cleanup
        events = session.query(AssetEvent).order_by(AssetEvent.id)
        run.events = [(event.source_task_id, event.asset.uri, event.extra) for event in events]
    return run


def wait_for(what, probe, seconds=300):
    """The first true value of `probe()`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}."
        time.sleep(0.25)
    return value


class LiveAirflow:
    """A real Airflow on loopback, as a context manager, in the folder `home`.

    `dags` are files to copy into its DAGs folder, and `env` is added to its environment. `users` maps names to
    SimpleAuthManager's roles; each one's password is in `password`. With `scheduler=False` only the API server runs.
    """

    def __init__(self, home, *, dags=(), env=None, users=None, scheduler=True):
        self.home, self.port, self.password = Path(home), free_port(), secrets.token_hex(8)
        self.url = f"http://127.0.0.1:{self.port}"
        self._scheduler, self._processes = scheduler, []
        users = users or {"admin": "admin", "viewer": "viewer"}
        (self.home / "dags").mkdir(parents=True, exist_ok=True)
        for path in dags:
            shutil.copy(path, self.home / "dags")
        shutil.copy(migrated_database(), self.home / "airflow.db")
        (self.home / "passwords.json").write_text(json.dumps(dict.fromkeys(users, self.password)))
        options = {
            "API__BASE_URL": self.url,
            "API__SECRET_KEY": secrets.token_hex(32),
            "API_AUTH__JWT_SECRET": secrets.token_hex(32),
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "CORE__PARALLELISM": "2",
            "CORE__DAGBAG_IMPORT_TIMEOUT": "300",
            "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self.home / "passwords.json"),
            "CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{name}:{role}" for name, role in users.items()),
            "WORKERS__EXECUTION_API_TIMEOUT": "60",
            "WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
        }
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
        self.env |= QUIET | {f"AIRFLOW__{name}": value for name, value in options.items()}
        self.env |= {"AIRFLOW_HOME": str(self.home), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        self.env |= env or {}

    def __enter__(self):
        try:
            self._start("api-server", "--host", "127.0.0.1", "--port", str(self.port), "--workers", "1")
            if self._scheduler:
                self.cli("dags", "reserialize")
                self._start("scheduler", "--skip-serve-logs")
            wait_for("the API server", self._answers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for process in self._processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _start(self, name, *arguments):
        with (self.home / f"{name}.log").open("w") as log:
            command = [sys.executable, "-m", "airflow", name, *arguments]
            self._processes.append(
                subprocess.Popen(command, env=self.env, cwd=self.home, stdout=log, stderr=log, start_new_session=True)
            )

    def _answers(self):
        for process in self._processes:
            assert process.poll() is None, (self.home / f"{process.args[3]}.log").read_text()
        with suppress(requests.ConnectionError, requests.Timeout):
            return requests.get(f"{self.url}/api/v2/version", timeout=10).ok

    def cli(self, *arguments):
        """The output of an `airflow` command."""
        command = [sys.executable, "-m", "airflow", *arguments]
        done = subprocess.run(command, env=self.env, cwd=self.home, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def token(self, user="admin"):
        answer = requests.post(f"{self.url}/auth/token", json={"username": user, "password": self.password}, timeout=60)
        answer.raise_for_status()
        return answer.json()["access_token"]

    def api(self, method, path, body=None):
        """The JSON of a call to Airflow's own REST API, as the admin."""
        if not hasattr(self, "_headers"):
            self._headers = {"Authorization": f"Bearer {self.token()}"}
        answer = requests.request(method, f"{self.url}/api/v2{path}", json=body, headers=self._headers, timeout=60)
        assert answer.ok, answer.text
        return answer.json()

    def trigger(self, dag_id, conf=None):
        """The id of a new run."""
        return self.api("POST", f"/dags/{dag_id}/dagRuns", {"logical_date": None, "conf": conf or {}})["dag_run_id"]

    def finish(self, dag_id, run_id):
        """Wait for a run's end; returns its state and its tasks' states and tries."""
        path = f"/dags/{dag_id}/dagRuns/{run_id}"
        state = wait_for(path, lambda: {self.api("GET", path)["state"]} & {"success", "failed"}).pop()
        run = Run(state)
        for task in self.api("GET", f"{path}/taskInstances")["task_instances"]:
            key = task["task_id"] if task["map_index"] < 0 else (task["task_id"], task["map_index"])
            run.states[key], run.tries[key] = task["state"], task["try_number"]
        return run

    def run(self, dag_id, conf=None):
        return self.finish(dag_id, self.trigger(dag_id, conf))

    def task_log(self, dag_id, task_id):
        """What a task has logged in all its runs."""
        files = sorted((self.home / "logs" / f"dag_id={dag_id}").glob(f"*/task_id={task_id}/**/*.log"))
        return "\n".join(str(json.loads(line).get("event")) for file in files for line in file.read_text().splitlines())
