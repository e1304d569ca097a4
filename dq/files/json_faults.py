"""Valid JSON records that cannot be rows beside the others. Each is a malformed line, and has no say in the columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from dq.files.duckdb_sql import literal, literals
from dq.files.json_columns import MAX_KEYS, Keys, json_pointer
from dq.files.json_lines import Fault, JsonRecords


class JsonFaults:
    def __init__(self, records: JsonRecords, expected: Collection[str], separator: str) -> None:
        """`expected` are the columns that the contract or the target names."""
        self._records, self._separator = records, separator
        self._expected = {name.lower(): name for name in expected}

    def find(self, structure: dict[str, Any]) -> list[Fault]:
        """Those that some record has. `structure` has the keys and types of them all."""
        objects = list(self._objects(structure, ()))
        paths = literals(json_pointer(keys) or "$" for keys, _ in objects)
        repeats = f"list_bool_or([len(names) <> list_unique(names) FOR names IN json_keys(json, {paths})])"
        possible = [Fault(repeats, "has the same key twice in one object. Remove one of them")]
        columns = {self._name((*keys, key)) for keys, shapes in objects for key in shapes}
        for keys, shapes in objects:
            if not keys or self._spread_columns(keys):
                possible += self._other_spellings(keys, shapes)
            for key in (key for key, shape in shapes.items() if shape == "JSON"):
                possible += self._not_an_object((*keys, key), columns)
        found = self._records.survey(", ".join(f"bool_or({fault.condition})" for fault in possible))
        return [fault for fault, is_found in zip(possible, found, strict=True) if is_found]

    def _name(self, keys: Keys) -> str:
        return self._separator.join(keys).lower()

    def _objects(self, shapes: dict[str, Any], keys: Keys) -> Iterator[tuple[Keys, dict[str, Any]]]:
        yield keys, shapes
        for key, shape in shapes.items():
            if isinstance(shape, dict) and len(shape) <= MAX_KEYS and self._name((*keys, key)) not in self._expected:
                yield from self._objects(shape, (*keys, key))

    def _spread_columns(self, keys: Keys) -> set[str]:
        """The expected columns that may come from inside the object here."""
        name = self._name(keys)
        return {
            each for each in self._expected if each.startswith(name + self._separator) and name not in self._expected
        }

    def _not_an_object(self, keys: Keys, columns: set[str]) -> Iterator[Fault]:
        kind = f"json_type(json, {literal(json_pointer(keys))})"
        if (inner := self._spread_columns(keys) - columns) and self._records.survey(f"bool_or({kind} = 'OBJECT')")[0]:
            problem = f"has no object at {'.'.join(keys)!r}, from which {self._expected[min(inner)]!r} is read"
            yield Fault(f"{kind} NOT IN ('OBJECT', 'NULL')", f"{problem}. Write null for a missing object")

    def _other_spellings(self, keys: Keys, shapes: dict[str, Any]) -> Iterator[Fault]:
        """Column names ignore letter case, so of `name` and `Name` only the more common can be one."""
        alike = defaultdict(list)
        for key in shapes:
            alike[key.lower()].append(key)
        for spellings in (spellings for spellings in alike.values() if len(spellings) > 1):
            tests = {key: f"json_exists(json, {literal(json_pointer((*keys, key)))})" for key in spellings}
            counted = ", ".join(f"count(*) FILTER ({test})" for test in tests.values())
            counts = dict(zip(tests, self._records.survey(counted), strict=True))
            named = self._expected.get(self._name((*keys, spellings[0])), "")
            usual = max((counts[key], named.endswith(key), key) for key in spellings)[2]
            for key in spellings:
                # If it is as common and comes with the other, it is a field of its own.
                both = f"count(*) FILTER ({tests[key]} AND {tests[usual]})"
                if key != usual and self._records.survey(both)[0] < counts[usual]:
                    yield Fault(tests[key], f"has the key {key!r}, which other records spell {usual!r}. Rename it")
