"""A schema object: its columns, and the checks that ODCS implies by describing them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from dq.contracts.model import Check, Property
from dq.contracts.parse import constraints, keys
from dq.contracts.parse.checks import broken_check, lenient_check
from dq.contracts.parse.notes import Entry, Reading, check_name
from dq.contracts.parse.quality import read_rule
from dq.contracts.parse.yaml_text import Block, inherited_from, line_of
from dq.core.errors import nearest, suggest
from dq.rules.builtin.not_null import NotNull, Required
from dq.rules.builtin.unique import Unique
from dq.sql.fields import EACH, FieldPath, Step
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
    fields: list[tuple[Property, Entry]] = field(default_factory=list)
    """What is declared inside the columns."""
    checks: list[Check] = field(default_factory=list)

    @property
    def declared_fields(self) -> tuple[Property, ...]:
        return tuple(each for each, _ in self.fields)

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
            _read_fields(reading, found, column, described, _is_marked(reading, described))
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
    return _described(reading, entry, dataset, name, reading.text(entry, "physicalName") or name)


def _described(reading: Reading, entry: Entry, dataset: str, name: str, physical: str) -> Property:
    label = check_name(dataset, name)
    reading.refuse_typos(entry, _PROPERTY_KEYS, _HARMLESS_KEYS)
    reading.note_unread(entry, keys.PROPERTY | constraints.SHORTHAND, label)
    stated = reading.text(entry, "logicalType", "logical_type")
    logical_type = LOGICAL_TYPES.get((stated or "").lower().partition("(")[0])
    if stated and not logical_type:
        reading.skip(f"{label}.logicalType", f"The type {stated!r} is not known. {suggest(stated, _TYPE_ALIASES)}")
    format = str(reading.mapping(entry, "logicalTypeOptions").get("format") or "")
    overridden = entry.overrides if isinstance(entry, Block) else None
    return Property(
        name,
        physical,
        logical_type,
        reading.flag(entry, "required") or reading.flag(entry, "primaryKey"),
        reading.flag(entry, "unique"),
        is_sensitive(reading, entry),
        format if understands(logical_type, format) else None,
        inherited_from=inherited_from(entry) or overridden,
        restated=bool(overridden),
    )


def is_sensitive(reading: Reading, entry: Entry) -> bool:
    """Whether it is marked, or anything inside it."""
    return _is_marked(reading, entry) or any(is_sensitive(reading, inner) for inner in _nested(entry))


def _is_marked(reading: Reading, entry: Entry) -> bool:
    """A misspelt key counts too, as a precaution, also after the editor has made it a custom property."""
    stated = [("classification", reading.text(entry, "classification")), ("tags", entry.get("tags"))]
    unread = [(key, value) for key, value in entry.items() if key not in keys.PROPERTY]
    custom = entry["customProperties"] if isinstance(entry.get("customProperties"), list) else []
    moved = (item for item in custom if isinstance(item, dict) and item.get("description") == keys.UNREAD)
    unread += [(str(item.get("property")), item.get("value")) for item in moved]
    stated += [(nearest(key.lower(), ("classification", "tags"), cutoff=0.8) or "", value) for key, value in unread]
    return any(_marks(key, value) for key, value in stated)


def _marks(key: str, value: object) -> bool:
    """Any classification counts except open ones such as `public`."""
    if key == "classification":
        return str(value or "none").lower() not in _OPEN_CLASSIFICATIONS
    tags = value if isinstance(value, list) else str(value).split(",")
    return key == "tags" and any(str(tag).strip().lower() in _SENSITIVE_TAGS for tag in tags)


def _column_checks(
    reading: Reading, entry: Entry, dataset: str, column: Property, required: type[NotNull] = NotNull
) -> Iterator[Check]:
    for rule, implied in ((required, column.required), (Unique, column.unique)):
        if implied:
            yield lenient_check(dataset, rule, {}, column.name, origin="implied", entry=entry)
    options = reading.mapping(entry, "logicalTypeOptions")
    for kind, params in [*constraints.option_rules(options), *constraints.enum_rules(entry)]:
        yield lenient_check(dataset, kind, params, column.name, origin="standard", entry=entry)
    for kind, params in constraints.shorthand_rules(entry):
        yield lenient_check(dataset, kind, params, column.name, origin="shorthand", entry=entry)
    for option in options:
        is_checked = {"format": column.format, "required": _required_names(entry)}.get(option)
        if option not in constraints.OPTIONS and not is_checked:
            reading.skip(check_name(dataset, column.name, option), "dq has no check for this type option.")
    yield from _rules(reading, entry, dataset, column.name, [column])


def _rules(
    reading: Reading, entry: Entry, dataset: str, column: str | None, declared: Sequence[Property]
) -> Iterator[Check]:
    for rule in reading.entries(entry, "quality"):
        if check := read_rule(reading, rule, dataset, column, declared, top_level=False):
            yield check


def _nested(entry: Entry) -> list[Entry]:
    """The fields of a struct, the items of an array, and the keys and values of a map."""
    fields = entry["properties"] if isinstance(entry.get("properties"), list) else []
    halves = entry["map"].values() if isinstance(entry.get("map"), dict) else ()
    return [item for item in (*fields, *halves, entry.get("items")) if isinstance(item, dict)]


def _read_fields(outer: Reading, found: SchemaObject, parent: Property, entry: Entry, is_marked: bool) -> None:
    """Read what is declared inside `parent`. A mistake there is a check in `error`, and the contract still loads."""
    reading = Reading(standard=True, skipped=outer.skipped, unread=outer.unread)
    if entry.get("map"):
        reading.skip(check_name(found.name, parent.name, "map"), "dq does not check a map's keys and values.")
    for step, physical, inner in _inside(reading, entry):
        name, path = str(FieldPath(parent.name, (step,))), str(FieldPath(parent.column, (physical,)))
        field = _described(reading, inner, found.name, name, path)
        field = replace(
            field,
            logical_type=field.logical_type or _container_type(inner),
            required=field.required or step in _required_names(entry),
            sensitive=field.sensitive or is_marked,
        )
        found.fields.append((field, inner))
        found.checks += _field_checks(reading, inner, found.name, field)
        _read_fields(reading, found, field, inner, is_marked or _is_marked(reading, inner))
    found.checks += [
        replace(broken_check(found.name, "fields", problem.message, parent.name), line=problem.line)
        for problem in sorted(set(reading.problems))
    ]


def _container_type(entry: Entry) -> str | None:
    """A value of another type would have no fields or elements, and so pass every check on them."""
    return "object" if entry.get("properties") else "array" if entry.get("items") else None


def _inside(reading: Reading, entry: Entry) -> Iterator[tuple[Step, Step, Entry]]:
    """The step to each field or to the items, under its name and its physical name, and what describes it."""
    undescribed = dict.fromkeys(_required_names(entry))
    for inner in reading.entries(entry, "properties"):
        if name := reading.text(inner, "name", "physicalName"):
            undescribed.pop(name, None)
            yield name, reading.text(inner, "physicalName") or name, inner
        else:
            reading.refuse("A field has no `name`. Add one.", inner)
    yield from ((name, name, Block(line_of(entry))) for name in undescribed)
    if items := reading.mapping(entry, "items"):
        yield EACH, EACH, items


def _required_names(entry: Entry) -> list[str]:
    """An object's option `required`, which lists the fields that it must have."""
    options = entry.get("logicalTypeOptions")
    names = options.get("required") if isinstance(options, dict) else None
    return [str(name) for name in names] if isinstance(names, list) else []


def _field_checks(reading: Reading, entry: Entry, dataset: str, field: Property) -> Iterator[Check]:
    reading.entries(entry, "relationships")
    if reading.flag(entry, "primaryKey"):
        reason = "Only columns make up a primary key. For a field, use `unique`."
        reading.skip(check_name(dataset, field.name, "primaryKey"), reason)
    is_in_a_list = any(EACH in path.steps for path in FieldPath.parse(field.name).readings())
    for check in _column_checks(reading, entry, dataset, field, Required):
        if is_in_a_list and check.rule and field.name in check.columns and not check.rule.checks_elements:
            reading.skip(check.name, "It needs one value in each row, and this field is in a list.")
        else:
            yield check
