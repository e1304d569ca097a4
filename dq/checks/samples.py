"""Fetching a few bad rows for each check. Sensitive columns are masked before they leave the warehouse."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlglot import exp

from dq.backends.base.session import Session
from dq.checks.json_values import json_safe
from dq.checks.masking import is_masked
from dq.checks.workers import Work, run_all
from dq.core import limits
from dq.core.errors import DqError
from dq.core.report import Row
from dq.core.secrets import MASK
from dq.rules.measures import BadRows
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import NUMBERS, Column
from dq.sql.dialect import Dialect
from dq.sql.fields import TableField
from dq.sql.nested import has_subquery

log = logging.getLogger(__name__)

_MAX_IN_ONE_PASS = 50


@dataclass(frozen=True)
class Duplicates:
    """Keys that each occur in two or more rows."""

    fields: Sequence[TableField]
    keys: Sequence[Sequence[Any]]
    with_keys: Callable[[Sequence[Sequence[Any]]], Sql]
    """Builds the condition for the rows that have any of the given keys."""


@dataclass(eq=False)
class SampleRequest:
    """Asks for `size` of a check's bad rows, or of a query's rows. `Sampler.fetch` fills `rows`."""

    source: BadRows | Sql
    size: int
    duplicates: Duplicates | None = None
    rows: list[Row] = field(default_factory=list)


def shown(column: Column, sensitive: Collection[str], dialect: Dialect) -> Sql:
    """The column as a sample shows it. It is cast in SQL, because drivers fail on values such as BC dates."""
    if is_masked(TableField.of(column), sensitive):
        return build.when(build.not_null(column.sql), build.text(MASK))
    if column.kind in NUMBERS or column.kind in ("boolean", "null"):
        return column.sql
    return dialect.start_of(dialect.text(column), limits.SAMPLE_CELL_CHARACTERS + 1)


def as_row(names: Sequence[str], values: Sequence[object]) -> Row:
    return {name: json_safe(value) for name, value in zip(names, values, strict=False)}


class Sampler:
    def __init__(
        self, session: Session, subject: Subject, sensitive: Collection[str], elsewhere: Collection[str] = ()
    ) -> None:
        """`elsewhere` are the sensitive columns of other tables, which a query may read."""
        self._session, self._subject, self._sensitive = session, subject, sensitive
        columns = subject.dialect.with_raw_text(subject.relation)
        self._elsewhere = elsewhere
        self._names = [column.name for column in columns]
        self._shown = [shown(column, sensitive, subject.dialect) for column in columns]

    def fetch(self, samples: Sequence[SampleRequest]) -> None:
        """If a sample cannot be read, its check keeps its verdict and only has no sample."""
        plain = [sample for sample in samples if _can_share_a_pass(sample)]
        passes = [[sample] for sample in samples if not _can_share_a_pass(sample)]
        passes += [plain[start : start + _MAX_IN_ONE_PASS] for start in range(0, len(plain), _MAX_IN_ONE_PASS)]
        run_all(self._session, [partial(self._attempt, together) for together in passes])

    def _attempt(self, samples: Sequence[SampleRequest], session: Session) -> list[Work]:
        try:
            first = samples[0]
            if not isinstance(first.source, BadRows):
                self._from_query(first, first.source, session)
            elif first.duplicates:
                self._from_duplicates(first, first.duplicates, first.source.scope, session)
                if len(first.rows) < first.size:  # A key such as NaN or infinity has no literal.
                    self._from_table({first: first.source}, session)
            else:
                self._from_table(
                    {sample: sample.source for sample in samples if isinstance(sample.source, BadRows)},
                    session,
                )
        except DqError as error:
            if session is not self._session:
                raise
            log.warning("Sample rows of %s could not be read (%s).", self._subject.alias, type(error).__name__)
        return []

    def _from_duplicates(
        self, sample: SampleRequest, duplicates: Duplicates, scope: Sql | None, session: Session
    ) -> None:
        """The sample shows rows together with their duplicates."""
        if (
            self._subject.dialect.planner.stops_early
            and len(duplicates.keys) > 2 * sample.size
            and len(duplicates.fields) == 1
        ):
            # Duplicates are usually close together, so a search for any of many keys ends early.
            first = SampleRequest(BadRows(duplicates.with_keys(duplicates.keys), scope), 2 * sample.size)
            self._attempt([first], session)
            by_key: dict[object, list[Row]] = {}
            for row in first.rows:
                by_key.setdefault(row[duplicates.fields[0].path.column], []).append(row)
            sample.rows = [row for rows in by_key.values() if len(rows) > 1 for row in rows][: sample.size]
        if len(sample.rows) < sample.size:
            just_enough = duplicates.keys[: math.ceil(sample.size / 2)]
            self._from_table({sample: BadRows(duplicates.with_keys(just_enough), scope)}, session)

    def _from_table(self, unfilled: Mapping[SampleRequest, BadRows], session: Session) -> None:
        """One pass serves several checks and stops early. Each pass fills a request or reaches the table's end."""
        while unfilled:
            tests = list(unfilled.values())
            flags = [build.when(test.where(), build.number(1)) for test in tests] if len(tests) > 1 else []
            wanted = BadRows(build.any_of(test.where() for test in tests), None) if flags else tests[0]
            limit = sum(sample.size for sample in unfilled)
            rows = session.query(self._subject.select([*self._shown, *flags], wanted, limit=limit)).rows
            for flag, sample in enumerate(unfilled, len(self._names)):
                own = [row for row in rows if not flags or row[flag]]
                sample.rows = [as_row(self._names, row) for row in own[: sample.size]]
            unfilled = {
                sample: bad for sample, bad in unfilled.items() if len(sample.rows) < sample.size and len(rows) == limit
            }

    def _from_query(self, sample: SampleRequest, query: Sql, session: Session) -> None:
        found = session.query(build.select([exp.Star()], build.derived(query, "dq_query"), limit=sample.size))
        hidden = {name.lower() for name in (*self._sensitive, *self._elsewhere)}
        if hidden:
            # A query can rename or wrap a sensitive column, so only the table's own unmasked columns are shown.
            aliases = {alias.alias.lower() for alias in query.find_all(exp.Alias)}
            aliases |= {name.name.lower() for alias in query.find_all(exp.TableAlias) for name in alias.columns}
            if query.find(exp.SetOperation):  # A UNION names its columns after its first branch only.
                aliases = {name.lower() for name in found.names}
            unmasked = {name.lower() for name in self._names} - hidden - aliases
            hidden = {name.lower() for name in found.names} - unmasked
        for row in found.rows:
            cells = zip(found.names, row, strict=True)
            sample.rows.append(as_row(found.names, [MASK if n.lower() in hidden else value for n, value in cells]))


def _can_share_a_pass(sample: SampleRequest) -> bool:
    rows = sample.source
    return isinstance(rows, BadRows) and not (sample.duplicates or rows.ranking or has_subquery(rows.where()))
