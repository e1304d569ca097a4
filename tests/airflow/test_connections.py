import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from airflow.sdk import DAG, Connection, task
from airflow.secrets import BaseSecretsBackend
from hypothesis import given
from hypothesis import strategies as st

from dq.backends.connections import ConnectionInfo, connection_ids, find_connection
from dq.backends.resolve import resolve_backend
from dq.core.errors import BackendError, SettingsError, UnknownBackend
from dq.core.secrets import redact
from tests.support.airflow import ROOT, migrated_database, run_dag

WAREHOUSE = {"conn_id": "dwh", "conn_type": "postgres", "host": "db", "login": "etl", "password": "stored-s3cret"}


def in_script(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", f"import sys; from dq.backends.connections import *\n{code}"],
        env=os.environ | {"AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR"} | environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip().splitlines()[-1]


def test_a_script_with_no_airflow_set_up_reads_variables_and_imports_no_airflow():
    code = "print(find_connection('dwh').host, find_connection('other'), connection_ids(), 'airflow' in sys.modules)"
    assert in_script(code, AIRFLOW_CONN_DWH="postgresql://u:p@db/x") == "db None {'dwh': 'postgres'} False"


def test_a_script_reads_airflows_database(home):
    home.mkdir()
    (home / "airflow.db").write_bytes(migrated_database().read_bytes())
    code = f"""
from airflow.models import Connection
from airflow.utils.session import create_session
with create_session() as session:
    session.add(Connection(**{WAREHOUSE!r}))
print(find_connection('dwh').password, find_connection('other'), connection_ids())"""
    assert in_script(code) == "stored-s3cret None {'dwh': 'postgres'}"


text = st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), min_size=1, max_size=8)


@given(
    host=st.sampled_from([None, "db.example", "/Data/My File.duckdb", "https://workspace.example"]),
    port=st.none() | st.integers(1, 65535),
    login=st.none() | text,
    password=st.none() | text.map("Pw-{}-Pw".format),
    schema=st.none() | text,
    extra=st.dictionaries(st.sampled_from(["a", "b c"]), text | st.integers()),
)
def test_a_variable_means_what_it_means_to_airflow(**parts):
    written = Connection(conn_id="x", conn_type="my_type", **parts | {"extra": json.dumps(parts["extra"])})
    uri = written.get_uri()
    for form, theirs in ((uri, Connection.from_uri(uri, conn_id="x")), (written.as_json(), written)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AIRFLOW_CONN_X", form)
            ours = find_connection("x")
        texts = {name: getattr(theirs, name) or None for name in ("host", "port", "login", "password", "schema")}
        assert ours == ConnectionInfo("x", "my_type", extra=json.loads(theirs.extra or "{}"), **texts)


@pytest.mark.parametrize(
    "form", ["pa55word", "postgres://u:pa55word@db:port/x", '{"password": "pa55word"', '{"port": [1]}']
)
def test_a_broken_variable_is_named_but_not_shown(monkeypatch, form):
    monkeypatch.setenv("AIRFLOW_CONN_X", form)
    with pytest.raises(SettingsError, match="AIRFLOW_CONN_X is not a Connection") as raised:
        find_connection("x")
    assert "pa55word" not in str(raised.value)


def test_secrets_are_hidden_by_dq_and_by_airflow(monkeypatch):
    from airflow.sdk._shared.secrets_masker import redact as airflows_redact

    extra = {"role": "analyst", "keyfile_dict": {"private_key": "key-material"}}
    monkeypatch.setenv("AIRFLOW_CONN_X", json.dumps({"conn_type": "a", "password": "open-sesame", "extra": extra}))
    shown = repr(find_connection("x")) + " open-sesame key-material analyst"
    assert redact(shown) == airflows_redact(shown) == shown.replace("open-sesame key-material", "*** ***")


def test_the_advice_on_a_bad_variable_survives_masking(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_X", "login:hunter2")
    with pytest.raises(SettingsError, match="postgres://login@host") as refusal:
        find_connection("x")
    assert redact(str(refusal.value)) == str(refusal.value)


def test_a_task_and_its_threads_read_the_database():
    @task
    def look():
        with ThreadPoolExecutor(4) as pool:
            return [found and found.login for found in pool.map(find_connection, ["dwh", "other"] * 4)]

    with DAG("connections") as dag:
        look()
    assert run_dag(dag, connections=[WAREHOUSE]).succeeded().returned["look"] == ["etl", None] * 4
    assert connection_ids() == {"dwh": "postgres"}


class DownBackend(BaseSecretsBackend):
    def get_conn_value(self, conn_id, team_name=None):
        raise TimeoutError("the vault does not answer")


def test_a_failing_place_is_an_error_unless_another_has_the_connection(monkeypatch):
    monkeypatch.setenv("AIRFLOW__SECRETS__BACKEND", f"{__name__}.DownBackend")
    monkeypatch.setenv("AIRFLOW_CONN_THERE", "postgres://db")
    assert find_connection("there").host == "db"
    with pytest.raises(BackendError, match=r"'missing' could not be looked up.*the vault does not answer"):
        find_connection("missing")


def test_a_failing_api_server_is_an_error_on_a_worker(monkeypatch):
    def refuse(*arguments):
        raise ConnectionError("the API server is down")

    monkeypatch.setattr("airflow.sdk.api.client.ConnectionOperations.get", refuse)
    with DAG("down") as dag:
        task(task_id="look")(lambda: find_connection("dwh"))()
    assert "could not be looked up" in str(run_dag(dag).errors["look"])


@pytest.mark.parametrize("start", ["host=db", "postgres host=db"])
def test_a_connection_string_given_as_a_backend_is_refused_without_its_password(start):
    with pytest.raises(UnknownBackend, match=r"password=\*\*\*"):
        resolve_backend(f"{start} password=hunter2")
