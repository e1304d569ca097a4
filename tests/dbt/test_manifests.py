"""What dq makes of a real manifest: the tasks, who builds each model, and what becomes of each test."""

from dataclasses import replace

import pyarrow as pa
import pytest

import dq
from dq.airflow.dbt.data_tests import contract_of, sort_tests
from dq.airflow.dbt.model_config import reasons_for_dbt
from dq.airflow.dbt.parse_cache import parsed
from dq.airflow.dbt.profile import Profile
from dq.airflow.dbt.project import Project
from dq.airflow.dbt.steps import steps_of
from dq.contracts.contract import Contract
from tests.support.dbt import DBT, copy_project
from tests.support.warehouse import Warehouse

EVENTS = "model.configs.events"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("configs")
    return Project(copy_project("configs", folder, ours=Warehouse("duckdb", f"duckdb:///{folder}/w.duckdb")), str(DBT))


@pytest.fixture(scope="module")
def manifest(project):
    return parsed(project, project.folder.with_name("cache")).manifest


def described(steps, manifest):
    names = {step.node: step.name for step in steps}
    return {
        step.name: ({names[id] for id in step.upstream}, {manifest.nodes[id]["name"] for id in step.tests})
        for step in steps
    }


def test_each_test_runs_once_and_after_all_that_it_reads(manifest):
    steps = steps_of(manifest)
    found = described(steps, manifest)

    assert found.pop("events")[0] == {"raw_events", "parent"}
    assert found == {
        "parent": (set(), set()),
        "child": ({"parent"}, {"parent_has_child"}),
        "raw_events": (set(), {"source_unique_raw_events_id"}),
        "by_command": (set(), set()),
        "about_nothing": (set(), {"about_nothing"}),
    }
    every_test = sorted(id for id in manifest.nodes if id.startswith(("test.", "unit_test.")))
    assert sorted(id for step in steps for id in step.tests) == every_test


def test_a_selection_keeps_the_order_through_what_it_leaves_out(manifest):
    steps = steps_of(manifest, {"model.configs.child", "model.configs.parent"})

    assert described(steps, manifest) == {"parent": (set(), set()), "child": ({"parent"}, set())}


def test_a_test_is_a_rule_only_if_that_means_the_same(manifest, tmp_path):
    node = manifest.nodes[EVENTS]
    tests = [test for test in manifest.nodes.values() if test.get("attached_node") == EVENTS]

    found = sort_tests(node, tests, manifest, is_staged=True)

    assert [(check.rule, check.severity, check.params) for check in found.checks] == [
        ("unique", "blocking", {}),
        ("unique", "warning", {"where": "id > 0"}),
        ("referentialIntegrity", "blocking", {"refDataset": "dw.parent", "refColumn": "id"}),
    ]
    assert {test["name"] for test in found.as_sql} == {"tolerant", "overridden", "from_var", "pasted", "to_ephemeral"}
    by_name = {test["name"]: test for test in tests}
    found.add_compiled(by_name["tolerant"], "select id from dw.events", "duckdb")
    found.add_compiled(by_name["pasted"], "select nextval('numbers')", "duckdb")
    contract = contract_of(node, found, manifest, tmp_path)
    assert contract.checks[-1].params["failIfGreaterThan"] == "5"
    assert {item.name for item in contract.skipped} == {"stored", "summed", "introspective", "pasted"}
    assert Contract.load(contract.path).checksum == contract.checksum

    afterwards = sort_tests(node, tests, manifest, is_staged=False)
    assert len(afterwards.checks) + len(afterwards.for_dbt) == len(tests)


def test_an_incremental_models_older_rows_are_tested_too(manifest, tmp_path, duck):
    node = manifest.nodes[EVENTS] | {"config": manifest.nodes[EVENTS]["config"] | {"materialized": "incremental"}}
    [test] = [test for test in manifest.nodes.values() if test["name"] == "to_parent"]
    found = sort_tests(node, [test], manifest, is_staged=True)
    assert found.as_sql == [test]
    found.add_compiled(test, "select id from dw.events where id not in (select id from dw.parent)", "duckdb")
    contract = contract_of(node, found, manifest, tmp_path)
    duck.run("CREATE SCHEMA dw; CREATE TABLE dw.parent AS SELECT 2 AS id; CREATE TABLE dw.events AS SELECT 1 AS id")

    def add(ids):
        events = dq.Table("events", duck.url, dq.Metadata("dw"))
        hold = {"on_fail": "quarantine", "max_held": 1, "record": False}
        return dq.publish(pa.table({"id": ids}), events, contract, if_exists="append", **hold).report

    with pytest.raises(dq.ContractViolation, match="to_parent"):
        add([2])
    duck.run("INSERT INTO dw.parent VALUES (1)")
    assert (add([2, 3]).rows_held, duck.run("SELECT id FROM dw.events ORDER BY id")) == (1, [(1,), (2,)])


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"tags": ["a"], "meta": {"owner": "me"}}, None),
        ({"materialized": "view"}, "its materialization is view"),
        ({"materialized": "external"}, "its materialization is external"),
        ({"pre-hook": [{"sql": "select 1"}]}, "its config has pre-hook"),
        ({"grants": {"select": []}}, "its config has grants"),
        ({"indexes": [{"columns": ["id"]}]}, "its config has indexes"),
        ({"persist_docs": {"relation": True}}, "its config has persist_docs"),
        ({"contract": {"enforced": True}}, "its config has contract"),
        ({"from_a_later_dbt": False}, "its config has from_a_later_dbt"),
        ({"materialized": "incremental", "incremental_strategy": "microbatch"}, "its incremental_strategy is microb"),
        ({"materialized": "incremental", "unique_key": "a || b"}, "its unique_key is not"),
        ({"materialized": "incremental", "incremental_predicates": ["a"]}, "its config has incremental_predicates"),
        ({"materialized": "incremental"}, "the project has its own macro duckdb__get_delete_insert_merge_sql"),
    ],
)
def test_a_config_that_dq_would_not_keep_leaves_the_model_to_dbt(project, manifest, config, reason):
    node = manifest.nodes[EVENTS]

    found = list(reasons_for_dbt(node | {"config": node["config"] | config}, manifest, Profile.of(project)))

    assert found[0].startswith(reason) if reason else not found


def test_so_do_the_profile_the_projects_hooks_and_sql_that_asks_for_the_command(project, manifest):
    profile, events = Profile.of(project), manifest.nodes[EVENTS]
    with_hook = replace(manifest, nodes={**manifest.nodes, "operation.configs.hook": {"resource_type": "operation"}})
    with_settings = replace(profile, output={**profile.output, "settings": {"TimeZone": "Asia/Tokyo"}})

    assert list(reasons_for_dbt(events, with_hook, profile)) == ["the project has on-run-start or on-run-end hooks"]
    assert list(reasons_for_dbt(events, manifest, with_settings)) == ["the profile has settings"]
    assert list(reasons_for_dbt(manifest.nodes["model.configs.by_command"], manifest, profile)) == [
        "its SQL depends on the command that dbt is given"
    ]
