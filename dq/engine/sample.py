"""Fetching a few bad rows for each check. Sensitive columns are masked before they leave the warehouse."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlglot import exp

from dq.backends.session import Session
from dq.core import limits
from dq.core.errors import DqError
from dq.core.report import Row
from dq.core.secrets import MASK
from dq.engine.lanes import Work, run_all
from dq.engine.values import json_safe
from dq.rules.probe import BadRows
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import NUMBERS, Column
from dq.sql.dialect import Dialect

log = logging.getLogger(__name__)

_MOST_IN_ONE_PASS = 50


@dataclass(frozen=True)
class Twins:
    """Keys that each stand in two rows at least."""

    columns: Sequence[Column]
    keys: Sequence[Sequence[Any]]
    with_keys: Callable[[Sequence[Sequence[Any]]], Sql]


@dataclass(eq=False)
class Wish:
    """So many rows, out of the table's bad ones or out of a query's."""

    source: BadRows | Sql
    size: int
    twins: Twins | None = None
    rows: list[Row] = field(default_factory=list)


def shown(column: Column, sensitive: Collection[str], dialect: Dialect) -> Sql:
    """The column as a sample holds it. Cast in SQL, because a driver may choke on a value such as a date BC."""
    if column.name in sensitive:
        return build.when(build.not_null(column.sql), build.text(MASK))
    if column.kind in NUMBERS or column.kind in ("boolean", "null"):
        return column.sql
    return dialect.start_of(dialect.text(column), limits.SAMPLE_CELL_CHARACTERS + 1)


def as_row(names: Sequence[str], values: Sequence[object]) -> Row:
    return {name: json_safe(value) for name, value in zip(names, values, strict=False)}


class Sampler:
    def __init__(self, session: Session, subject: Subject, sensitive: Collection[str]) -> None:
        self._session, self._subject, self._sensitive = session, subject, sensitive
        columns = subject.relation.columns
        self._names = [column.name for column in columns]
        self._shown = [shown(column, sensitive, subject.dialect) for column in columns]

    def grant(self, wishes: Sequence[Wish]) -> None:
        """A sample that cannot be had costs its check nothing but the sample."""
        plain = [wish for wish in wishes if _can_share_a_pass(wish)]
        passes = [[wish] for wish in wishes if not _can_share_a_pass(wish)]
        passes += [plain[start : start + _MOST_IN_ONE_PASS] for start in range(0, len(plain), _MOST_IN_ONE_PASS)]
        run_all(self._session, [partial(self._attempt, together) for together in passes])

    def _attempt(self, wishes: Sequence[Wish], session: Session) -> list[Work]:
        try:
            first = wishes[0]
            if not isinstance(first.source, BadRows):
                self._from_query(first, first.source, session)
            elif first.twins:
                self._from_twins(first, first.twins, first.source.scope, session)
                if len(first.rows) < first.size:  # No literal spells a key such as NaN or infinity.
                    self._from_table({first: first.source}, session)
            else:
                self._from_table({wish: wish.source for wish in wishes if isinstance(wish.source, BadRows)}, session)
        except DqError as error:
            if session is not self._session:
                raise
            log.warning("Sample rows of %s could not be read (%s).", self._subject.alias, type(error).__name__)
        return []

    def _from_twins(self, wish: Wish, twins: Twins, scope: Sql | None, session: Session) -> None:
        """The sample shows rows together with their twins."""
        if self._subject.dialect.stops_early and len(twins.keys) > 2 * wish.size and not twins.columns[1:]:
            # Twins mostly stand close together, and then a search for any of many keys ends soon.
            first = Wish(BadRows(twins.with_keys(twins.keys), scope), 2 * wish.size)
            self._attempt([first], session)
            by_key: dict[object, list[Row]] = {}
            for row in first.rows:
                by_key.setdefault(row[twins.columns[0].name], []).append(row)
            wish.rows = [row for rows in by_key.values() if rows[1:] for row in rows][: wish.size]
        if len(wish.rows) < wish.size:
            just_enough = twins.keys[: math.ceil(wish.size / 2)]
            self._from_table({wish: BadRows(twins.with_keys(just_enough), scope)}, session)

    def _from_table(self, open_wishes: Mapping[Wish, BadRows], session: Session) -> None:
        """One pass serves several checks and stops early. Each pass fills at least one wish, or ends the table."""
        while open_wishes:
            tests = list(open_wishes.values())
            flags = [build.when(test.where(), build.number(1)) for test in tests] if tests[1:] else []
            wanted = BadRows(build.any_of(test.where() for test in tests), None) if flags else tests[0]
            limit = sum(wish.size for wish in open_wishes)
            rows = session.query(self._subject.select([*self._shown, *flags], wanted, limit=limit)).rows
            for flag, wish in enumerate(open_wishes, len(self._names)):
                own = [row for row in rows if not flags or row[flag]]
                wish.rows = [as_row(self._names, row) for row in own[: wish.size]]
            open_wishes = {w: bad for w, bad in open_wishes.items() if len(w.rows) < w.size and len(rows) == limit}

    def _from_query(self, wish: Wish, query: Sql, session: Session) -> None:
        found = session.query(build.select([exp.Star()], build.derived(query, "dq_query"), limit=wish.size))
        hidden = {name.lower() for name in self._sensitive}
        if hidden:
            # A query can rename or wrap a sensitive column, so only the table's own open columns are shown.
            made = {alias.alias.lower() for alias in query.find_all(exp.Alias)}
            made |= {name.name.lower() for alias in query.find_all(exp.TableAlias) for name in alias.columns}
            if query.find(exp.SetOperation):  # Its columns go by the first branch's names alone.
                made = {name.lower() for name in found.names}
            is_open = {name.lower() for name in self._names} - hidden - made
            hidden = {name.lower() for name in found.names} - is_open
        for row in found.rows:
            cells = zip(found.names, row, strict=True)
            wish.rows.append(as_row(found.names, [MASK if n.lower() in hidden else value for n, value in cells]))


def _can_share_a_pass(wish: Wish) -> bool:
    return isinstance(wish.source, BadRows) and not wish.twins and not wish.source.where().find(exp.Select)
