"""A value is planted in a sensitive column, every way to fail is taken, and every output is searched for it."""

import json
import logging
import sqlite3
import threading
import traceback
from contextlib import closing

import pandas as pd
import pytest

import dq
from dq.backends.resolve import resolve_backend
from dq.checks.workers import run_all
from dq.core import sensitive
from dq.core.check_options import CheckOptions
from dq.core.masked_text import only_known_words, without_quoted_values
from dq.core.run import RunContext
from dq.quarantine import actions
from dq.service.check import explain_check
from dq.store.held import EVERYTHING
from tests.support.checking import contract_of
from tests.support.pipeline import POSITIVE, hold, tables, write
from tests.support.receivers import Receiver

NAME, NUMBER = "Zebulon", "731977555"
COLUMNS = (
    "name: who, classification: restricted",
    "name: pin, classification: restricted",
    "name: born, logicalType: date, classification: restricted",
)
ROW = f"SELECT '{NAME}' AS who, {NUMBER} AS pin, CAST(NULL AS DATE) AS born, 1 AS amount"
FILES = {
    "text among dates.csv": f"born,amount\n1980-01-01,1\n1980-01-02,1\n{NAME},1\n",
    "day or month.csv": "born,amount\n01/02/1977,1\n",
    "text among numbers.csv": f"pin,amount\n1,1\n2,1\n{NAME},1\n",
    "fraction.csv": f"pin,amount\n{NUMBER}.5,1\n",
    "no header.csv": f"{NAME},{NUMBER},1\n{NAME},2,1\n",
    "totals.csv": f"who,pin,amount\na,1,1\nb,2,1\nTotal {NAME},{NUMBER},2\n",
    "ragged.csv": f'who,amount\na,1\n{NAME},1,"{NAME}\n',
    "broken.json": f'[{{"who": {NAME}}}]',
    "broken.ndjson": f'{{"who": "a"}}\n{{"who": "{NAME}" {NUMBER}}}\n',
    "broken.parquet": f"{NAME} {NUMBER}",
}


def contract(*rules):
    return contract_of(POSITIVE, *rules, columns=COLUMNS, dataset="s.t")


def leaks(text):
    return [line for line in text.splitlines() if any(value in line for value in (NAME, NUMBER, "02/1977"))]


def chain(error):
    """Also the errors that a traceback leaves out."""
    linked = filter(None, {error.__cause__, error.__context__})
    return "\n".join([repr(error), *traceback.format_exception(error), *map(chain, linked)])


class OwnText(Exception):
    def __init__(self, row, position):
        self.row, self.position = row, position

    def __str__(self):
        return f"{self.row} is wrong"


def raising(error):
    @dq.contract(contract())
    def make_rows():
        try:
            {}[NAME]
        except KeyError as cause:
            raise error from cause

    return make_rows


