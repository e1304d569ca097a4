"""The one statement behind the causes: a random sample of each failed check's bad rows, and of its good ones."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sqlglot import exp

from dq.checks.flags import flags_for
from dq.rules.measures import BadRows
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql

_BAD_ROWS = 500
_CELLS_OF_GOOD_ROWS = 20_000
_MIN_GOOD_ROWS = 1_000
_MAX_CELLS = 1_000_000
# Rows of one block are alike. A sample of blocks needs this many, and this many with bad rows, to stand for the table.
_MIN_BLOCKS, _MIN_BAD_BLOCKS = 400, 10
_MAX_SHARE_OF_BLOCKS = 0.5


@dataclass(frozen=True, eq=False)
class CountedRows:
    """A check's bad rows, as the check counted them."""

    bad_rows: BadRows
    failed: int
    scanned: int


class Sample:
    """A row is drawn at the highest rate of any group that it is in, and `groups` thins each group to its own rate."""

    def __init__(self, subject: Subject, checks: Sequence[CountedRows], values: Sequence[Sql]) -> None:
        self._subject, self._checks, self._values = subject, checks, values
        good_rows = max(_MIN_GOOD_ROWS, _CELLS_OF_GOOD_ROWS // len(values))
        self._blocks = _share_of_blocks(subject, checks, good_rows)
        self._bad_rates = [min(1, _BAD_ROWS / (check.failed * self._blocks)) for check in checks]
        self._good_rates = [min(1, good_rows / ((check.scanned - check.failed) * self._blocks)) for check in checks]
        self.limit = _MAX_CELLS // len(values)
        """An answer with this many rows was cut, and is no fair sample."""

    def sql(self) -> Sql:
        """It gives the values, then for each check 1 in a bad row, 0 in a good one, and NULL out of its scope."""
        subject, one, zero = self._subject, build.number(1), build.number(0)
        source = subject.source
        if self._blocks < 1:
            source = source.copy()
            source.set("sample", exp.TableSample(method=exp.var("SYSTEM"), percent=_number(100 * self._blocks)))
        flags = flags_for(subject, [check.bad_rows for check in self._checks], source)
        scopes = [check.bad_rows.scope for check in self._checks]
        verdicts = [
            build.when(scope, build.first_of([flag, zero])) for flag, scope in zip(flags.values, scopes, strict=True)
        ]
        groups: list[tuple[float, Sql | None]] = []
        for verdict, scope, bad, good in zip(verdicts, scopes, self._bad_rates, self._good_rates, strict=True):
            groups.append((bad, exp.EQ(this=verdict, expression=one)))
            # Where the bad rows have the higher rate, they are taken before this and need no second test.
            groups.append((good, scope if good <= bad else exp.EQ(this=verdict, expression=zero)))
        # As decimals, the rates would be converted again for each row, which doubles the time of a scan.
        rate = subject.dialect.double(zero)
        for share, condition in sorted(groups, key=lambda group: group[0]):
            rate = build.when(condition, subject.dialect.double(_number(share)), rate)
        is_drawn = exp.LT(this=subject.dialect.random(), expression=rate)
        # Stated apart from the rate, so that an index or a partition can answer it.
        stated = [scope for scope in scopes if scope is not None]
        in_scope = build.any_of({id(scope): scope for scope in stated}.values()) if len(stated) == len(scopes) else None
        where = build.both(in_scope, is_drawn if min(*self._bad_rates, *self._good_rates) < 1 else None)
        named = (build.named(value, f"dq_cause_{n}") for n, value in enumerate([*self._values, *verdicts]))
        return build.select(named, flags.source, where, joins=flags.joins, limit=self.limit)

    def groups(self, columns: Sequence[Sequence[Any]]) -> list[tuple[list[int], list[int]]]:
        """For each check, the positions of its bad and of its good rows in the answer, which is given by column."""
        verdicts = columns[len(self._values) :]
        rates = [
            [0 if verdict is None else bad if verdict else good for verdict in of_check]
            for of_check, bad, good in zip(verdicts, self._bad_rates, self._good_rates, strict=True)
        ]
        dice = random.Random(0)
        draws = [dice.random() * max(of_row) for of_row in zip(*rates, strict=True)]

        def drawn(of_check: Sequence[Any], wanted: int, rate: float) -> list[int]:
            return [row for row, verdict in enumerate(of_check) if verdict == wanted and draws[row] < rate]

        return [
            (drawn(of_check, 1, bad), drawn(of_check, 0, good))
            for of_check, bad, good in zip(verdicts, self._bad_rates, self._good_rates, strict=True)
        ]


def _share_of_blocks(subject: Subject, checks: Sequence[CountedRows], good_rows: int) -> float:
    """How much of the table to read. A scope may be served by an index, and a ranking needs every row."""
    block = subject.dialect.planner.rows_in_sampled_block
    reads_it_all = any(check.bad_rows.scope is None for check in checks)
    if not block or subject.relation.is_view or not reads_it_all or any(check.bad_rows.ranking for check in checks):
        return 1
    share = max(
        max(
            max(_BAD_ROWS, _MIN_BAD_BLOCKS * block) / check.failed,
            max(good_rows, _MIN_BLOCKS * block) / (check.scanned - check.failed),
        )
        for check in checks
    )
    return share if share <= _MAX_SHARE_OF_BLOCKS else 1


def _number(value: float) -> Sql:
    return build.number(Decimal(f"{value:.4g}"))
