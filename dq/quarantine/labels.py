"""LABEL: the checks that a held row broke, as a JSON list of their names."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping

from sqlglot import exp

from dq.backends.base.writer import LABEL
from dq.quarantine.flags import any_set, flags_for
from dq.rules.measures import BadRows
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql


def labelled(
    subject: Subject, bad_rows: Mapping[str, BadRows], suspects: BadRows | None = None, located: Collection[str] = ()
) -> tuple[exp.Select, Sql]:
    """A query for every row with LABEL, and the condition that it has one.

    That condition tries the checks in `located` on the `suspects` alone.
    """
    flags = flags_for(subject.relation, [*bad_rows.values(), *([suspects] if suspects else [])])
    by_name = dict(zip(bad_rows, flags.values, strict=False))
    parts = [
        build.when(build.not_null(flag), build.text(f", {_listed(name)}"), build.text(""))
        for name, flag in by_name.items()
    ]
    names = exp.Substring(this=build.concatenated(*parts), start=build.number(3))
    is_bad = any_set(by_name.values())
    label = build.when(is_bad, build.concatenated(build.text("["), names, build.text("]")))
    if suspects:
        among_suspects = build.when(any_set(by_name[name] for name in located), build.number(1))
        others = (flag for name, flag in by_name.items() if name not in located)
        is_bad = any_set([build.when(build.not_null(flags.values[-1]), among_suspects), *others])
    values = [*(column.sql for column in subject.relation.columns), build.named(label, LABEL)]
    return build.select(values, subject.source, joins=flags.joins), is_bad


def broke(check_name: str) -> Sql:
    found_at = exp.StrPosition(this=build.column(LABEL), substr=build.text(_listed(check_name)))
    return exp.GT(this=found_at, expression=build.number(0))


def _listed(check_name: str) -> str:
    return json.dumps(check_name, ensure_ascii=False)
