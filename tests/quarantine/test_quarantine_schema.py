"""The option `quarantine_schema`."""

from collections import Counter

import pytest

import dq
from dq.backends.resolve import resolve_backend
from dq.core.check_options import CheckOptions
from dq.quarantine import actions
from dq.service.publish import publish
from dq.store.held import HeldFilter
from dq.writes.request import Write
from tests.support.checking import contract_of
from tests.support.pipeline import POSITIVE, RULES, bag, hold, rows_sql, tables, write

ROWS = [(1, 1), (2, -2)]


@pytest.fixture
def place(monkeypatch):
    return lambda schema: monkeypatch.setenv("DQ_QUARANTINE_SCHEMA", schema)


def tables_in(warehouse, schema):
    listed = warehouse.run(f"SELECT table_name FROM information_schema.tables WHERE table_schema = '{schema}'")
    return sorted(name for (name,) in listed)


@pytest.mark.slow
def test_staging_refused_and_quarantine_tables_are_in_it(warehouse, place):
    place("held")
    warehouse.run("CREATE SCHEMA s; CREATE TABLE s.known AS SELECT 1 AS id UNION SELECT 2")
    staged_in = []

    def fill(stage):
        stage.create_as(rows_sql(ROWS))
        staged_in.append(stage.name.schema)

    contract = contract_of(
        POSITIVE,
        "rule: referentialIntegrity, property: id, params: {refDataset: known, refColumn: id}",
        "rule: expression, params: {name: own, expression: 'id NOT IN (SELECT id FROM s.t)'}",
    )
    backend, target = resolve_backend(warehouse.url), Write(dq.Table("t", metadata=dq.Metadata("s")))
    for _ in range(2):
        options = CheckOptions(on_fail="quarantine", max_held="100%", record=False)
        report = publish(backend, target, fill, contract=contract, options=options).report
    with pytest.raises(dq.ContractViolation, match=r"The refused batch is in .*held\.s__t__refused_") as refusal:
        write(warehouse, ROWS, POSITIVE)

    assert (staged_in, report.table.schema, report.quarantine_table.schema) == (["held", "held"], "s", "held")
    assert (tables(warehouse), bag(warehouse)) == (["known", "t"], {(1, 1): 1})
    assert [name[:13] for name in tables_in(warehouse, "held")] == ["s__t__quarant", "s__t__refused"]
    assert warehouse.run(refusal.value.report.problems[0].sql) == [(2, -2)]


@pytest.mark.slow
def test_each_target_has_its_own_and_a_release_finds_it(warehouse, place, save_contract, monkeypatch):
    place("held")
    option = {"postgres": "DQ_DWH_DSN", "duckdb": "DQ_DUCKDB_PATH"}[warehouse.engine]
    monkeypatch.setenv(option, warehouse.url.removeprefix("duckdb:///"))
    save_contract(contract_of(POSITIVE).text)
    targets, held = [("eu", "t"), ("us", "t"), ("a__b", "c"), ("a", "b__c")], []
    for number, (schema, name) in enumerate(targets):
        done = publish(
            resolve_backend(warehouse.engine),
            Write(dq.Table(name, metadata=dq.Metadata(schema))),
            lambda stage, number=number: stage.create_as(rows_sql([(number, -1)])),
            contract="t",
            options=CheckOptions(on_fail="quarantine", max_held="100%"),
        )
        held.append(done.report.quarantine_table.name)
        warehouse.run(f"UPDATE held.{held[-1]} SET amount = 1")
    place("")

    assert (held[:2], len(set(held))) == (["eu__t__quarantine", "us__t__quarantine"], 4)
    assert actions.release(HeldFilter(), by="operator").released == 4
    assert [warehouse.run(f"SELECT id FROM {schema}.{name}") for schema, name in targets] == [[(n,)] for n in range(4)]


@pytest.mark.slow
@pytest.mark.parametrize(("before", "after"), [("", "held"), ("held", ""), ("held", "other")])
def test_rows_held_before_it_changed_are_retried_and_superseded(warehouse, place, before, after):
    first, second = (f"{schema}.s__t__quarantine" if schema else "s.t__quarantine" for schema in (before, after))
    place(before)
    hold(warehouse, ROWS, *RULES, mode="append", run="monday")
    place(after)
    hold(warehouse, ROWS, *RULES, mode="append", run="monday")
    assert (bag(warehouse), warehouse.run(f"SELECT id, dq_state FROM {first}")) == (Counter(ROWS[:1]), [(2, "open")])

    hold(warehouse, [(3, -3)], *RULES, run="tuesday")
    assert warehouse.run(f"SELECT id, dq_state FROM {first}") == [(2, "superseded")]
    assert warehouse.run(f"SELECT id, dq_state FROM {second}") == [(3, "open")]


def test_someone_elses_table_keeps_only_its_good_rows_beside_it(warehouse, place):
    place("held")
    warehouse.run(f"CREATE SCHEMA s; CREATE TABLE s.t AS {rows_sql(ROWS)}")
    dq.check("s.t", contract_of(POSITIVE), backend=warehouse.url, on_fail="quarantine", max_held=1, record=False)
    assert (tables(warehouse), tables_in(warehouse, "held")) == (["t", "t__good_t"], ["s__t__quarantine"])
    assert bag(warehouse, "t__good_t") == {(1, 1): 1}
