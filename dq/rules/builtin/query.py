from __future__ import annotations

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator
from sqlglot import exp

from dq.core.names import TableName
from dq.rules.base import Level, Rule, Tolerances
from dq.rules.measures import Measure, Probe, Values, Verdict
from dq.rules.operators import Operators
from dq.rules.returned_rows import returned_rows
from dq.rules.subject import SCHEMA_MARKER, Subject
from dq.sql import build, guard, query_shape
from dq.sql.build import Sql
from dq.sql.errors import Unmeasurable
from dq.sql.fields import TableField

_OBJECT, _PROPERTY = "dq__object", "dq__property"
PLACEHOLDER = re.compile(r"\$?\{(?:(?P<object>object|model|table)|(?P<schema>schema)|property|field|column)\}")


def parseable(text: str) -> str:
    """The query with plain names for `{object}`, `{schema}` and `{property}`, including other tools' names for them."""
    return PLACEHOLDER.sub(
        lambda match: _OBJECT if match["object"] else SCHEMA_MARKER if match["schema"] else _PROPERTY, text
    )


def _query(text: str) -> str:
    if not guard.is_query(guard.parse_any(parseable(text))):
        raise ValueError("must be a SELECT. For a condition, use the rule `expression`")
    return text


class Query(Operators, Tolerances, Rule):
    """A SELECT of your own. It returns the bad rows, or with `returns: value` one number for the operators."""

    rule_name = "query"
    takes_column = "optional"

    query: Annotated[str, AfterValidator(_query), WithJsonSchema({"type": "string", "format": "sql"})] = Field(
        description="The SELECT. `{object}` is the table, `{schema}` its schema and `{property}` the column."
    )
    returns: Literal["rows", "value"] = Field("rows", description="The bad rows themselves, or one number.")
    hold: bool = Field(False, description="The table's rows that have the returned values are bad, and can be held.")
    whole_table: bool = Field(
        False, description="In an append or a merge, `{object}` is the table as it will be, and not only the batch."
    )

    @model_validator(mode="after")
    def _has_one_way_to_judge(self) -> Query:
        if self.group_by:
            raise ValueError("takes no groupBy. Put GROUP BY and HAVING in the query, and return the bad groups")
        if self.returns == "value" and not self.has_operator:
            raise ValueError("gives one value, but nothing to compare it with. Add an operator such as mustBe")
        if self.returns == "rows" and query_shape.has_one_row(guard.parse_any(parseable(self.query))):
            raise ValueError(
                "gives one row whatever the data. Select the bad rows, or add `returns: value` and an operator"
            )
        if self.has_operator and self.has_tolerance:
            raise ValueError("has both an operator and a tolerance. Keep one of the two")
        if self.hold and self.has_operator:
            raise ValueError("holds the rows that it returns, so it takes no operator. Use a tolerance, or drop `hold`")
        if self.hold and self.whole_table:
            raise ValueError("can hold only rows of the batch. Drop `hold` or `wholeTable`")
        return self

    @property
    def level(self) -> Level:  # type: ignore[override]
        return "row" if self.hold else "table"

    def written_sql(self) -> tuple[str | None, ...]:
        return self.where, self.query

    def reads_other_rows(self, own: Sequence[TableName]) -> bool:
        return self.hold

    def expected(self) -> str:
        if self.returns == "value":
            return self.operators_text()
        return f"{self.operators_text()} rows" if self.has_operator else self.with_tolerances("no rows")

    def probe(self, subject: Subject, fields: Sequence[TableField]) -> Probe:
        query = self._filled_in(subject, fields)
        if self.hold:
            bad_rows, unmatched = returned_rows(subject, query, subject.scope(self.where, new_only=True))
            failed = Measure(when=bad_rows.test, scope=bad_rows.scope)
            of_table = {"scanned": Measure(scope=bad_rows.scope), "failed": failed, "unmatched": unmatched}
            return Probe(of_table, self._of_table_rows, bad_rows)
        if self.returns == "rows":
            measures = {
                "scanned": Measure(scope=subject.scope(self.where)),
                "failed": Measure(source=build.derived(query, "dq_query")),
            }
            return Probe(measures, self._of_rows, evidence=query)
        return Probe({"value": Measure("only", source=query)}, self._of_value)

    def _filled_in(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        tree = subject.parsed(parseable(self.query))
        if not fields and _PROPERTY in parseable(self.query):
            raise Unmeasurable("The query uses {property}, but the rule is on no column. Put it under a property.")
        names = {_OBJECT: subject.alias, _PROPERTY: fields[0].name if fields else ""}
        texts = names | {SCHEMA_MARKER: subject.schema}
        for table in [table for table in tree.find_all(exp.Table) if table.name == _OBJECT]:
            stated = build.table(subject.stated)
            table.set("db", stated.args["db"])
            table.set("catalog", stated.args["catalog"])
        for reference in list(tree.find_all(exp.Column)):
            if fields and reference.name == _PROPERTY and not reference.table:
                reference.replace(fields[0].sql.copy())
        for node in list(tree.find_all(exp.Identifier, exp.Literal)):
            if isinstance(node, exp.Literal):
                node.set("this", re.sub("|".join(texts), lambda match: texts[match[0]], node.name))
            elif node.name in names:
                node.replace(build.identifier(names[node.name]))
        scope = subject.scope(self.where)
        own = subject.whole if self.whole_table else partial(build.table, subject.relation.name)
        if scope is None:
            return subject.redirected(tree, own)
        in_scope = build.select([exp.Star()], own(subject.alias), scope)
        return subject.redirected(tree, lambda alias: build.derived(in_scope, alias))

    def _of_table_rows(self, values: Values) -> Verdict:
        if values["unmatched"]:
            raise Unmeasurable(
                "The query returns rows that are not in the table, so they cannot be held. "
                "Return the table's columns unchanged, and give computed ones other names."
            )
        failed, scanned = values["failed"], values["scanned"]
        return Verdict(self.outcome(failed, scanned), str(failed), scanned, failed)

    def _of_rows(self, values: Values) -> Verdict:
        failed, scanned = values["failed"], values["scanned"]
        if self.has_operator:
            return Verdict("pass" if self.allows(failed) else "breach", f"{failed} rows", scanned, failed)
        return Verdict(self.outcome(failed, scanned), f"{failed} rows", scanned, failed)

    def _of_value(self, values: Values) -> Verdict:
        value = values["value"]
        if value is None:
            raise Unmeasurable("The query gave NULL, so there is nothing to compare. Wrap its value in COALESCE.")
        if not isinstance(value, int | float | Decimal) or math.isnan(value):
            raise Unmeasurable(f"The query gave a {type(value).__name__} that is not a number. Cast it to one.")
        # A float counts as the digits that it prints as, so that an average of 0.1 is 0.1.
        figure = Decimal(repr(value) if isinstance(value, float) else value)
        return Verdict.of_table(self.allows(figure), f"{figure:f}", None)
