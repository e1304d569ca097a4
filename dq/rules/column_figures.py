"""Measuring a column for `drift`: what to ask the engine for, and its answers as figures."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from functools import cached_property, partial
from typing import Literal, cast

from sqlglot import exp

from dq.core import limits
from dq.core.column_metrics import QUANTILES, ColumnMetrics, Figure, FigureName
from dq.rules import literals
from dq.rules.measures import Aggregate, Measure, Values
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import NUMBERS
from dq.sql.errors import Unmeasurable
from dq.sql.fields import TableField

Metric = Literal["nullShare", "mean", "quantiles", "distinctCount", "categoryShares"]

_OF_NUMBERS: frozenset[Metric] = frozenset({"mean", "quantiles"})
_LONGEST_CATEGORY = 100


class ColumnFigures:
    def __init__(
        self, subject: Subject, field: TableField, where: str | None, stated: Collection[Metric] | None
    ) -> None:
        """With no metrics `stated`, it takes those that suit the column. Raises `Unmeasurable`."""
        self._subject, self._dialect, self._field, self._where = subject, subject.dialect, field, where
        self._scope = subject.scope(where, new_only=True)
        self._is_sensitive = field.path.column in subject.sensitive
        self._are_stated = stated is not None
        self._metrics = frozenset(stated or self._suitable())
        if self._is_sensitive and (refused := sorted(self._metrics & _OF_NUMBERS)):
            raise Unmeasurable(
                f"{field.name} is sensitive, and drift would have to store its {' and '.join(refused)}. "
                "Keep only nullShare, distinctCount and categoryShares in `metrics`."
            )

    def measures(self) -> Mapping[str, Measure]:
        # A count with `when` would be taken for one of bad rows.
        marked = build.when(self._has_value, build.number(1))
        measures = {"rows": Measure(scope=self._scope), "values": Measure(value=marked, scope=self._scope)}
        if "mean" in self._metrics:
            measures["sum"] = Measure("sum", self._number, self._has_value, self._scope)
        if "quantiles" in self._metrics:
            measures |= {name: self._percentile(percent) for name, percent in QUANTILES.items()}
        if "distinctCount" in self._metrics:
            measures["distinct"] = Measure(
                _count_distinct, self._dialect.key(self._field), self._has_value, self._scope
            )
        if "categoryShares" in self._metrics:
            measures["categories"] = Measure("rows", source=self._categories())
        return measures

    def read(self, values: Values) -> ColumnMetrics:
        """For a run that has rows."""
        rows = values["rows"]
        return ColumnMetrics(self._field.name, self._where, rows, rows - values["values"], list(self._figures(values)))

    def _suitable(self) -> list[Metric]:
        if self._is_numeric:
            return ["nullShare", "distinctCount"] if self._is_sensitive else ["nullShare", "mean", "quantiles"]
        if self._field.kind in ("text", "boolean", "other") and not self._field.is_composite:
            return ["nullShare", "distinctCount", "categoryShares"]
        return ["nullShare"]

    @property
    def _is_numeric(self) -> bool:
        """A number inside JSON is read as text, so only the contract can tell."""
        return self._field.kind in NUMBERS or self._field.declared_type in ("number", "integer")

    @cached_property
    def _number(self) -> Sql:
        return self._dialect.double(literals.as_number(self._field, self._dialect))

    @cached_property
    def _has_value(self) -> Sql:
        """NaN and infinity count as NULL. They would spoil a mean, and only leaving them out would hide them."""
        if self._dialect.may_hold_nan(self._field) or self._metrics & _OF_NUMBERS:
            return literals.is_finite(self._number, self._dialect)
        return exp.Not(this=self._field.is_null)

    @cached_property
    def _with_value(self) -> Sql:
        """For a WHERE clause. CASE keeps a cast away from the rows outside the scope."""
        guarded = build.when(self._scope, build.when(self._has_value, build.number(1)))
        return build.all_of([self._scope, build.not_null(guarded)]) if self._scope else self._has_value

    def _percentile(self, percent: int) -> Measure:
        if self._dialect.percentile(self._number, percent) is not None:
            aggregate = cast(Aggregate, partial(self._dialect.percentile, percent=percent))
            return Measure(aggregate, self._number, self._has_value, self._scope)
        place = exp.Window(this=build.call("CUME_DIST"), order=exp.Order(expressions=[build.column("dq_value")]))
        numbers = build.select([build.named(self._number, "dq_value")], self._subject.source, self._with_value)
        ranked = build.select(
            [build.column("dq_value"), build.named(place, "dq_place")], build.derived(numbers, "dq_values")
        )
        reached = exp.GTE(this=build.column("dq_place"), expression=build.number(Decimal(percent) / 100))
        return Measure("min", build.column("dq_value"), reached, source=build.derived(ranked, "dq_ranked"))

    def _categories(self) -> Sql:
        # On some engines the form that compares exactly is not the text itself.
        text = self._dialect.text(self._field)
        forms = [build.named(text, "dq_text"), build.named(self._dialect.exact(text), "dq_exact")]
        texts = build.derived(build.select(forms, self._subject.source, self._with_value), "dq_texts")
        counted = [exp.Min(this=build.column("dq_text")), build.count_rows()]
        return build.select(counted, texts, group_by=[build.column("dq_exact")], limit=limits.CATEGORIES + 1)

    def _figures(self, values: Values) -> Iterator[Figure]:
        rows, present = values["rows"], values["values"]
        if "nullShare" in self._metrics:
            yield Figure("nullShare", (rows - present) / rows)
        if "mean" in self._metrics:
            yield Figure("mean", float(values["sum"]) / present if present else None)
        if "quantiles" in self._metrics:
            yield from (Figure(name, float(values[name]) if present else None) for name in QUANTILES)
        if "distinctCount" in self._metrics:
            yield Figure("distinctCount", int(values["distinct"] or 0))
        if "categoryShares" in self._metrics:
            yield from self._shares([(str(text), int(count)) for text, count in values["categories"]])

    def _shares(self, counts: list[tuple[str, int]]) -> Iterator[Figure]:
        if len(counts) > limits.CATEGORIES:
            if not self._are_stated:
                return
            raise Unmeasurable(
                f"{self._field.name} has more than the limit of {limits.CATEGORIES} categories. "
                "In `metrics`, replace categoryShares with distinctCount."
            )
        # Even a hash would give a sensitive category away, since there are so few to try.
        name: FigureName = "rankShare" if self._is_sensitive else "categoryShare"
        if not counts:
            yield Figure(name, None)
        total = sum(count for _, count in counts)
        for rank, (text, count) in enumerate(sorted(counts, key=lambda item: (-item[1], item[0])), 1):
            yield Figure(name, count / total, str(rank) if self._is_sensitive else _shortened(text))


def _count_distinct(value: Sql) -> Sql:
    return exp.Count(this=exp.Distinct(expressions=[value]), big_int=True)


def _shortened(text: str) -> str:
    """Long texts that start alike stay different categories."""
    if len(text) <= _LONGEST_CATEGORY:
        return text
    return f"{text[:_LONGEST_CATEGORY]}… {hashlib.sha256(text.encode()).hexdigest()[:8]}"
