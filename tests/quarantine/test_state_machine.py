"""Random writes, kills and reruns, with releases, edits and discards between them. The API must agree with the table.

TEST_SEQUENCES in the environment sets how many sequences run on each kind of store.
"""

import os
from collections import Counter

import pytest
import sqlalchemy as sa
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule, run_state_machine_as_test
from starlette.testclient import TestClient

from dq.store import tables as store_tables
from dq.store.database import writing
from dq.web.app import standalone
from tests.support.pipeline import bag, tables
from tests.web.support import TOKEN, bearer
from tests.writes import test_state_machine as writes
from tests.writes.test_state_machine import COLUMNS, Stored

HELD = "t__quarantine"
STATE = "CASE WHEN dq_state = 'open' AND dq_settled_at IS NOT NULL THEN 'resolved' ELSE dq_state END"
ALL = {"contract": "t"}


class Quarantine(writes.Writes):
    api = save_contract = None

    @initialize()
    def forget_earlier_sequences(self):
        with writing() as connection:
            connection.execute(sa.delete(store_tables.held_runs))
        self.touched = set()
        """The runs whose held rows someone has worked on."""
        self.waiting = {}
        """By run, its rows that no later write has superseded, as they were held."""

    def contract(self):
        contract = super().contract()
        self.save_contract(contract.text, version=self.version)
        return contract

    def outcome_of(self, run):
        # The model of writes does not follow what a rerun does with released and discarded rows.
        return None if run.id in self.touched else super().outcome_of(run)

    def apply(self, run):
        is_first_try = run.id not in self.runs
        # An append that finds rows of its earlier try, or had none, is not the latest write.
        is_latest = run.mode != "append" or run.id not in self.added
        is_latest = is_latest or (self.added[run.id] and all(stored.run != run.id for stored in self.table))
        superseded = [] if is_latest else [row for row in self.open[run.id] if row not in self.waiting[run.id]]
        super().apply(run)
        ids = {row[1] for row in run.rows}

        def is_overtaken(earlier, row):
            by_key = row[1] in ids and (run.mode == "merge" or (is_first_try and earlier.mode == "merge"))
            return run.mode == "replace" or (run.mode == "slice" and row[0] == run.day) or by_key

        self.waiting = {
            id: [row for row in rows if not is_overtaken(self.runs[id], row)] for id, rows in self.waiting.items()
        }
        self.waiting[run.id] = [row for row in self.open[run.id] if row not in superseded]

    @precondition(lambda self: any(self.waiting.values()))
    @rule(data=st.data(), action=st.sampled_from(["fix", "fix", "release", "discard", "resolve"]), whole=st.booleans())
    def work_on_held_rows(self, data, action, whole):
        run_id = data.draw(st.sampled_from(sorted(id for id, rows in self.waiting.items() if rows)))
        rows = self.waiting[run_id] if whole else [data.draw(st.sampled_from(self.waiting[run_id]))]
        self.act(action, run_id, rows, whole)

    def act(self, action, run_id, rows, whole=False):
        items = [item for item in self.listed() if item["run_id"] == run_id and item["releasable"]]
        named = [item["quarantine_id"] for item in items if item["row_json"]["id"] in {row[1] for row in rows}]
        chosen = {"report_id": items[0]["report_id"]} if whole else {"ids": named}
        if action == "resolve":
            self.post("resolve", chosen | {"resolved_by": "ada"})
            return
        if action == "release":
            done = self.post("release", chosen)
            assert (done["released"], done["still_failing"]) == (0, len(rows))
            return
        if action == "discard":
            assert self.post("discard", chosen) == {"discarded": len(rows)}
        else:
            edited = self.post("edit", chosen | {"values": {"amount": "5"}})
            assert {broken["check_name"] for broken in edited["broken_checks"]} <= {"t.newerWork"}
            force = edited["passing"] < len(rows)
            assert self.post("release", chosen | {"force": force}) == {"released": len(rows), "still_failing": 0}
            self.publish_fixed(run_id, [(day, id, 5) for day, id, _ in rows])
        self.touched.add(run_id)
        self.waiting[run_id] = [row for row in self.waiting[run_id] if row not in rows]
        self.open[run_id] = [row for row in self.open[run_id] if row not in rows]

    def publish_fixed(self, run_id, rows):
        ids = {row[1] for row in rows}
        self.table = [stored for stored in self.table if stored.row[1] not in ids]
        self.table += [Stored(row, row, run_id) for row in rows]
        # No ledger entry names these rows, so a rerun of another append may be undecided.
        self.edited = self.unrecorded_rows_deleted = True

    def post(self, action, body):
        answer = self.api.post(f"quarantine/{action}", json=body)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def listed(self):
        return self.api.get("quarantine", params=ALL | {"once": True, "limit": 1000}).json()["items"]

    def held(self, columns, where="true"):
        return bag(self.warehouse, HELD, columns, where) if HELD in tables(self.warehouse) else Counter()

    @invariant()
    def only_rows_that_nothing_has_overtaken_are_open(self):
        expected = Counter((id, *row) for id, rows in self.waiting.items() for row in rows)
        assert self.held(f"dq_run_id, {COLUMNS}", "dq_state = 'open'") == expected

    @invariant()
    def the_apis_totals_are_the_tables(self):
        in_table = Counter({state: rows for (state,), rows in self.held(STATE).items()})
        # The overview reads only the store, so it comes before the routes that count again.
        assert sum(each["open_held"] for each in self.api.get("overview").json()) == in_table["open"]
        in_groups = Counter()
        for group in self.api.get("quarantine/groups", params=ALL).json():
            in_groups[group["state"]] += group["rows"]
        assert in_groups == in_table
        assert Counter(item["state"] for item in self.listed()) == in_table


def take_every_action(machine):
    """A few random sequences may miss one."""
    machine.create(key="rule")
    machine.forget_earlier_sequences()
    machine.write("append", 1, [3, -1, -2, -3, -4], None, None)
    for action, row in zip(["resolve", "release", "fix", "discard"], machine.waiting["run 0"], strict=True):
        machine.act(action, "run 0", [row])
        machine.the_apis_totals_are_the_tables()
        machine.only_rows_that_nothing_has_overtaken_are_open()
        machine.the_table_is_the_models()


@pytest.mark.slow
@pytest.mark.timeout(0 if "TEST_SEQUENCES" in os.environ else 600)
@pytest.mark.parametrize(
    ("warehouse", "store_kind"),
    [("duck", "sqlite"), pytest.param("postgres", "postgres", marks=pytest.mark.postgres)],
    indirect=["warehouse"],
)
def test_the_api_agrees_with_the_table_after_every_step(request, named, store_kind, save_contract, monkeypatch):
    if store_kind == "postgres":
        request.getfixturevalue("postgres_store")
    monkeypatch.setenv("DQ_QUARANTINE_LIMIT", "1")
    monkeypatch.setenv("DQ_API_TOKEN", TOKEN)
    hold = writes.hold
    monkeypatch.setattr(writes, "hold", lambda _, *rows, **how: hold(named, *rows, record=True, **how))
    with TestClient(standalone(), base_url="http://testserver/dq/api", headers=bearer(TOKEN)) as api:
        parts = {"warehouse": request.getfixturevalue("warehouse"), "api": api}
        machine = type("Quarantine", (Quarantine,), parts | {"save_contract": staticmethod(save_contract)})
        take_every_action(machine())
        sequences = int(os.environ.get("TEST_SEQUENCES", "2"))
        run_state_machine_as_test(
            machine, settings=settings(max_examples=sequences, stateful_step_count=14, phases=["generate"])
        )
