"""A held row's state, as its table has it. A resolved row is an open one that has `dq_settled_at`."""

from __future__ import annotations

from collections.abc import Collection

from dq.quarantine.table import IS_OPEN, SETTLED_AT, STATE, among_values
from dq.sql import build
from dq.sql.build import Sql
from dq.store.holding import HeldState

_IS_RESOLVED = build.all_of([IS_OPEN, build.not_null(build.column(SETTLED_AT))])


def shown_state() -> Sql:
    return build.named(build.when(_IS_RESOLVED, build.text("resolved"), build.column(STATE)), STATE)


def in_states(states: Collection[HeldState]) -> Sql:
    stored = among_values(STATE, {"open" if state == "resolved" else state for state in states})
    if ("open" in states) == ("resolved" in states):
        return stored
    if "open" in states:
        return build.all_of([stored, build.negated(_IS_RESOLVED)])
    return build.all_of([stored, build.any_of([build.negated(IS_OPEN), _IS_RESOLVED])])
