"""Every warehouse is a package of one shape."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest

import dq
from dq.backends import registry
from dq.backends.base.backend import Backend
from dq.backends.base.loader import Loader
from dq.backends.base.session import Session
from dq.backends.base.writer import Writer
from dq.backends.lake.backend import LakeBackend
from dq.sql.dialect import Dialect

ROOT = Path(dq.__file__).parent.parent
BACKENDS = ROOT / "dq/backends"
PARTS = {"backend": Backend, "session": Session, "dialect": Dialect, "loader": Loader, "writer": Writer}
KINDS = [warehouse.kind for warehouse in registry.BUILT_IN]
LAKES = [kind for kind in KINDS if issubclass(registry.by_type(kind).load(), LakeBackend)]
READ_ONLY = [kind for kind in KINDS if not registry.by_type(kind).load().capabilities.write_modes]


def test_every_package_is_the_base_or_a_registered_warehouse():
    assert {path.parent.name for path in BACKENDS.glob("*/__init__.py")} == {"base", "lake", *KINDS}


@pytest.mark.parametrize("kind", LAKES)
def test_a_lake_has_a_file_for_each_part_of_its_format(kind):
    assert {path.stem for path in (BACKENDS / kind).glob("*.py")} >= {"backend", "catalog", "snapshot"}
    assert registry.by_type(kind).load().kind == kind


@pytest.mark.parametrize("kind", READ_ONLY)
def test_a_backend_that_is_only_read_has_no_loader_or_writer(kind):
    assert {path.stem for path in (BACKENDS / kind).glob("*.py")} == {"__init__", "backend", "session", "dialect"}


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in (*LAKES, *READ_ONLY)])
def test_a_warehouse_has_one_file_and_one_class_for_each_part(kind):
    backend = registry.by_type(kind).load()
    parts = [*PARTS, "nested"] if backend.capabilities.nested_access else PARTS
    assert {path.stem for path in (BACKENDS / kind).glob("*.py")} == {"__init__", *parts}

    assert backend.kind == kind
    for part, base in PARTS.items():
        module = import_module(f"dq.backends.{kind}.{part}")
        own = getattr(module, backend.__name__.removesuffix("Backend") + part.title())
        assert issubclass(own, base)
        assert own.__module__ == module.__name__


def test_the_built_in_warehouses_are_the_projects_entry_points():
    section = (ROOT / "pyproject.toml").read_text().partition('entry-points."dq.backends"]')[2].partition("[")[0]

    assert dict(re.findall(r'(\w+) = "(.+)"', section)) == {w.kind: w.entry_point.value for w in registry.BUILT_IN}


@pytest.mark.slow
def test_a_built_in_warehouse_is_found_without_listing_entry_points_or_importing_a_loader():
    script = """
import sys
from dq.backends import plugins, registry
plugins.installed = None
for warehouse in registry.BUILT_IN:
    registry.by_type(warehouse.kind).load()
print({"airflow", "pandas", "pyarrow", "dq.backends.base.loader"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def imported_at_run_time(node):
    if isinstance(node, ast.ImportFrom):
        yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    elif isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_at_run_time(child)


def test_no_files_import_each_other():
    files = [path for folder in ("backends", "files", "sql") for path in (ROOT / "dq" / folder).rglob("*.py")]
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in files}
    imports = {name: modules.keys() & imported_at_run_time(ast.parse(p.read_bytes())) for name, p in modules.items()}

    assert len(list(TopologicalSorter(imports).static_order())) == len(files)
