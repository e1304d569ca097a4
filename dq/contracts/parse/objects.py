"""A schema object: its columns, and the checks that ODCS implies by describing them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dq.contracts.model import Check, Property
from dq.contracts.parse import constraints, keys
from dq.contracts.parse.checks import lenient_check
from dq.contracts.parse.notes import Entry, Reading, check_name
from dq.contracts.parse.quality import read_rule
from dq.core.errors import suggest
from dq.sql.logical_types import understands

_TYPE_ALIASES = {
    "string": "text varchar char str uuid",
    "integer": "int bigint smallint long",
    "number": "decimal numeric float double real",
    "boolean": "bool",
    "date": "",
    "timestamp": "datetime timestamptz timestamp_tz timestamp_ntz",
    "time": "",
    "array": "list vector",
    "object": "map struct record json",
}
LOGICAL_TYPES = {word: name for name, others in _TYPE_ALIASES.items() for word in (name, *others.split())}

_OPEN_CLASSIFICATIONS = frozenset({"public", "internal", "none", "open", "unclassified"})
_SENSITIVE_TAGS = frozenset({"pii", "phi", "pci", "sensitive"})
_OBJECT_KEYS = ("properties", "quality", "relationships", "physicalName")
_PROPERTY_KEYS = (
    "logicalType", "logicalTypeOptions", "required", "unique", "primaryKey", "quality", "classification",
    "relationships", "physicalName",
)  # fmt: skip
_HARMLESS_KEYS = ("logical_type", "physicalType", "primaryKeyPosition", "properties")


@dataclass
class SchemaObject:
    """A dataset while it is being read."""

    entry: Entry
    name: str
    table: str
    columns: list[tuple[Property, Entry]] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)

    @property
    def properties(self) -> tuple[Property, ...]:
        return tuple(column for column, _ in self.columns)


def read_object(reading: Reading, entry: Entry, name: str, table: str) -> SchemaObject:
    found = SchemaObject(entry, name, table)
    reading.refuse_typos(entry, _OBJECT_KEYS, _HARMLESS_KEYS)
    reading.note_unread(entry, keys.OBJECT, name)
    if "columns" in entry and "properties" not in entry:
        reading.refuse("An object's columns go under `properties`. Rename `columns`.", entry, "columns")
    for described in reading.entries(entry, "properties"):
        if column := _property(reading, described, name):
            found.columns.append((column, described))
            found.checks += _column_checks(reading, described, name, column)
    key = [(column, described) for column, described in found.columns if reading.flag(described, "primaryKey")]
    if key:
        key.sort(key=lambda part: (reading.text(part[1], "primaryKeyPosition") or "").zfill(9))
        names = [column.name for column, _ in key]
        params, on = ({"columns": names}, None) if len(names) > 1 else ({}, names[0])
        found.checks.append(lenient_check(name, "unique", params, on, origin="implied", entry=key[0][1]))
    found.checks += _rules(reading, entry, name, None, found.properties)
    return found


def _property(reading: Reading, entry: Entry, dataset: str) -> Property | None:
    name = reading.text(entry, "name", "physicalName")
    if name is None:
        reading.refuse("This property has no `name`. Add one; a column called null needs quotes.", entry)
        return None
    label = check_name(dataset, name)
    reading.refuse_typos(entry, _PROPERTY_KEYS, _HARMLESS_KEYS)
    reading.note_unread(entry, keys.PROPERTY | constraints.SHORTHAND, label)
    stated = reading.text(entry, "logicalType", "logical_type")
    logical_type = LOGICAL_TYPES.get((stated or "").lower().partition("(")[0])
    if stated and not logical_type:
        reading.skip(f"{label}.logicalType", f"The type {stated!r} is not known. {suggest(stated, _TYPE_ALIASES)}")
    format = str(reading.mapping(entry, "logicalTypeOptions").get("format") or "")
    return Property(
        name,
        reading.text(entry, "physicalName") or name,
        logical_type,
        reading.flag(entry, "required") or reading.flag(entry, "primaryKey"),
        reading.flag(entry, "unique"),
        _is_sensitive(reading, entry),
        format if understands(logical_type, format) else None,
    )


def _is_sensitive(reading: Reading, entry: Entry) -> bool:
    """Any classification counts except open ones such as `public`, also on a field inside the column."""
    tags = entry["tags"] if isinstance(entry.get("tags"), list) else str(entry.get("tags")).split(",")
    return (
        (reading.text(entry, "classification") or "none").lower() not in _OPEN_CLASSIFICATIONS
        or any(str(tag).strip().lower() in _SENSITIVE_TAGS for tag in tags)
        or any(_is_sensitive(reading, inner) for _, inner in _nested(entry))
    )


def _column_checks(reading: Reading, entry: Entry, dataset: str, column: Property) -> Iterator[Check]:
    for rule, implied in (("notNull", column.required), ("unique", column.unique)):
        if implied:
            yield lenient_check(dataset, rule, {}, column.name, origin="implied", entry=entry)
    options = reading.mapping(entry, "logicalTypeOptions")
    for kind, params in [*constraints.option_rules(options), *constraints.enum_rules(entry)]:
        yield lenient_check(dataset, kind, params, column.name, origin="standard", entry=entry)
    for kind, params in constraints.shorthand_rules(entry):
        yield lenient_check(dataset, kind, params, column.name, origin="shorthand", entry=entry)
    for option in options:
        if option not in constraints.OPTIONS and not (option == "format" and column.format):
            reading.skip(check_name(dataset, column.name, option), "dq has no check for this type option.")
    yield from _rules(reading, entry, dataset, column.name, [column])
    _skip_nested(reading, entry, check_name(dataset, column.name))


def _rules(
    reading: Reading, entry: Entry, dataset: str, column: str | None, declared: Sequence[Property]
) -> Iterator[Check]:
    for rule in reading.entries(entry, "quality"):
        if check := read_rule(reading, rule, dataset, column, declared, top_level=False):
            yield check


def _nested(entry: Entry) -> Iterator[tuple[str, Entry]]:
    """The fields of a struct, the items of an array, and the keys and values of a map."""
    fields = entry["properties"] if isinstance(entry.get("properties"), list) else []
    halves = entry["map"].items() if isinstance(entry.get("map"), dict) else ()
    inner = [*((str(item.get("name")), item) for item in fields if isinstance(item, dict)), *halves]
    return ((name, item) for name, item in [*inner, ("items", entry.get("items"))] if isinstance(item, dict))


def _skip_nested(reading: Reading, entry: Entry, label: str) -> None:
    for name, inner in _nested(entry):
        rules = [key for key in ("required", "unique", "primaryKey") if reading.flag(inner, key)]
        rules += [key for key in ("logicalTypeOptions", "enum", "relationships") if inner.get(key)]
        rules += ["quality"] * len(reading.entries(inner, "quality"))
        for rule in rules:
            reading.skip(check_name(label, name, rule), "It is on a field inside a column; dq checks whole columns.")
        _skip_nested(reading, inner, check_name(label, name))
