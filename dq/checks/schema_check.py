"""The implied `schema` check: the table's columns against those that the contract declares."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from dq.contracts.model import Dataset
from dq.core.report import Result
from dq.sql.columns import Relation
from dq.sql.fields import FieldPath, columns_of_path
from dq.sql.logical_types import in_family
from dq.sql.paths import has_fields

_MAX_SHOWN = 20


def schema_check_name(dataset: Dataset) -> str:
    return f"{dataset.name}.schema"


def unmeasured_schema(dataset: Dataset, message: str) -> Result:
    count = len(dataset.properties)
    expected = "the declared column, with its type" if count == 1 else f"the {count} declared columns, with their types"
    name = schema_check_name(dataset)
    return Result(name, dataset.name, "schema", "blocking", "error", message, expected, rule="schema")


def schema_result(dataset: Dataset, relation: Relation, needed: Collection[str]) -> Result:
    """`needed` lists the missing columns that a check asked for."""
    problems: dict[str, str] = {}
    absent = []
    with_fields = {column for each in dataset.fields for column in columns_of_path(each.column)}
    for declared in dataset.properties:
        column, wanted = relation.find(declared.column), declared.logical_type
        if column is None and _is_inside_a_column(declared.column, relation):
            continue
        if column is None and (declared.required or declared.column in needed):
            problems[declared.column] = f"{declared.column} is missing"
        elif column is None:
            absent.append(f"optional {declared.column} is absent")
        elif wanted and not in_family(column, wanted):
            problems[declared.column] = f"{declared.column} is {column.type}, not {wanted}"
        elif declared.column in with_fields and not (has_fields(column) or column.kind in ("text", "null")):
            problems[declared.column] = f"{declared.column} is {column.type}, which has no fields or elements"
    findings = [*problems.values(), *absent]
    more = f"; and {len(findings) - _MAX_SHOWN} more" if len(findings) > _MAX_SHOWN else ""
    return replace(
        unmeasured_schema(dataset, "; ".join(findings[:_MAX_SHOWN]) + more or "as declared"),
        status="fail" if problems else "pass",
        rows_scanned=len(dataset.properties),
        rows_failed=len(problems),
        columns=list(problems),
    )


def _is_inside_a_column(name: str, relation: Relation) -> bool:
    """A property may be named by a path. Its own checks then see to its presence and its type."""
    columns = (relation.find(reading.column) for reading in FieldPath.parse(name).readings())
    return any(column and has_fields(column) for column in columns)
