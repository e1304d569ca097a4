"""Whether publishing a model's compiled SQL does all that dbt would do. Whatever is not known here is left to dbt."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dq.airflow.dbt.manifest import Manifest, Node, kind_of
from dq.airflow.dbt.profile import Profile
from dq.sql.columns import Column, Relation

_ADAPTERS = ("postgres", "duckdb")
_STRATEGIES = (None, "default", "append", "delete+insert", "merge")
_ON_SCHEMA_CHANGE = (None, "ignore", "fail", "append_new_columns", "sync_all_columns")
_KEPT = {"materialized", "incremental_strategy", "unique_key", "on_schema_change", "full_refresh"}
_NO_EFFECT_ON_A_BUILD = {
    *("enabled", "alias", "schema", "database", "tags", "meta", "group", "docs", "access", "quoting", "freshness"),
    *("event_time", "lookback", "on_configuration_change", "static_analysis", "column_types"),
}
_SESSION_SETTINGS = (
    *("role", "search_path", "attach", "extensions", "settings", "config_options", "secrets", "plugins"),
    *("filesystems", "remote", "use_credential_provider", "is_ducklake"),
)
_ASKS_FOR_THE_COMMAND = re.compile(r"flags\.WHICH|invocation_args_dict|selected_resources")


def reasons_for_dbt(node: Node, manifest: Manifest, profile: Profile) -> Iterator[str]:
    """Why dbt has to build the node itself. With no reason, dq can publish it."""
    kind, config = kind_of(node), node["config"]
    if kind not in ("table", "incremental"):
        yield f"its materialization is {kind}"
        return
    if node["language"] != "sql":
        yield f"it is written in {node['language']}"
    if profile.adapter not in _ADAPTERS:
        yield f"dq publishes models only on {' and '.join(_ADAPTERS)}"
    for key, value in config.items():
        is_set = value["enforced"] if key == "contract" else value not in (None, [], {}, "")
        if is_set and key not in _KEPT | _NO_EFFECT_ON_A_BUILD:
            yield f"its config has {key}"
    if kind == "incremental":
        for key, known in (("incremental_strategy", _STRATEGIES), ("on_schema_change", _ON_SCHEMA_CHANGE)):
            if config.get(key) not in known:
                yield f"its {key} is {config[key]}"
        if not all(re.fullmatch(r"\w+", key) for key in unique_key(node)):
            yield "its unique_key is not a list of plain column names"
    if profile.adapter == "postgres" and (name := f"{node['schema']}.{node['alias']}") != name.lower():
        yield "its name has capital letters"
    if _ASKS_FOR_THE_COMMAND.search(manifest.jinja_of(node)):
        yield "its SQL depends on the command that dbt is given"
    yield from (f"the profile has {key}" for key in _SESSION_SETTINGS if profile.output.get(key))
    if any(other["resource_type"] == "operation" for other in manifest.nodes.values()):
        yield "the project has on-run-start or on-run-end hooks"
    yield from (f"the project has its own macro {name}" for name in _overridden_macros(kind, manifest, profile.adapter))


def unique_key(node: Node) -> tuple[str, ...]:
    """The columns by which an incremental model replaces rows. An append has none."""
    config = node["config"]
    stated = () if config.get("incremental_strategy") == "append" else config.get("unique_key") or ()
    return (stated,) if isinstance(stated, str) else tuple(stated)


def reasons_in_columns(node: Node, batch: Relation, target: Relation) -> Iterator[str]:
    """For an incremental model: the changes of columns that dq leaves to dbt's `on_schema_change`."""
    policy = node["config"].get("on_schema_change") or "ignore"
    for stored in target.columns:
        column = batch.find(stored.name)
        if column is None:
            yield f"it no longer has the column {stored.name}"
        elif column.type != stored.type and (policy != "ignore" or _has_length(stored)):
            yield f"its column {stored.name} changes from {stored.type} to {column.type}"
    if policy == "fail":
        yield from (f"it has the new column {c.name}" for c in batch.columns if not target.find(c.name))


def _has_length(column: Column) -> bool:
    """dbt widens such a column, whatever `on_schema_change` says."""
    return column.kind == "text" and "(" in column.type


def _overridden_macros(kind: str, manifest: Manifest, adapter: str) -> list[str]:
    """The macros of the project and its packages that take the place of one which dbt builds the model with."""
    built_in = {"dbt", f"dbt_{adapter}"}
    # A strategy's macro is looked up by its name, so no materialization is known to call it.
    entry = re.compile(rf"materialization_{kind}_(default|{adapter})" + (r"|get_incremental_\w+" * (kind != "table")))
    entries = [m for m in manifest.macros.values() if m["package_name"] in built_in and entry.fullmatch(m["name"])]
    used = {_undispatched(macro["name"]) for macro in (*entries, *manifest.macros_behind(entries))}
    used.add(f"materialization_{kind}_{adapter}")
    others = (macro["name"] for macro in manifest.macros.values() if macro["package_name"] not in built_in)
    return sorted(name for name in others if _undispatched(name) in used)


def _undispatched(name: str) -> str:
    return name.rpartition("__")[2]
