"""When a DAG's parse calls dbt, and what it says of a bad project. Here a script stands in for dbt."""

import json
import os
import sys

import pytest
from airflow.sdk import DAG

import dq
from dq.airflow.dbt.command import DbtError
from dq.airflow.dbt.profile import Profile
from dq.airflow.dbt.project import Project
from dq.backends.resolve import resolve_backend
from dq.core.errors import UsageError

SCRIPT = """#!{python} -S
import os, shutil, sys
open("../calls", "a").write(" ".join(sys.argv[1:]) + "\\n")
if os.environ.get("FAIL"):
    sys.exit("Cannot log in with " + os.environ["PW"] + " or in-the-file")
shutil.copy("../manifest.json", sys.argv[sys.argv.index("--target-path") + 1])
if "b" in sys.argv:
    print('{{"unique_id": "model.shop.b"}}')
"""
PROFILES = """
shop:
  target: dev
  outputs:
    dev: {type: postgres, host: localhost, port: 5432, dbname: dwh, password: "{{ env_var('PW') }}", token: in-the-file}
    file: {type: duckdb, path: shop.duckdb}
"""


def node(name, *parents):
    about = {"unique_id": f"model.shop.{name}", "resource_type": "model", "name": name, "alias": name, "schema": "dw"}
    return about | {"config": {"materialized": "table"}, "depends_on": {"nodes": [f"model.shop.{p}" for p in parents]}}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PW", "from-the-environment")
    monkeypatch.setattr("dq.core.secrets._known", set())
    nodes = {each["unique_id"]: each for each in (node("b", "a"), node("a"))}
    manifest = {"metadata": {"project_name": "shop"}, "nodes": nodes, "macros": {}}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    (tmp_path / "calls").touch()
    (tmp_path / "dbt").write_text(SCRIPT.format(python=sys.executable))
    (tmp_path / "dbt").chmod(0o755)
    folder = tmp_path / "shop"
    (folder / "models").mkdir(parents=True)
    (folder / "dbt_project.yml").write_text("name: shop\nprofile: shop")
    (folder / "profiles.yml").write_text(PROFILES)
    (folder / "models/a.sql").write_text("select {{ env_var('REGION', 1) }}")
    return folder


def parse(project, **options):
    with DAG("d") as dag:
        dq.dbt_models(project, **{"dbt_executable": project.with_name("dbt")} | options)
    return dag


def calls(project):
    return project.with_name("calls").read_text().splitlines()


def test_dbt_is_called_again_only_when_a_file_or_a_variable_that_it_reads_has_changed(project, monkeypatch):
    parse(project)
    monkeypatch.setenv("UNRELATED", "1")
    dag = parse(project, retries=3, on_fail="warn", contracts={"a": "orders@v1"})

    assert [(task.task_id, task.upstream_task_ids, task.retries) for task in dag.tasks] == [
        ("shop.a", set(), 3),
        ("shop.b", {"shop.a"}, 3),
    ]
    assert [outlet.uri for outlet in dag.tasks[0].outlets] == ["x-dq://table/dwh/dw/a", "x-dq://contract/orders"]
    [call] = calls(project)
    assert "--no-send-anonymous-usage-stats" in call

    (project / "models/b.sql").write_text("select 2")
    parse(project)
    monkeypatch.setenv("REGION", "2")
    parse(project)
    (project / "models/b.sql").unlink()
    parse(project)
    assert len(calls(project)) == 4


def test_the_projects_own_manifest_spares_dbt_while_it_is_current(project):
    (project / "target").mkdir()
    own = project / "target/manifest.json"
    own.write_bytes(project.with_name("manifest.json").read_bytes())

    assert parse(project, dbt_executable="not-installed").task_ids == ["shop.a", "shop.b"]

    os.utime(own, (0, 0))
    with pytest.raises(UsageError, match=r"no program 'not-installed'.*dbt_executable"):
        parse(project, dbt_executable="not-installed")


def test_a_password_that_is_the_projects_name_does_not_spoil_the_selection(project, monkeypatch):
    monkeypatch.setenv("PW", "shop")

    assert parse(project, select="b").task_ids == parse(project, select="b").task_ids == ["shop.b"]
    assert len(calls(project)) == 1


def test_secrets_stay_out_of_errors(project, monkeypatch):
    monkeypatch.setenv("FAIL", "1")
    with pytest.raises(DbtError, match=r"Cannot log in with \*\*\* or \*\*\*$"):
        parse(project)

    (project / "profiles.yml").write_text("shop:\n  password: unseen: before")
    with pytest.raises(UsageError, match=r"profiles.yml is not valid YAML at line 2\. Fix it\.$"):
        parse(project)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": "typo"}, "selects nothing"),
        ({"contracts": {"bb": "b@v1"}}, "Did you mean 'b'"),
        ({"target": "prod"}, "has no target 'prod'"),
        ({"profiles_dir": "nowhere"}, "as profiles_dir"),
        ({"on_fail": "stop"}, "on_fail cannot be"),
    ],
)
def test_bad_arguments_are_refused_at_the_parse(project, options, message):
    with pytest.raises(UsageError, match=message):
        parse(project, **options)


def test_the_connection_must_be_to_the_profiles_database(project):
    def compare(target, url):
        Profile.of(Project(project, target=target)).require_same_database(resolve_backend(url))

    compare("dev", "postgresql://other_role@127.0.0.1/dwh")
    compare("file", f"duckdb:///{project}/shop.duckdb")
    for target, url in [
        ("dev", "postgresql://localhost/other"),
        ("dev", "postgresql://localhost:5433/dwh"),
        ("dev", "postgresql://127.0.0.2/dwh"),
        ("dev", f"duckdb:///{project}/shop.duckdb"),
        ("file", f"duckdb:///{project.parent}/shop.duckdb"),
    ]:
        with pytest.raises(UsageError, match="Point both at one database"):
            compare(target, url)
