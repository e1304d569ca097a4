"""A pytest plugin that marks each test with what it needs, so that `-m` can choose a suite.

A test gets its marks from its folder, its fixtures and the helpers that its file imports. One with none is `fast`.
"""

from pathlib import Path

import pytest
from hypothesis import is_hypothesis_test

from tests.support import fast_tier

TESTS = Path(__file__).parents[1]
# Each needs programs or data that `make test` does not install, so it is collected only when it is asked for.
SEPARATE_SUITES = {"astro", "browser", "corpus", "dbt", "warehouses"}
MARKED_FOLDERS = SEPARATE_SUITES | {"airflow", "release"}
NOT_FAST = MARKED_FOLDERS | {"postgres", "slow"}


def pytest_ignore_collect(collection_path, config):
    if collection_path.parent != TESTS:
        return None
    chosen = config.option.markexpr
    if chosen == "fast":
        # Importing these only to deselect them would take seconds.
        return collection_path.name in MARKED_FOLDERS or None
    return (collection_path.name in SEPARATE_SUITES and collection_path.name not in chosen) or None


def pytest_itemcollected(item):
    if (folder := item.path.relative_to(TESTS).parts[0]) in MARKED_FOLDERS:
        item.add_marker(folder)
    if "postgres_server" in item.fixturenames:
        item.add_marker("postgres")
    if vars(item.module).keys() & {"run_dag", "LiveAirflow"}:
        item.add_marker("airflow")
    if is_hypothesis_test(item.function):
        item.add_marker("slow")
    if not _marks(item) & NOT_FAST:
        item.add_marker("fast")


def pytest_collection_modifyitems(config, items):
    """Files with long tests go first, so that no worker is left alone with one at the end."""
    if hasattr(config, "workerinput"):
        with_airflow = {item.path for item in items if "airflow" in _marks(item)}
        long = {item.path for item in items if _marks(item) & {"release", "slow"}}
        items.sort(key=lambda item: (item.path not in with_airflow, item.path not in long))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    fast_tier.is_running = "fast" in _marks(item)


def _marks(item):
    return {mark.name for mark in item.iter_markers()}