@pytest.mark.slow
def test_no_failure_shows_a_sensitive_value(warehouse, duck, tmp_path, home, monkeypatch, caplog, save_contract):
    caplog.set_level(logging.DEBUG, "dq")
    warehouse.run(f"""
        CREATE SCHEMA s; CREATE TABLE s.source AS {ROW}; CREATE TABLE s.other AS SELECT 1 AS pin;
        CREATE TABLE s.t (who TEXT UNIQUE, pin INT CHECK (pin > 0), born DATE, amount INT); INSERT INTO s.t {ROW}""")
    table, planted = dq.Table("t", warehouse.url, dq.Metadata("s")), pd.DataFrame({"pin": [NAME], "amount": [1]})
    elsewhere = type(duck)("duckdb", f"duckdb:///{tmp_path / 'elsewhere.duckdb'}")
    elsewhere.run("CREATE TABLE known AS SELECT 'a' AS who, 1 AS pin")
    remote = {"known": dq.Table("known", elsewhere.url)}
    of_table = contract(
        "rule: query, params: {query: 'SELECT max(pin) FROM {object}', returns: value, mustBe: 0}",
        "rule: query, params: {query: 'SELECT who AS amount FROM {object}'}",
        "rule: query, params: {query: 'SELECT who FROM {object}', hold: true}",
        "rule: expression, params: {expression: 'CAST(who AS INT) = 1'}",
        "rule: expression, params: {expression: 'CAST(pin AS SMALLINT) = 1'}",
        "rule: expression, params: {expression: 'error(who)'}",
        "rule: valueRange, property: who, params: {mustBeGreaterThan: 0}",
        "rule: rowCount, params: {mustBe: 0, groupBy: who}",
        "rule: reconciliation, params: {against: known, metric: max, column: pin}",
        "rule: referentialIntegrity, property: who, params: {refDataset: known, refColumn: who}",
        "rule: referentialIntegrity, property: pin, params: {refDataset: known, refColumn: pin}",
    )

    def append(rows, **options):
        return lambda: dq.publish(rows, table, contract(), if_exists="append", **options)

    def release():
        save_contract(contract().text)
        hold(warehouse, "SELECT who, pin, born, -1 AS amount FROM s.source", contract="t", mode="append", record=True)
        warehouse.run("UPDATE s.t__quarantine SET amount = 1")
        return actions.release(EVERYTHING, by="ada", backend=warehouse.url)

    def spooled():
        monkeypatch.setenv("DQ_RESULTS_DSN", f"sqlite:///{tmp_path}/fraction.csv/results.db")
        return append(planted)()

    paths = [
        lambda: dq.check(table, of_table, tables=remote),
        lambda: explain_check(table, of_table, CheckOptions(tables=remote), RunContext()),
        *[lambda: dq.check(table, contract(), incremental="pin")] * 2,
        lambda: write(warehouse, "SELECT CAST(who AS INT) FROM s.source", contract=contract(), record=True),
        append(dq.Table("source", warehouse.url, dq.Metadata("s"))),
        append(planted),
        append(planted, on_fail="quarantine", max_held=1),
        append(pd.DataFrame({"pin": [-int(NUMBER)], "amount": [1]})),
        append(pd.DataFrame({"pin": [int(NUMBER) * 1000], "amount": [1]})),
        append(pd.DataFrame({"who": [1.5, NAME, [NUMBER]], "amount": 1})),
        lambda: dq.split(planted, contract("rule: valueRange, property: pin, params: {mustBeGreaterThan: 0}")),
        raising(ValueError(f"no good: {NAME}, {NUMBER}")),
        raising(OwnText(NAME, 1)),
        raising(UnicodeEncodeError("ascii", NAME, 0, 1, NAME)),
        release,
    ]
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
        paths += [append(tmp_path / name), lambda name=name: dq.check(tmp_path / name, contract())]

    shown, raised = [], set()
    with Receiver() as receiver:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for number, path in enumerate([*paths, spooled]):
            # An alert that repeats the last one to its address is not sent.
            monkeypatch.setenv("DQ_ALERT_WEBHOOK", f"{receiver.url}/{number}")
            try:
                outcome = path()
            except (dq.DqError, OwnText, ValueError) as error:
                outcome = error
                shown.append(chain(error))
                raised.update(type(error).__mro__)
            report = getattr(outcome, "report", outcome)
            shown.append(json.dumps(report.to_dict(), indent=1) if isinstance(report, dq.Report) else repr(outcome))
    with closing(sqlite3.connect(home / "dq/results.db")) as store:
        shown += store.iterdump()
    waiting = [path.read_text() for path in home.rglob("*.json")]

    assert {OwnText, UnicodeEncodeError, ValueError} <= raised
    assert waiting
    assert receiver.requests
    assert not leaks("\n".join([*shown, *waiting, caplog.text, *(str(alert.json) for alert in receiver.requests)]))


def test_statements_on_an_extra_connection_are_masked_too(duck):
    duck.run("CREATE TABLE t (id INT)")
    done, said = threading.Event(), []

    def beside(session):
        said.append(sensitive.shown(repr(NAME)))
        done.set()
        return []

    with sensitive.masking(()), resolve_backend(duck.url).reading() as session:
        run_all(session, [lambda session: [] if done.wait(60) else None, beside])
    assert said == ["***"]


def test_a_masked_error_still_says_what_is_wrong(warehouse):
    with pytest.raises(dq.DqError, match=r"(?i)column.*no_such_name"):
        write(warehouse, "SELECT no_such_name FROM (SELECT 1 AS a) one", contract=contract())
    with pytest.raises(dq.DqError, match=NAME):
        write(warehouse, f"SELECT CAST('{NAME}' AS INT) AS amount", POSITIVE)


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ('invalid input syntax for type bigint: "a "table" b"', "invalid input syntax for type bigint: ***"),
        ("Could not convert string 'not found", "Could not convert string ***"),
        ("Bad int64 value: Ada Byron-King, 1815", "Bad int64 value: ***"),
        ('violates check constraint "t_pin_check"', 'violates check constraint "t_pin_check"'),
    ],
)
def test_a_foreign_message_keeps_names_and_the_words_of_errors(message, shown):
    assert only_known_words(message, ()) == shown


