import json
from collections import Counter
from datetime import timedelta

import pytest

import dq
from dq.cli.main import main
from dq.core.run import clock_set_to, now
from dq.service.incidents.muting import mute, mutes_in_force, unmute
from dq.service.overview import contract_overviews
from dq.store.audit import audit_trail
from dq.store.incidents import find_incidents
from dq.store.runs import find_run
from tests.support.checking import contract_of
from tests.support.pipeline import POSITIVE, RULES, bag, tables, write

pytestmark = pytest.mark.slow

CHECK, BAD = "t.amount.valueRange", [(1, -1), (2, 2)]
CONTRACT = "id: t\nversion: 1\ndataset: t\nquality:\n" + "".join(f"  - {{{rule}}}\n" for rule in RULES)


@pytest.fixture(autouse=True)
def contract(save_contract):
    save_contract(CONTRACT, "t")


def report_of(warehouse, rows, run="monday", contract="t@v1", **options):
    try:
        return write(warehouse, rows, contract=contract, run=run, **{"record": True} | options).report
    except dq.ContractViolation as refusal:
        return refusal.report


def muted(check=CHECK, until="2h", **options):
    return mute(check, until=until, reason="a known refund", by="ada", **options)


def test_a_muted_check_runs_and_blocks_but_alerts_only_once_its_mute_has_ended(duck, receiver):
    muted()
    report = report_of(duck, BAD)
    assert (report.status, report.published, receiver.texts) == ("fail", False, [])
    assert find_run(report.id).report.problems[0].muted.reason == "a known refund"
    assert f"{CHECK} is muted until" in str(report)
    [incident] = find_incidents().items
    assert [(event.action, event.check_name) for event in incident.events] == [("opened", None), ("muted", CHECK)]

    report_of(duck, [*BAD, (2, 3)], "tuesday")
    [text] = receiver.texts
    assert ("t.id.unique" in text, CHECK in text) == (True, False)
    with clock_set_to(now() + timedelta(hours=3)):
        report_of(duck, BAD, "wednesday")
    assert CHECK in receiver.texts[1]


@pytest.mark.parametrize("on_fail", ["fail", "quarantine"])
def test_a_failure_that_is_let_through_is_a_warning_and_no_recovery(duck, receiver, on_fail):
    report_of(duck, BAD, on_fail=on_fail, max_held=0)
    muted(let_through=True)
    report = report_of(duck, BAD, on_fail=on_fail, max_held=0)
    assert (report.status, report.problems[0].muted.let_through, report.rows_held) == ("warn", True, 0)
    assert (bag(duck), tables(duck), len(receiver.texts)) == (Counter(BAD), ["t"], 1)
    assert dq.check("s.t", "t@v1", backend=duck.url).status == "warn"
    assert find_incidents(is_open=True).total == 1

    unmute(CHECK, by="bo")
    assert report_of(duck, BAD, "tuesday", on_fail=on_fail, max_held=0).published is False
    assert [event.action for event in find_incidents().items[0].events] == ["opened", "muted", "unmuted"]
    assert [(entry.actor, entry.action) for entry in audit_trail().items] == [("bo", "unmuted"), ("ada", "muted")]


def test_the_other_checks_still_hold_their_rows(duck):
    muted(let_through=True)
    report_of(duck, [*BAD, (2, 3)], on_fail="quarantine", max_held="100%")
    assert (bag(duck), bag(duck, "t__quarantine")) == (Counter([(1, -1)]), Counter([(2, 2), (2, 3)]))


def test_a_row_that_cannot_be_stored_is_held_all_the_same(duck):
    typed = contract_of(POSITIVE, columns=["name: id", "name: amount, logicalType: integer"])
    rows, holding = "SELECT 1 AS id, '5' AS amount UNION SELECT 2, 'n/a'", {"on_fail": "quarantine", "max_held": 1}
    report_of(duck, rows, contract=typed, **holding)
    muted("t.amount.type", let_through=True)
    assert report_of(duck, rows, "tuesday", contract=typed, **holding).rows_held == 1


def test_a_run_that_is_not_recorded_or_has_no_store_knows_no_mute(duck, monkeypatch, tmp_path):
    muted(let_through=True)
    assert report_of(duck, BAD, record=False).status == "fail"
    (tmp_path / "broken.db").write_text("not a database, " * 100)
    monkeypatch.setenv("DQ_RESULTS_DSN", f"sqlite:///{tmp_path}/broken.db")
    assert report_of(duck, BAD).status == "fail"


def test_a_contract_is_not_green_while_a_check_is_muted(duck):
    report_of(duck, [(1, 1)])
    muted()
    [contract] = contract_overviews()
    assert (contract.state, contract.reason.startswith(f"{CHECK} is muted until")) == ("warn", True)
    with clock_set_to(now() + timedelta(hours=3)):
        assert [contract.state for contract in contract_overviews()] == ["pass"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"check": "t.amount.valueRang"}, f"Did you mean '{CHECK}'"),
        ({"contract": "other"}, "There is no check .* in other"),
        ({"contract": "t@v1"}, "Write t."),
        *(({"until": text}, "cannot end at") for text in ("", "soon", "4", "-4h", "999999w", "2026-13-01")),
        *(({"until": text}, "has passed") for text in ("0h", "2020-01-01")),
        ({"reason": "\n"}, "reason is empty"),
        ({"reason": "x" * 2001}, "limit of 2,000"),
    ],
)
def test_a_bad_mute_is_refused(given, cause):
    with pytest.raises(dq.DqError, match=cause):
        mute(**{"check": CHECK, "until": "1d", "reason": "why", "by": "ada"} | given)
    assert (mutes_in_force(), audit_trail().total) == ([], 0)


def test_a_name_that_two_contracts_share_needs_its_contract(save_contract):
    save_contract(CONTRACT.replace("id: t\n", "id: u\n"), "u")
    with pytest.raises(dq.DqError, match="t, u each have"):
        muted()
    assert muted(contract="u", until="2999-01-01T09:00+02:00").until.isoformat() == "2999-01-01T07:00:00+00:00"
    assert unmute(CHECK, by="ada").contract_id == "u"
    with pytest.raises(dq.DqError, match="No mute is in force"):
        unmute(CHECK, by="ada")


def test_the_commands(duck, capsys):
    def said(*arguments, code=0):
        with pytest.raises(SystemExit, match=f"^{code}$"):
            main(list(arguments))
        return "".join(capsys.readouterr())

    assert said("incidents", "list") == "No incident is open.\n"
    assert said("incidents", "list", "t") == "No incident is open.\n"
    for listing in ("list", "mutes"):
        assert "There is no contract 'tt'" in said("incidents", listing, "tt", code=2)
    report = report_of(duck, BAD)
    assert "are let through" in said("mute", CHECK, "--until", "2d", "--reason", "a\x1b[2Jb", "--let-through")
    assert "a\\x1b[2Jb" in said("incidents", "mutes")
    assert "acknowledged by bo" in said("incidents", "acknowledge", "1", "--by", "bo")
    assert "There is no incident 2" in said("incidents", "acknowledge", "2", code=2)
    assert "no longer muted" in said("unmute", CHECK)
    assert said("incidents", "list", "t").startswith(f"Incident 1: t, failure, acknowledged by bo, run {report.id}\n")
    [incident] = json.loads(said("incidents", "list", "--all", "--format", "json"))["items"]
    assert [event["action"] for event in incident["events"]] == ["opened", "muted", "acknowledged", "unmuted"]
