"""Public contracts and dbt files, read where they lie. No server that they name is connected to."""

import json
from contextlib import closing
from pathlib import Path

import duckdb
import pytest
from jsonschema import Draft201909Validator, Draft202012Validator

from dq.backends.resolve import resolve_backend
from dq.checks.request import CheckRequest
from dq.checks.runner import run_contract
from dq.contracts.contract import Contract
from dq.contracts.diff.changes import compare
from dq.contracts.edit.editing import from_draft
from dq.contracts.export.json_schema import LEFT_OUT, as_json_schema
from dq.contracts.export.markup import as_html, as_markdown
from dq.contracts.importers.dbt.importer import import_dbt
from dq.contracts.parse import yaml_text
from dq.contracts.parse.odcs_schema import violations
from dq.core.names import TableName
from dq.sql import build
from tests.support.lossless import meaning, scalars, through_the_editor

CORPUS = Path(__file__).resolve().parents[3] / "shared/corpus"
CONTRACTS = sorted(CORPUS.glob("odcs*/**/*.yaml"))
DBT_FILES = sorted(CORPUS.glob("dbt/*.yml"))
TYPES = {
    "integer": "BIGINT",
    "number": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "time": "TIME",
    "array": "TEXT[]",
    "object": "JSON",
}

each_contract = pytest.mark.parametrize("path", CONTRACTS, ids=lambda path: f"{path.parent.name}/{path.name}")


def under(key, value):
    """Every entry of every list called `key`, however deep."""
    if isinstance(value, dict):
        yield from value[key] if isinstance(value.get(key), list) else ()
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from under(key, inner)


def subjects(draft):
    """The column and the rule of each of its checks and flags."""
    flags = [
        (c.name, rule) for c in draft.columns for rule, on in (("notNull", c.required), ("unique", c.unique)) if on
    ]
    return {*flags, *((check.column, check.rule) for check in draft.checks)}


def test_the_corpus_is_there():
    assert len(CONTRACTS) >= 60
    assert len(DBT_FILES) >= 12


@each_contract
def test_a_contract_survives_load_and_save(path):
    contract = Contract.load(path)
    saved = through_the_editor(contract)
    assert meaning(saved) == meaning(contract)
    assert not scalars(contract.document) - scalars(saved.document)
    assert compare(contract, saved) == []
    assert violations(contract.document) == violations(saved.document) == []
    own = CORPUS / f"odcs/schema/odcs-json-schema-{saved.document['apiVersion']}.json"
    validator = Draft201909Validator(json.loads(own.read_text(encoding="utf-8")))
    before, after = (yaml_text.resolved(version.document, lossless=False) for version in (contract, saved))
    assert validator.is_valid(after) or not validator.is_valid(before)


@each_contract
def test_each_rule_is_run_or_listed_with_a_reason(path, tmp_path):
    contract = Contract.load(path)
    entries = [
        entry for key in ("quality", "slaProperties", "relationships") for entry in under(key, contract.document)
    ]
    checked = {id(check.entry) for check in contract.checks}
    assert len([entry for entry in entries if id(entry) not in checked]) <= len(contract.skipped)
    assert all(item.reason for item in contract.skipped)

    with closing(duckdb.connect(tmp_path / "empty.duckdb")) as connection:
        for dataset in contract.datasets:
            name = TableName.parse(dataset.table)
            typed = {column.column.lower(): TYPES.get(column.logical_type, "TEXT") for column in dataset.properties}
            columns = ", ".join(f"{build.identifier(name).sql()} {kind}" for name, kind in typed.items()) or "a TEXT"
            connection.execute(f"CREATE SCHEMA IF NOT EXISTS {build.identifier(name.schema or 'main').sql()}")
            table = build.table(TableName(name.name, name.schema)).sql()
            connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
    # As untrusted, other people's SQL can reach nothing but these tables.
    job = CheckRequest(contract, untrusted=True)
    report = run_contract(resolve_backend(f"duckdb:///{tmp_path / 'empty.duckdb'}"), job).report
    told = {result.check_name for result in report.results if result.observed_value}
    assert {check.name for check in contract.checks} <= told | {item.name for item in report.skipped}


@each_contract
def test_a_contract_exports_in_each_format(path):
    contract = Contract.load(path)
    schema = as_json_schema(contract)
    Draft202012Validator.check_schema(schema)
    assert set(schema[LEFT_OUT]) <= {check.name for check in contract.checks}
    html = as_html(contract)
    assert html.count("<tr>") > len(contract.checks) + sum(len(dataset.properties) for dataset in contract.datasets)
    assert html.count("<tr>") + html.count("<table>") == as_markdown(contract).count("\n|")


@pytest.mark.parametrize("path", DBT_FILES, ids=lambda path: path.name)
def test_every_model_of_a_dbt_file_imports_and_no_test_vanishes(path):
    text = path.read_text(encoding="utf-8")
    document = yaml_text.load(text)
    nodes = [node for key in ("models", "seeds", "snapshots", "tables") for node in under(key, document)]
    for node, name in zip(nodes, import_dbt(text).datasets, strict=True):
        draft = import_dbt(text, name)
        assert violations(from_draft(draft).document) == []
        columns = node.get("columns") or []
        assert {column.name for column in draft.columns} == {column["name"] for column in columns}
        for column, holder in [(None, node), *((column["name"], column) for column in columns)]:
            for key in ("tests", "data_tests", "constraints"):
                for test in holder.get(key) or ():
                    one = {"columns": [{"name": column, key: [test]}]} if column else {key: [test]}
                    alone = import_dbt(yaml_text.dump({"models": [{"name": "t", **one}]}))
                    assert bool(subjects(alone)) != bool(alone.skipped_tests)
                    assert subjects(alone) <= subjects(draft)
                    assert all(skipped in draft.skipped_tests for skipped in alone.skipped_tests)
