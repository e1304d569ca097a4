"""Following a path into a column. Structs and JSON give fields that rules cannot tell apart."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp
from sqlglot.errors import SqlglotError

from dq.core.errors import suggest
from dq.core.names import matching
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import NESTED, NUMBERS, Column
from dq.sql.dialect import Dialect
from dq.sql.errors import Unmeasurable
from dq.sql.fields import EACH, Elements, FieldPath, Step, TableField
from dq.sql.nested import JsonType

_INTEGER = "^-?[0-9]{1,38}$"


def follow(column: Column, steps: tuple[Step, ...], dialect: Dialect, *, declared: bool) -> TableField:
    """The field at the end of the steps.

    A `declared` field that the column's type lacks is NULL, as a missing key of JSON is. Any other may be a typo, and
    raises `Unmeasurable`.
    """
    field = TableField.of(column)
    for step in steps:
        if step is EACH:
            field = element_of(field, dialect, declared=declared)
        else:
            parent = _opened(field, dialect)
            field = replace(_member(parent, step, dialect, declared), parent=parent)
    return field


def element_of(field: TableField, dialect: Dialect, *, declared: bool = False) -> TableField:
    """Each element of the field. The last of its `lists` is the field itself."""
    field, path, nested = _opened(field, dialect), field.path.then(EACH), dialect.nested
    name = f"dq_item_{zlib.crc32(str(path).encode()):08x}"
    if field.json is not None:
        elements = Elements(build.when(nested.json_is(field.json, "array"), nested.json_elements(field.json)), name)
        return _of_json(path, elements.each, (*field.lists, elements), dialect, _element_type(field.stored, dialect))
    if field.kind == "array" and (inner := _parsed_type(field, dialect).expressions):
        elements = Elements(field.sql, name)
        return _of_type(path, inner[0].sql(dialect.name), elements.each, (*field.lists, elements), dialect)
    if not (declared or field.kind == "null"):
        raise Unmeasurable(f"{field.name} is {field.type}, not a list. Fix the path {path}.")
    nothing = Elements(exp.cast(exp.Null(), exp.DataType.build("ARRAY<TEXT>")), name)
    return _absent(path, (*field.lists, nothing), dialect)


def json_containers(column: Column, steps: tuple[Step, ...], dialect: Dialect) -> Iterator[tuple[TableField, JsonType]]:
    """The JSON values that the steps lead through, each with what it must be. A struct's type settles that already."""
    for end, step in enumerate(steps):
        container = _opened(follow(column, steps[:end], dialect, declared=True), dialect)
        wanted: JsonType = "array" if step is EACH else "object"
        stored = container.stored
        if container.json is not None and not (stored and ("object" if stored.is_composite else stored.kind) == wanted):
            yield container, wanted


def is_other_than(wanted: JsonType, field: TableField, dialect: Dialect) -> Sql | None:
    """TRUE for a JSON value of another kind, and not for a null. None if the field is not read as JSON."""
    json = _opened(field, dialect).json
    if json is None:
        return None
    is_other = build.when(dialect.nested.json_is(json, wanted), exp.Null(), dialect.nested.json_text(json))
    return build.not_null(is_other)


def has_free_key(field: TableField, dialect: Dialect) -> bool:
    """Whether it is a member of JSON or of a map, where any key can be asked for."""
    return field.parent is not None and field.kind != "null" and _member_types(field.parent, dialect) is None


def member_names(field: TableField, dialect: Dialect) -> list[str]:
    """The fields that its type gives it. JSON and maps have none."""
    return list(_member_types(field, dialect) or ())


def by_json_type(field: TableField, dialect: Dialect) -> list[tuple[Sql | None, TableField]]:
    """A JSON value as the field that a struct would have for it, for each type. The first true condition counts."""
    if field.json is None:
        return [(None, field)]
    nested, text = dialect.nested, dialect.nested.json_text(field.json)
    is_number = nested.json_is(field.json, "number")
    integer = exp.cast(text, exp.DataType.build("DECIMAL(38, 0)"))
    is_true = exp.Paren(this=exp.EQ(this=text, expression=build.text("true")))

    def typed(type: str, value: Sql) -> TableField:
        like = dialect.column("", _own_type(type, dialect))
        return replace(TableField.at(field.path, like, value, field.lists), date_format=field.date_format)

    return [
        # A float would round a long integer.
        (build.all_of([is_number, dialect.matches(text, _INTEGER)]), typed("DECIMAL(38, 0)", integer)),
        (is_number, typed("DOUBLE", dialect.double(text))),
        (nested.json_is(field.json, "boolean"), typed("BOOLEAN", is_true)),
        (is_object_or_array(field.json, dialect), typed(nested.json_type, field.json)),
        (None, typed("TEXT", text)),
    ]


