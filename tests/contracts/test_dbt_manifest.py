"""Naming and bad input, on manifests cut down to what is read. tests/dbt imports one that dbt wrote."""

import json

import pytest

from dq.contracts.importers.dbt.manifest import import_manifest


def model(name, package="shop", version=None, latest=None, database="dw"):
    alias = f"{name}_v{version}" if version else name
    node = {"resource_type": "model", "name": name, "package_name": package, "config": {}, "alias": alias}
    where = {"unique_id": f"model.{package}.{alias}", "database": database, "schema": package}
    return node | where | {"version": version, "latest_version": latest, "columns": {"id": {"name": "id"}}}


def manifest(*nodes):
    return json.dumps(
        {"metadata": {"project_name": "shop"}, "nodes": {n["unique_id"]: n for n in nodes}, "sources": {}}
    )


def test_each_table_gets_a_ref_of_its_own():
    versions = [model("orders", version=version, latest=1) for version in (1, "2", "beta")]

    result = import_manifest(manifest(model("Orders", "other", database="lake"), *versions), "manifest.json")

    assert {contract.ref: contract.dataset for contract in result.contracts} == {
        "orders@v1": "shop.orders_v1",
        "orders@v2": "shop.orders_v2",
        "orders_vbeta@v1": "shop.orders_vbeta",
        "other_Orders@v1": "lake.other.Orders",
    }
    assert [(remark.place, remark.is_skipped) for remark in result.remarks] == [("orders@v2", False)]


def test_a_test_that_has_no_rule_or_no_table_is_listed():
    a, b = model("a"), model("b")
    test = {"resource_type": "test", "package_name": "shop", "config": {}}
    tests = [
        test | {"name": name, "unique_id": name, "depends_on": {"nodes": [node["unique_id"] for node in parents]}}
        for name, parents in (("uncompiled", [a]), ("joined", [a, b]))
    ]

    result = import_manifest(manifest(a, b, *tests), "manifest.json")

    assert [(remark.place, remark.what) for remark in result.remarks] == [
        ("a@v1", '"uncompiled"'), ("the project", '"joined"')
    ]  # fmt: skip
    assert [len(contract.skipped) for contract in result.contracts] == [1, 0]


def test_the_command_adds_only_versions_above_those_that_exist(dq, save_contract, tmp_path):
    (tmp_path / "manifest.json").write_text(manifest(*(model("t", version=n, latest=3) for n in (1, 2, 3)), model("u")))
    mine = save_contract("id: t\nversion: 2", version=2)

    assert "id: u" in dq("import", "dbt", tmp_path / "manifest.json", "--dataset", "u")[1]
    assert dq("import", "dbt", tmp_path / "manifest.json")[0] == 0

    assert sorted(path.name for path in mine.parents[1].glob("*/*")) == ["t.v2.yaml", "t.v3.yaml", "u.v1.yaml"]
    assert mine.read_text() == "id: t\nversion: 2"


@pytest.mark.parametrize("text", ['{"nodes": ', '{"nodes": []}', '{"nodes": {"a": 1}, "sources": {}, "metadata": {}}'])
def test_a_file_that_is_no_manifest_says_so(dq, tmp_path, text):
    (tmp_path / "manifest.json").write_text(text)

    code, _, err = dq("import", "dbt", tmp_path / "manifest.json")

    assert (code, "is not a manifest" in err) == (2, True)
