"""`exclude` and `on_skipped`."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pyarrow as pa
import pytest

import dq
from dq.airflow import assets
from dq.core.check_options import CheckOptions
from dq.core.errors import UsageError
from dq.store.identity import Coverage, digest
from tests.support.checking import contract_of, report_of, verdicts

ROWS = pa.table({"a": [1, None], "b": [1, 2]})
RULES = ("rule: notNull, property: a", "rule: unique, property: b")
WHOLE, WITH_PROSE = contract_of(*RULES), contract_of(*RULES, "type: text, name: honest, description: No lies")


def test_an_excluded_check_is_listed_and_never_passes():
    report = report_of(WHOLE, target=ROWS, exclude="*.notNull", on_skipped="fail")
    assert verdicts(report) == {"t.b.unique": ("pass", 0), "t.skipped": ("pass", 0)}
    assert ([item.name for item in report.skipped], report.exclude) == (["t.a.notNull"], ["*.notNull"])
    assert report_of(WHOLE, target=ROWS, exclude="*", on_skipped="warn").status == "error"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"exclude": "t.a.notNul"}, "matches no check"), ({"exclude": 5}, "a glob"), ({"on_skipped": "x"}, "cannot be")],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        report_of(WHOLE, target=ROWS, **options)


@pytest.mark.parametrize(("policy", "status"), [("allow", "pass"), ("warn", "warn"), ("fail", "fail")])
def test_on_skipped_decides_unless_exclude_names_it(policy, status):
    assert report_of(WITH_PROSE, target=ROWS[:1], on_skipped=policy).status == status
    assert report_of(WITH_PROSE, target=ROWS[:1], on_skipped=policy, exclude="t.honest.*").status == "pass"


def test_holding_rows_does_not_make_up_for_what_was_not_checked():
    with pytest.raises(dq.ContractViolation, match=r"t\.honest\.text"):
        dq.check(ROWS, WITH_PROSE, on_fail="quarantine", max_held=1, on_skipped="fail", record=False)


def test_in_the_store_a_partial_run_covers_only_its_like():
    whole, partial = report_of(WHOLE, target=ROWS), report_of(WHOLE, target=ROWS, exclude="*.notNull")
    assert Coverage.of(whole).includes(Coverage.of(partial))
    assert not Coverage.of(partial).includes(Coverage.of(whole))
    assert Coverage.of(replace(whole, select=["*.notNull"])).selection == digest(["*.notNull"])
    assert Coverage.of(partial).selection not in ("", digest(["*.notNull"]))


class _Task:
    def __init__(self, outlet):
        self.outlets = [outlet]


@pytest.mark.parametrize(("exclude", "fires"), [(None, True), ("*.unique", False)])
def test_the_asset_needs_a_whole_run_and_carries_the_count(exclude, fires):
    outlet = type("Outlet", (), {"uri": assets.asset_uri("t")})()
    task, event = _Task(outlet), SimpleNamespace(extra={})
    report = report_of(WITH_PROSE, target=ROWS[:1], exclude=exclude)
    assets.settle({"task": task, "outlet_events": {outlet: event}}, [report])
    assert (bool(task.outlets), event.extra.get("skipped")) == (fires, 1 if fires else None)


def test_the_options_cross_xcom_with_a_bound_table():
    table = dq.contract("t@v1", exclude=["*.unique"], on_skipped="fail")(dq.Table("t"))
    back = dq.Table.deserialize(json.loads(json.dumps(table.serialize())), 1)
    assert back.check_options == CheckOptions(exclude=["*.unique"], on_skipped="fail")


def test_the_command_takes_both(dq, save_contract, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n,1\n")
    check = ("check", save_contract(WITH_PROSE.text), "--file", tmp_path / "t.csv", "--no-record")
    assert dq(*check)[0] == 1
    assert dq(*check, "--exclude", "*.notNull")[0] == 0
    assert dq(*check, "--exclude", "*.notNull", "--on-skipped", "fail")[0] == 1
