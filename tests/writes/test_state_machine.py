"""Random sequences of writes, kills, reruns and outside changes, held row for row to a plain-Python model.

TEST_SEQUENCES in the environment sets how many sequences run on each engine.
"""

import os
import signal
from collections import Counter
from dataclasses import dataclass, replace
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from dq.contracts.contract import read_contract
from dq.core.errors import UsageError
from tests.support.pipeline import bag, exit_code, hold, killed_after, process, rows_sql, tables

COLUMNS = "day, id, amount"
DAYS = st.integers(1, 3)
AMOUNTS = st.lists(st.integers(-1, 3), min_size=1, max_size=4)
KILL = st.one_of(st.none(), st.none(), st.integers(1, 14))
MERGED_IDS = st.lists(st.integers(1, 4), min_size=4, max_size=4, unique=True)


@dataclass(frozen=True)
class Run:
    id: str
    mode: str
    day: int
    rows: tuple


@dataclass
class Stored:
    row: tuple
    written: tuple
    """As its run wrote it, before any edit."""
    run: str


class Writes(RuleBasedStateMachine):
    warehouse = None

    @initialize(key=st.sampled_from(["none", "rule", "constraint"]))
    def create(self, key):
        constraint = "PRIMARY KEY" * (key == "constraint")
        self.warehouse.run(
            f"DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s;"
            f"CREATE TABLE s.t (day INT, id INT {constraint}, amount INT)"
        )
        self.key = key
        self.version = 1
        self.table = []
        self.open = {}
        """By run, its rows that are open in quarantine."""
        self.runs = {}
        self.added = {}
        """By run, how many of its rows an append had in the table when it ended."""
        self.edited = False
        self.unrecorded_rows_deleted = False
        self.overtaken = set()
        """The runs whose day a later slice has replaced."""
        self.ids = count(10)

    @property
    def least(self):
        """The versions alternate between a looser and a stricter bound."""
        return 0 if self.version % 2 else 1

    def contract(self):
        rules = [f"{{rule: valueRange, property: amount, params: {{mustBeGreaterThan: {self.least}}}}}"]
        rules += ["{rule: unique, property: id}"] * (self.key == "rule")
        return read_contract(f"id: t\nversion: {self.version}\ndataset: t\nquality: [{', '.join(rules)}]", "t.yaml")

    @rule(
        mode=st.sampled_from(["append", "append", "slice", "merge", "replace"]),
        day=DAYS,
        amounts=AMOUNTS,
        ids=MERGED_IDS,
        kill=KILL,
    )
    def write(self, mode, day, amounts, ids, kill):
        ids = ids if mode == "merge" else self.ids
        rows = tuple((day, id, amount) for amount, id in zip(amounts, ids, strict=False))
        self.attempt(Run(f"run {len(self.runs)}", mode, day, rows), kill)

    @precondition(lambda self: self.runs)
    @rule(data=st.data(), change=st.sampled_from(["none", "none", "more", "fewer", "amount"]), kill=KILL)
    def clear(self, data, change, kill):
        run = self.runs[data.draw(st.sampled_from(sorted(self.runs)))]
        day, id, amount = run.rows[0]
        changed = {
            "none": run.rows,
            "more": (*run.rows, (day, next(self.ids), 2))[:6] if run.mode != "merge" else run.rows,
            "fewer": run.rows[1:] or run.rows,
            "amount": ((day, id, amount + 1), *run.rows[1:]),
        }
        self.attempt(replace(run, rows=changed[change]), kill)

    @rule()
    def new_contract_version(self):
        self.version += 1

    @precondition(lambda self: self.table)
    @rule(data=st.data(), by=st.sampled_from(["run", "day", "row"]), edits=st.booleans())
    def outside_change(self, data, by, edits):
        one = data.draw(st.sampled_from(self.table))
        same = {"run": lambda s: s.run == one.run, "day": lambda s: s.row[0] == one.row[0], "row": lambda s: s is one}
        chosen = list(filter(same[by], self.table))
        where = f"WHERE id IN ({', '.join(str(stored.row[1]) for stored in chosen)})"
        if edits:
            self.warehouse.run(f"UPDATE s.t SET amount = amount + 10 {where}")
            for stored in chosen:
                stored.row = (*stored.row[:2], stored.row[2] + 10)
            self.edited = True
        else:
            self.warehouse.run(f"DELETE FROM s.t {where}")
            self.delete(chosen)

    def delete(self, chosen):
        self.unrecorded_rows_deleted |= any(self.runs[stored.run].mode != "append" for stored in chosen)
        self.table = [stored for stored in self.table if stored not in chosen]

    def attempt(self, run, kill):
        outcome = self.outcome_of(run)
        if outcome is None:
            return
        how = {"contract": self.contract(), "run": run.id, "mode": "replace" if run.mode == "slice" else run.mode}
        how |= {"replace_where": f"day = {run.day}"} if run.mode == "slice" else {"how": (["id"], "update")}
        sql = rows_sql(run.rows, COLUMNS)
        if kill and outcome == "writes":
            before = self.actual()
            assert exit_code(process(killed_after, kill, self.warehouse, sql, **how)) in (0, -signal.SIGKILL)
            after_kill = self.actual()
            self.apply(run)
            assert after_kill in (before, self.expected())
            hold(self.warehouse, sql, **how)
            return
        try:
            hold(self.warehouse, sql, **how)
        except UsageError as refusal:
            if outcome == "writes" or "on_rerun" not in str(refusal):
                raise
        else:
            assert outcome != "refuses"
            self.apply(run)

    def outcome_of(self, run):
        """Whether the write must be done, may be refused, or must be refused."""
        earlier = self.runs.get(run.id)
        own = [stored for stored in self.table if stored.run == run.id]
        if earlier is None or run.mode in ("replace", "slice"):
            return "writes"
        must_go = [stored for stored in own if stored.written[2] <= self.least]
        if run.mode == "merge":
            # A merge takes a row back only if nothing has replaced it, which the model does not follow.
            return None if any(row[2] <= self.least for row in run.rows) and own else "writes"
        if not self.added.get(run.id):
            return "writes"
        all_edited = own and all(stored.row != stored.written for stored in own)
        if all_edited and self.key == "none" and self.unrecorded_rows_deleted:
            # Row counts cannot tell this from a deletion of the run's own rows.
            return None
        if any(stored.row != stored.written for stored in must_go):
            return "refuses"
        is_whole = len(own) == self.added[run.id]
        if run.id in self.overtaken and self.key == "none" and not (earlier.rows != run.rows and own):
            return "may refuse"
        if earlier.rows == run.rows and self.key != "none" and own and not is_whole:
            # Another row may look like a missing one under an edited key.
            return "may refuse"
        if earlier.rows != run.rows and own:
            keeps_all = is_whole and all(stored.row in run.rows for stored in own)
            return "writes" if keeps_all else "refuses"
        if earlier.rows == run.rows and (self.key != "none" or (is_whole and not self.edited)):
            return "writes"
        return "may refuse" if own or self.edited or self.others_are_incomplete(run) else "writes"

    def others_are_incomplete(self, run):
        """Whether the table has lost rows other than those of whole appends."""
        present = Counter(stored.run for stored in self.table)
        partly = any(0 < present[id] < rows for id, rows in self.added.items() if id != run.id)
        return self.key == "none" and (partly or self.unrecorded_rows_deleted)

    def apply(self, run):
        self.runs[run.id] = run
        good = [row for row in run.rows if row[2] > self.least]
        self.open[run.id] = [row for row in run.rows if row not in good]
        if run.mode == "replace":
            self.table, self.added, self.edited, self.unrecorded_rows_deleted = [], {}, False, False
        elif run.mode == "slice":
            self.overtaken |= {other.id for other in self.runs.values() if other.day == run.day}
            self.delete([stored for stored in self.table if stored.row[0] == run.day])
        elif run.mode == "merge":
            ids = {row[1] for row in good}
            self.table = [stored for stored in self.table if stored.row[1] not in ids]
        else:
            self.table = [stored for stored in self.table if stored.run != run.id or stored.written in good]
            self.added[run.id] = len(good)
            good = [row for row in good if all(stored.written != row for stored in self.table)]
        self.table += [Stored(row, row, run.id) for row in good]

    def expected(self):
        return Counter(stored.row for stored in self.table)

    def actual(self):
        return bag(self.warehouse, columns=COLUMNS)

    @invariant()
    def the_table_is_the_models(self):
        assert self.actual() == self.expected()

    @invariant()
    def each_runs_bad_rows_are_in_quarantine(self):
        if any(self.open.values()):
            assert "t__quarantine" in tables(self.warehouse)
            held = bag(self.warehouse, "t__quarantine", f"dq_run_id, {COLUMNS}")
            assert held >= Counter((id, *row) for id, rows in self.open.items() for row in rows)


@pytest.mark.slow
@pytest.mark.timeout(0 if "TEST_SEQUENCES" in os.environ else 600)
def test_any_sequence_ends_with_the_rows_of_the_model(warehouse):
    machine = type("Writes", (Writes,), {"warehouse": warehouse})
    sequences = int(os.environ.get("TEST_SEQUENCES", "4"))
    run_state_machine_as_test(
        machine, settings=settings(max_examples=sequences, stateful_step_count=14, phases=["generate"])
    )
