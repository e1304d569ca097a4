"""Paths that contradict what the contract itself declares. In JSON they would find nothing, and so pass."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from dq.contracts.model import Check, Property
from dq.sql.fields import EACH, FieldPath, Step, may_be_path

_MAY_BE_JSON = (None, "string")


def with_path_problems(checks: Iterable[Check], columns: Sequence[Property], fields: Sequence[Property]) -> list[Check]:
    """The checks. One that reads such a path has no rule, and a problem."""
    declared = _DeclaredPaths(columns, fields)

    def judged(check: Check) -> Check:
        read = (*check.columns, *check.rule.other_fields()) if check.rule else ()
        problem = next((found for path in filter(may_be_path, read) for found in declared.problems(path)), None)
        return replace(check, rule=None, problem=problem) if problem else check

    return list(map(judged, checks))


class _DeclaredPaths:
    def __init__(self, columns: Sequence[Property], fields: Sequence[Property]) -> None:
        self._columns = {name.casefold() for each in columns for name in (each.name, each.column)}
        self._types: dict[FieldPath, str | None] = {}
        self._inside: defaultdict[FieldPath, set[Step]] = defaultdict(set)
        for each in (*columns, *fields):
            for path in (path for name in (each.name, each.column) for path in FieldPath.parse(name).readings()):
                self._types[_folded(path)] = each.logical_type
                for above, step in _steps(path):
                    self._inside[_folded(above)].add(step)

    def problems(self, text: str) -> Iterator[str]:
        for path in FieldPath.parse(text).readings():
            yield from (f"The path {text} does not fit the contract: {why}" for why in self._contradictions(path))
            if path.column.casefold() in self._columns:
                return  # The column with the longest name wins.

    def _contradictions(self, path: FieldPath) -> Iterator[str]:
        for above, step in _steps(path):
            type, inside = self._types.get(_folded(above)), self._inside.get(_folded(above), set())
            if type in _MAY_BE_JSON and inside and step not in inside:
                type = "array" if inside == {EACH} else "object"
            if type == "array" and step is not EACH:
                yield f"{above} is an array. Its elements, under `items`, have the path {above.then(EACH).then(step)}."
            elif type not in (*_MAY_BE_JSON, "array" if step is EACH else "object"):
                yield f"{above} is of the type {type}, which has no {'elements' if step is EACH else 'fields'}."
            elif step is not EACH and step not in inside:
                meant = sorted(key for key in inside if key and key.casefold() == step.casefold())
                yield from (f"case counts in a key. Did you mean {above.then(key)}?" for key in meant)


def _steps(path: FieldPath) -> Iterator[tuple[FieldPath, Step]]:
    """Each step, with the path that leads up to it."""
    return ((FieldPath(path.column, path.steps[:end]), step) for end, step in enumerate(path.steps))


def _folded(path: FieldPath) -> FieldPath:
    return FieldPath(path.column.casefold(), path.steps)
