"""Quarantine for tables, frames and files that someone else wrote."""

from collections import Counter

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dq
from dq.core.check_options import CheckOptions
from dq.core.errors import UsageError
from dq.quarantine import actions
from dq.service.check import check
from dq.store.held import EVERYTHING, held_groups
from tests.support.checking import contract_of
from tests.support.pipeline import POSITIVE, RULES, UNIQUE, bag, run_of, tables, write

ROWS = [(1, 1), (2, -2), (3, 3), (3, 4)]
HELD = "t__quarantine"


def gate(target, *rules, warehouse=None, run="r", contract=None, **options):
    options = {"backend": warehouse and warehouse.url, "on_fail": "quarantine", "max_held": "100%"} | options
    return check(target, contract or contract_of(*rules, dataset="s.t"), CheckOptions(**options), run_of(run))


@pytest.mark.slow
@pytest.mark.parametrize("target", [None, "s.t", dq.Table("t", metadata=dq.Metadata("s"))])
def test_the_source_stays_and_the_next_task_gets_the_good_rows(warehouse, target):
    write(warehouse, ROWS)
    for _ in range(2):
        outcome = gate(target, *RULES, "rule: rowCount, params: {mustBe: 1}", warehouse=warehouse)

        assert bag(warehouse) == Counter(ROWS)
        assert bag(warehouse, outcome.output.name) == Counter(ROWS[:1])
        assert bag(warehouse, HELD) == Counter(ROWS[1:])
        assert (outcome.report.table.name, outcome.report.rows_held, outcome.report.published) == ("t", 3, True)
    assert tables(warehouse) == ["t", "t__good_t", HELD]


@pytest.mark.slow
def test_a_clean_table_is_handed_on_itself_and_an_earlier_trys_rows_go(warehouse):
    write(warehouse, ROWS)
    gate(None, *RULES, warehouse=warehouse)
    write(warehouse, ROWS[:1])
    assert gate(None, *RULES, warehouse=warehouse).output.name == "t"
    assert (bag(warehouse, HELD), held_groups()) == (Counter(), [])


@pytest.mark.parametrize(("rule", "max_held"), [(UNIQUE, 1), (UNIQUE, 2), ("rule: rowCount, params: {mustBe: 4}", 9)])
def test_a_stopped_run_writes_nothing(warehouse, rule, max_held):
    write(warehouse, ROWS)
    with pytest.raises(dq.ContractViolation):
        gate(None, POSITIVE, rule, warehouse=warehouse, max_held=max_held)
    assert tables(warehouse) == ["t"]


@pytest.mark.slow
def test_a_scoped_run_holds_within_its_scope_and_has_a_table_of_its_own(warehouse):
    write(warehouse, ROWS)
    good = gate(None, *RULES, warehouse=warehouse, where="id < 3").output
    assert good.temp
    assert (bag(warehouse, HELD), bag(warehouse, good.name).total()) == (Counter([(2, -2)]), 3)


@pytest.mark.slow
def test_an_incremental_run_never_hands_on_what_an_earlier_one_held(warehouse):
    def run(name):
        outcome = gate(None, POSITIVE, warehouse=warehouse, run=name, incremental="id")
        return outcome.report.rows_held, sorted(id for (id,) in bag(warehouse, outcome.output.name, "id"))

    write(warehouse, [(1, 1), (2, -2)])
    assert run("monday") == (1, [1])
    write(warehouse, [(3, 3)], mode="append")
    assert run("tuesday") == (0, [1, 3])
    write(warehouse, [(4, -4), (5, 5)], mode="append")
    assert run("wednesday") == run("wednesday") == (1, [1, 3, 5])
    assert bag(warehouse, HELD) == Counter([(2, -2), (4, -4)])


def test_a_release_goes_to_the_good_rows_and_not_to_the_source(postgres, save_contract):
    save_contract(contract_of(POSITIVE, dataset="s.t").text)
    write(postgres, ROWS[:2])
    good = gate(None, contract="t", warehouse=postgres).output
    postgres.run(f"UPDATE s.{HELD} SET amount = 2")
    assert actions.release(EVERYTHING, by="ada", backend=postgres.url).released == 1
    assert (bag(postgres), bag(postgres, good.name)) == (Counter(ROWS[:2]), Counter([(1, 1), (2, 2)]))


@pytest.mark.slow
def test_airflow_dqs_quarantine_copies_what_fails_or_warns_and_stops_nothing(warehouse):
    write(warehouse, ROWS)
    rules = POSITIVE, f"{UNIQUE}, severity: warning", "rule: rowCount, params: {mustBe: 0}"
    for _ in range(2):
        outcome = gate(None, *rules, warehouse=warehouse, copy_only=True, max_held=0)
    assert (outcome.output.name, outcome.report.rows_held) == ("t", 3)
    assert (bag(warehouse), bag(warehouse, HELD)) == (Counter(ROWS), Counter(ROWS[1:]))
    assert sorted(group.total for group in held_groups()) == [1, 2]
    with pytest.raises(UsageError, match="only copied"):
        actions.release(EVERYTHING, by="ada", backend=warehouse.url)


def test_airflow_dqs_quarantine_needs_no_right_to_write(postgres):
    write(postgres, ROWS)
    postgres.run(f"ALTER DATABASE {postgres.url.rpartition('/')[2]} SET default_transaction_read_only = on")
    url = postgres.url + "?application_name=fresh"
    report = gate(None, POSITIVE, backend=url, copy_only=True).report
    assert [held.rows for held in report.held] == [[{"id": 2, "amount": -2}]]
    assert "Only the store keeps" in report.notes[0]


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_comes_back_without_its_bad_rows(kind):
    frame = kind({"id": [1, 2, 3, 4], "amount": [1, -2, 3, 4], "parent": [1, 1, 2, 1]})
    parent = "rule: referentialIntegrity, property: parent, params: {refDataset: s.t, refColumn: id}"

    outcome = gate(frame, POSITIVE, parent, "rule: rowCount, params: {mustBe: 2}")

    assert type(outcome.output) is type(frame)
    assert pa.table(outcome.output)["id"].to_pylist() == [1, 4]
    assert [(held.total, held.rows[0]["id"]) for held in outcome.report.held] == [(1, 2), (1, 3)]
    assert outcome.report.rows_held == 2
    with pytest.raises(dq.ContractViolation, match="max_held"):
        gate(frame, POSITIVE, max_held=None)


def test_a_file_stays_and_its_good_rows_go_to_another(tmp_path, monkeypatch):
    monkeypatch.setenv("DQ_XCOM_STORAGE_URL", str(tmp_path))
    (path := tmp_path / "t.csv").write_text("id,amount\n007,1\n008,-1\n")
    good = gate(dq.File(str(path)), POSITIVE).output
    assert pd.read_parquet(good.path).to_dict("records") == [{"id": "007", "amount": 1}]
    assert path.read_text().count("\n") == 3
    assert "".join(actions.export(EVERYTHING)).splitlines()[1].startswith("008,-1,")
    assert actions.discard(EVERYTHING, by="ada") == 1
