"""The dbt that .ci/steps/dbt.sh installs, and copies of the test projects that point at a test's databases."""

import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import yaml

ROOT = Path(__file__).parents[2]
DBT = ROOT / ".tools/dbt/bin/dbt"


def copy_project(name, folder, **warehouses):
    """Each warehouse becomes a target, and the first is the default."""
    project = shutil.copytree(ROOT / "tests/dbt/projects" / name, folder / name)
    write_profile(project, **warehouses)
    return project


def write_profile(project, **warehouses):
    outputs = {target: _output(warehouse) for target, warehouse in warehouses.items()}
    profile = {"warehouse": {"target": next(iter(outputs)), "outputs": outputs}}
    (project / "profiles.yml").write_text(yaml.safe_dump(profile))


def _output(warehouse):
    if warehouse.engine == "duckdb":
        return {"type": "duckdb", "path": warehouse.url.removeprefix("duckdb:///"), "schema": "dw"}
    url = urlsplit(warehouse.url)
    login = {"host": url.hostname, "port": url.port, "user": url.username, "password": url.password}
    return {"type": "postgres", **login, "dbname": url.path[1:], "schema": "dw"}


def dbt_build(project, target):
    """dbt on its own. Its files go beside the project."""
    folder = str(project.with_name("plain-dbt"))
    command = [DBT, "build", "--target", target, "--target-path", folder, "--log-path", folder]
    environment = os.environ | {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
    done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