def as_declared(field: TableField, dialect: Dialect) -> Sql:
    """For a user's SQL, which needs one type. JSON is text, unless it is known to be a number or a boolean."""
    if field.kind == "null":
        return exp.Null()
    if field.json is None or (type := known_type(field)) not in ("integer", "number", "boolean"):
        return field.sql
    _, number, boolean, *_ = by_json_type(field, dialect)
    applies, typed = boolean if type == "boolean" else number
    return build.when(applies, typed.sql)


def known_type(field: TableField) -> str | None:
    """Of a field that is read as JSON: the type that is declared, else the kind that it is stored as."""
    if field.declared_type or field.stored is None or field.stored.kind == "json":
        return field.declared_type
    return "number" if field.stored.kind in NUMBERS else field.stored.kind


def is_object_or_array(json: Sql, dialect: Dialect) -> Sql:
    return build.any_of([dialect.nested.json_is(json, "object"), dialect.nested.json_is(json, "array")])


def _opened(field: TableField, dialect: Dialect) -> TableField:
    """The field as JSON, if that is how it is read into."""
    json = None if field.json is not None else dialect.nested.as_json(field)
    return field if json is None else _of_json(field.path, json, field.lists, dialect, field)


def _member(parent: TableField, key: str, dialect: Dialect, declared: bool) -> TableField:
    nested, members = dialect.nested, _member_types(parent, dialect)
    found = None if members is None else matching(key, members)
    member = members[found[0]] if members and found and len(found) == 1 else None
    path = parent.path.then(member.name if member else key)
    if parent.json is not None and (member or members is None):
        json = nested.json_member(parent.json, member.name if member else key)
        if key.lstrip("+-").strip().isdecimal():  # Some engines would take it for a position in an array.
            json = build.when(nested.json_is(parent.json, "object"), json)
        return _of_json(path, json, parent.lists, dialect, member)
    if member:
        return _of_type(path, member.type, nested.struct_member(parent.sql, member.name), parent.lists, dialect)
    if members is None and parent.kind == "object" and (halves := _parsed_type(parent, dialect).expressions):
        return _of_type(path, halves[-1].sql(dialect.name), nested.map_value(parent.sql, key), parent.lists, dialect)
    if declared or parent.kind == "null":
        return _absent(path, parent.lists, dialect)
    if members is not None:
        raise Unmeasurable(f"{parent.name} has no field {key!r}. {suggest(key, members)}")
    fix = f"For each element, write {parent.path.then(EACH).then(key)}." if parent.kind == "array" else "Fix the path."
    raise Unmeasurable(f"{parent.name} is {parent.type}, not an object. {fix}")


def _member_types(field: TableField, dialect: Dialect) -> dict[str, Column] | None:
    if field.members:
        return {member.name: member for member in field.members}
    if field.kind != "object" or not (type := _parsed_type(field, dialect)).is_type("struct"):
        return None
    named = (part for part in type.expressions if isinstance(part, exp.ColumnDef))
    return {part.name: dialect.column(part.name, part.args["kind"].sql(dialect.name)) for part in named}


def _element_type(array: Column | None, dialect: Dialect) -> Column | None:
    if array is None or array.kind != "array" or not (inner := _parsed_type(array, dialect).expressions):
        return None
    return replace(dialect.column("", inner[0].sql(dialect.name)), members=array.members)


def _parsed_type(field: Column, dialect: Dialect) -> exp.DataType:
    with suppress(SqlglotError):
        return exp.DataType.build(field.type, dialect=dialect.name, udt=True)
    raise Unmeasurable(f"dq cannot read the type {field.type} of {field.name}. Use an expression rule.")


def _of_type(path: FieldPath, type: str, value: Sql, lists: tuple[Elements, ...], dialect: Dialect) -> TableField:
    field = TableField.at(path, dialect.column("", type), value, lists)
    return _opened(field, dialect) if field.kind == "json" else field


def _of_json(
    path: FieldPath, json: Sql, lists: tuple[Elements, ...], dialect: Dialect, stored: Column | None
) -> TableField:
    """Its `sql` is text in which equal numbers, such as 1 and 1.0, are equal, so that it serves as a key."""
    like = replace(dialect.column("", _own_type("TEXT", dialect)), members=stored.members if stored else ())
    field = replace(TableField.at(path, like, dialect.nested.json_text(json), lists), json=json, stored=stored)
    (is_integer, _), (is_number, number), *_ = by_json_type(field, dialect)
    text = build.when(is_integer, field.sql, build.when(is_number, dialect.text(number), field.sql))
    return replace(field, expression=text, json_text=field.sql)


def _absent(path: FieldPath, lists: tuple[Elements, ...], dialect: Dialect) -> TableField:
    like = Column("", _own_type("TEXT", dialect), "null")
    return TableField.at(path, like, build.cast(exp.Null(), exp.DType.TEXT), lists)


def _own_type(type: str, dialect: Dialect) -> str:
    return exp.DataType.build(type, udt=True).sql(dialect.name)


def has_fields(column: Column) -> bool:
    """Whether its type has fields or elements. Text may have too, if it is JSON."""
    return column.kind in NESTED or bool(column.members)