@pytest.mark.slow
def test_the_api_masks_every_table_that_dq_wrote_or_made(api, sales, save_contract):
    save_contract(contract().text)
    bad = ROW.replace("1 AS amount", "-1 AS amount")
    name = "n" * 60
    hold(sales, f"{ROW} UNION ALL {bad}", contract="t", name=name, record=True)
    write(sales, ROW, contract="t", name="day_20260101", record=True)
    write(sales, ROW, contract="t", name="day_20260102", record=True)
    with pytest.raises(dq.ContractViolation):
        write(sales, bad, contract="t")
    sales.run(f"CREATE TABLE s.t AS {ROW} UNION ALL {bad}")
    dq.check("s.t", "t", backend=sales.url, on_fail="quarantine", max_held=1)
    sales.run(f"CREATE TABLE s._dq_stage_left AS SELECT '{NAME}' AS who, {NUMBER} AS pin, 1 AS amount")
    made = tables(sales)
    assert all(any(part in table for table in made) for part in ("__quarantine", "__refused_", "__good_"))

    for table in made:
        every_row = {"dataset": f"s.{table}", "rule": "expression", "params": {"expression": "1 = 1"}}
        from_another = {"dataset": "payments", "rule": "query", "params": {"query": f'SELECT who FROM s."{table}"'}}
        answers = [api.get("profile", params={"dataset": f"s.{table}", "lasting": each}) for each in (False, True)]
        answers += [api.post("preview", json=body) for body in (every_row, from_another)]
        assert answers[0].json()["row_count"], table
        assert all("***" in answer.json()["sample_json"] for answer in answers[2:]), table
        assert not any(leaks(answer.text) or NUMBER[:7] in answer.text for answer in answers), table


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2])
def test_old_runs_are_masked_once_a_column_is_marked(duck, api, save_contract, version):
    rules = [
        "rule: valueRange, property: amount, params: {mustBeGreaterThan: 5, groupBy: who}",
        "rule: query, params: {name: renamed, query: 'SELECT upper(who) AS a, who AS b FROM {object}'}",
        "rule: query, params: {name: figure, query: 'SELECT max(pin) FROM {object}', returns: value, mustBe: 0}",
        "rule: query, params: {name: broken, query: 'SELECT * FROM {object} WHERE CAST(who AS INT) > 0'}",
        "rule: rowCount, params: {name: size, mustBe: 2}",
    ]
    write(duck, ROW)
    save_contract(contract_of(*rules, dataset="s.t").text)
    with pytest.raises(dq.CheckError):
        dq.check(None, "t", backend=duck.url, on_fail="warn")
    stored = api.get("results").json()
    paths = ["results", f"runs/{stored[0]['report_id']}", "overview"]
    for route in ("history", "runs"):
        paths += [f"checks/{route}?contract=t&check={result['check_name']}" for result in stored]
    assert sum(bool(leaks(api.get(path).text)) for path in paths) == 9

    marked = contract_of(*rules, columns=COLUMNS, dataset="s.t").text
    save_contract(marked.replace("version: 1", f"version: {version}"), version=version)
    assert leaks("\n".join(api.get(path).text for path in paths)) == []
    results = {result["rule"]: result for result in api.get(paths[1]).json()["results"]}
    assert results["valueRange"]["sample"] == [{"who": "***", "pin": "***", "born": None, "amount": 1}]
    assert results["rowCount"]["observed_value"] == "1"


def test_advice_keeps_the_values_of_its_options():
    advice = 'Pass on_rerun="add", on_rerun="skip" or on_fail="quarantine".'
    assert without_quoted_values(f"It has 'quarantine'. {advice}", ()) == f"It has ***. {advice}"
    for value in ['on_fail="Lovelace"', repr("Lovelace on_fail='warn'"), '\'Lovelace on_fail="warn"']:
        assert "Lovelace" not in without_quoted_values(value, ())
