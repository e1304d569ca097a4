"""The workload's checks as a Soda contract, for its library and for its command."""

import json
from pathlib import Path
from urllib.parse import urlsplit

METRICS = {"not_null": "missing_count", "unique": "duplicate_count", "expression": "failed_rows_count"}


def metric_of(check):
    """The diagnostic that has a row check's count."""
    return METRICS.get(check.kind, "invalid_count")


def write_files(case, folder):
    """The paths of the data source and of the contract."""
    url = urlsplit(case.url)
    if case.engine == "postgres":
        connection = {"host": url.hostname, "port": url.port, "user": url.username, "password": url.password}
        connection["database"], schema = url.path[1:], f"bench{url.path}/public"
    else:
        connection, schema = {"database": case.address, "read_only": True}, "bench/main"
    columns, whole = {}, []
    for check in case.checks:
        kind, body = _check(check, schema)
        on_column = kind in ("missing", "duplicate", "invalid")
        place = columns.setdefault(check.column, []) if on_column else whole
        place.append({kind: body | {"name": check.name, "qualifier": check.name}})
    listed = [{"name": name, "checks": checks} for name, checks in columns.items()]
    source, contract = Path(folder, "soda-source.yml"), Path(folder, "soda-contract.yml")
    source.write_text(json.dumps({"type": case.engine, "name": "bench", "connection": connection}))
    contract.write_text(json.dumps({"dataset": f"{schema}/payments", "columns": listed, "checks": whole}))
    return str(source), str(contract)


def _check(check, schema):
    return {
        "not_null": ("missing", {}),
        "unique": ("duplicate", {}),
        "range": ("invalid", {"valid_min": check.low, "valid_max": check.high}),
        "accepted": ("invalid", {"valid_values": check.values}),
        "regex": ("invalid", {"valid_format": {"name": check.name, "regex": check.pattern}}),
        "foreign_key": (
            "invalid",
            {"valid_reference_data": {"dataset": f"{schema}/customers", "column": check.column}},
        ),
        "freshness": (
            "freshness",
            {"column": check.column, "threshold": {"unit": "hour", "must_be_less_than": check.high}},
        ),
        "row_count": ("row_count", {"threshold": {"must_be_greater_than_or_equal": check.low}}),
        "expression": ("failed_rows", {"expression": f"{check.column} > {check.not_above}"}),
    }[check.kind]
