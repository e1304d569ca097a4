import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INDEX = "dq/web/static/index.html"


@pytest.fixture
def checkout(tmp_path):
    """The sources, with nothing built."""
    built = shutil.ignore_patterns("node_modules", "static", "__pycache__")
    for folder in ("dq", "ui", "contracts", "example_dags"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=built)
    for file in ("pyproject.toml", "hatch_build.py", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, tmp_path)
    return tmp_path


def build(checkout, hook, **env):
    """The names in the wheel, and what the build said."""
    command = [sys.executable, "-c", f"import hatchling.build; hatchling.build.{hook}('dist')"]
    done = subprocess.run(command, cwd=checkout, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    with zipfile.ZipFile(next(checkout.glob("dist/*.whl"))) as wheel:
        return wheel.namelist(), done.stderr


def test_the_wheel_contains_the_dashboard(checkout):
    # Building the dashboard for the other tests has filled npm's cache.
    names, _ = build(checkout, "build_wheel", NODE_ENV="production", npm_config_prefer_offline="true")
    assert INDEX in names
    assert any(name.startswith("dq/web/static/assets/index-") for name in names)


def test_without_node_the_build_says_what_the_wheel_lacks(checkout):
    names, said = build(checkout, "build_wheel", PATH="")
    assert "dq/__init__.py" in names
    assert INDEX not in names
    assert "this wheel has no dashboard" in said


def test_an_editable_install_does_not_run_node(checkout):
    build(checkout, "build_editable")
    assert not (checkout / "ui/node_modules").exists()


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (ROOT / "ui/package-lock.json").read_text(encoding="utf-8")
