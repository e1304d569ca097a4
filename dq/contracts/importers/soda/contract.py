"""A Soda contract. In Soda 3 a check is `type: missing_count`, and in Soda 4 `missing:`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from pydantic.alias_generators import to_snake

from dq.contracts.importers.imported import is_true, mapping, scalar, sequence
from dq.contracts.importers.soda import thresholds
from dq.contracts.importers.soda.bad_values import table_of
from dq.contracts.importers.soda.check import SodaCheck, named_column
from dq.contracts.importers.soda.rules import both
from dq.contracts.importers.soda.table import SodaTable, filled
from dq.contracts.importers.soda.thresholds import NONE_ALLOWED, SOME_NEEDED, Threshold
from dq.contracts.parse.notes import Entry

_DOCUMENT_KEYS = (
    "dataset", "schema", "database", "data_source", "description", "filter", "filter_sql", "variables", "columns",
    "checks", "extra_columns", "owner", "attributes", "check_attributes",
)  # fmt: skip
_COLUMN_KEYS = ("name", "data_type", "description", "optional", "checks", "attributes")
_VALUE_SETTINGS = ("missing_", "valid_", "invalid_")
_SHORTHANDS = {
    "no_missing_values": ("missing", NONE_ALLOWED),
    "no_invalid_values": ("invalid", NONE_ALLOWED),
    "no_duplicate_values": ("duplicate", NONE_ALLOWED),
    "rows_exist": ("row_count", SOME_NEEDED),
}
_DEFAULTS = dict.fromkeys(("missing", "invalid", "duplicate", "failed_rows"), NONE_ALLOWED) | {"row_count": SOME_NEEDED}


def read_soda_contract(document: Entry, variables: Mapping[str, str]) -> SodaTable:
    dataset = scalar(filled(document["dataset"], variables), "dataset")
    is_v4 = "/" in dataset
    prefix = scalar(filled(document["schema"], variables), "schema") + "." if document.get("schema") else ""
    table = SodaTable(prefix + table_of(dataset))
    table.description = str(document.get("description") or "")
    for key in [key for key in document if key not in _DOCUMENT_KEYS]:
        table.remarks.skip(table.name, key, "dq has no equivalent.")
    where = document.get("filter") or document.get("filter_sql")
    columns = [mapping(column, "columns") for column in sequence(document.get("columns"), "columns")]
    # Soda 3 always checks the schema, and Soda 4 only when asked.
    schema = None if is_v4 else {"allow_extra_columns": str(document.get("extra_columns") == "allowed")}
    for column in [*columns, {"checks": document.get("checks")}]:
        name = scalar(filled(column.get("name"), variables), "column's name") if "name" in column else None
        stated = column.get("checks")
        for written in [stated] if isinstance(stated, dict) else sequence(stated, "checks"):
            if written == "schema" or (isinstance(written, dict) and list(written) == ["schema"]):
                schema = mapping(written["schema"], "schema") if isinstance(written, dict) else {}
                if not is_true(schema.get("allow_other_column_order")):
                    table.remarks.skip(table.name, "the order of columns", "dq does not check it.")
            else:
                table.add_check(written, partial(_check, written, name, column, where, variables), name)
    for column in filled([{k: v for k, v in column.items() if k != "checks"} for column in columns], variables):
        _declare(table, column, checks_schema=schema is not None)
    table.refuses_new_columns = schema is not None and not is_true(schema.get("allow_extra_columns"))
    return table


def typed_check(written: Entry, column: str | None) -> SodaCheck:
    """A check of Soda 3."""
    settings = {key.removesuffix("_sql"): value for key, value in written.items()}
    kind = scalar(settings.pop("type", None), "type")
    operators = thresholds.from_keys(settings)
    metric = kind if kind == "row_count" else kind.removesuffix("_count").removesuffix("_percent")
    if kind in _SHORTHANDS:
        metric, operators = _SHORTHANDS[kind]
    elif kind.startswith("freshness_in_"):
        metric, settings["unit"] = "freshness", kind.removeprefix("freshness_in_").removesuffix("s")
    elif kind in ("metric_expression", "metric_query"):
        metric, label = "metric", settings.pop("metric", None)
        settings.setdefault("name", label)
    where, columns = both(settings.pop("filter", None)), _columns(settings, column)
    stated = [Threshold(operators)] if operators else []
    return SodaCheck(metric, columns, stated, settings, kind.endswith("_percent"), where)


def _check(written: Any, name: str | None, column: Entry, where: Any, variables: Mapping[str, str]) -> SodaCheck:
    if "column_expression" in column:
        raise ValueError("It is on a SQL expression, where a column is needed.")
    written = mapping(filled({written: None} if isinstance(written, str) else written, variables), "settings")
    check = typed_check(written, name) if "type" in written else _named_check(written, name)
    check.where = both(filled(where, variables), check.where)
    # A column's own settings hold for each of its checks that has none of that kind.
    kinds = [("missing_",)] + ([] if check.metric in ("missing", "duplicate") else [("valid_", "invalid_")])
    for kind in kinds if check.metric not in ("row_count", "freshness", "failed_rows", "metric") else ():
        if not any(key.startswith(kind) for key in check.settings):
            check.settings |= filled({k: v for k, v in column.items() if k.startswith(kind)}, variables)
    return check


def _named_check(written: Entry, column: str | None) -> SodaCheck:
    """A check of Soda 4."""
    if len(written) != 1:
        raise ValueError("Its settings must be indented under it.")
    [(kind, body)] = written.items()
    settings = mapping(body, "settings")
    threshold = mapping(settings.pop("threshold", None), "threshold")
    is_percent = threshold.pop("metric", None) == "percent"
    if kind == "freshness":
        settings["unit"] = threshold.pop("unit", "hour")
    stated = []
    for each in [threshold, *filter(None, [mapping(threshold.pop("additional", None), "additional")])]:
        operators, level = thresholds.from_keys(each) or _DEFAULTS.get(kind), each.pop("level", "fail")
        stated += [Threshold(operators, "warning" if level == "warn" else "blocking")] if operators else []
        settings |= each
    metric = to_snake(scalar(settings.pop("function", None), "function")) if kind == "aggregate" else kind
    where, columns = both(settings.pop("filter", None)), _columns(settings, column)
    return SodaCheck(metric, columns, stated, settings, is_percent, where, soda_version=4)


def _columns(settings: dict[str, Any], column: str | None) -> list[Any]:
    names = sequence(settings.pop("columns", None), "columns") or [settings.pop("column", column)]
    return [named_column(scalar(name, "column")) for name in names if name is not None]


def _declare(table: SodaTable, column: Entry, *, checks_schema: bool) -> None:
    name = str(scalar(column.get("name"), "column's name"))
    if "column_expression" in column:
        return
    data_type = column.get("data_type")
    table.declare(name, str(data_type) if data_type and checks_schema else None, column.get("description"))
    if checks_schema and not is_true(column.get("optional")):
        table.must_exist.append(name)
    for key in [key for key in column if key not in _COLUMN_KEYS and not key.startswith(_VALUE_SETTINGS)]:
        table.remarks.skip(f"{table.name}.{name}", {key: column[key]}, "dq has no equivalent.")
