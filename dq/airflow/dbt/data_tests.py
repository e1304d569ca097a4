"""A model's dbt tests as a contract. Each test becomes a rule, or its own SQL as a `query`, or stays dbt's to run."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from uuid import uuid4

from dq.airflow.dbt.manifest import Manifest, Node, is_ephemeral, kind_of, meta_of, parents
from dq.contracts.contract import Contract
from dq.contracts.edit.draft import Draft, DraftCheck, id_from
from dq.contracts.edit.editing import from_draft
from dq.contracts.importers.dbt.translation import Translator
from dq.core.names import TableName
from dq.core.report import Skipped
from dq.rules import registry
from dq.sql import guard

_PLAIN_CONFIG = {"fail_calc": "count(*)", "limit": None, "sql_header": None}
# The old table, or none, would answer these.
_READS_THE_WAREHOUSE = re.compile(r"run_query|\bstatement\s*\(|load_\w*relation|adapter\.(get|list|check)_")
# dbt works these out, in braces or not.
_JINJA = re.compile(r"\{[{%]|\b(env_var|var|doc)\s*\(")
_LITERAL = re.compile(r"-?\d+(\.\d+)?|'[^']*'")


@dataclass
class SortedTests:
    checks: list[DraftCheck] = field(default_factory=list)
    as_sql: list[Node] = field(default_factory=list)
    """Those that no rule covers in full, and whose SQL can run on the staged rows once dbt has compiled it."""
    for_dbt: list[tuple[Node, str]] = field(default_factory=list)
    """Those that dbt runs once the table is written, each with the reason."""

    def add_compiled(self, test: Node, sql: str, dialect: str) -> None:
        try:
            guard.parse(sql, dialect)
            self.checks += Translator({}).query(sql, test["name"], _thresholds(test))
        except ValueError as error:
            self.for_dbt.append((test, f"dq cannot run its SQL as dbt does: {error}"))


def sort_tests(node: Node, tests: Sequence[Node], manifest: Manifest, *, is_staged: bool) -> SortedTests:
    found = SortedTests()
    # Row rules judge the staged rows, where dbt's tests read the older ones too.
    keeps_old_rows = is_staged and kind_of(node) == "incremental"
    for test in tests:
        config = test["config"]
        special = [key for key, plain in _PLAIN_CONFIG.items() if config.get(key, plain) != plain]
        special += ["store_failures"] if config.get("store_failures") else []
        checks = [] if special else _row_rules(node, test, manifest)
        found.checks += checks
        # dq's `unique` passes a key that has a NULL part, and dbt's does not.
        if checks and not keeps_old_rows and not any(map(_is_combined_key, checks)):
            continue
        if special:
            found.for_dbt.append((test, f"Its config has {special[0]}."))
        elif not is_staged:
            found.for_dbt.append((test, "No rule matches it."))
        elif _READS_THE_WAREHOUSE.search(manifest.jinja_of(test)):
            found.for_dbt.append((test, "Its SQL is worked out from the table."))
        else:
            found.as_sql.append(test)
    return found


def contract_of(node: Node, tests: SortedTests, manifest: Manifest, folder: Path) -> Contract | None:
    """None if there is no check. It is saved in `folder`, because a release of held rows reads it again."""
    if not tests.checks:
        return None
    owner = meta_of(node).get("owner")
    draft = Draft(
        id=".".join(map(id_from, ["dbt", manifest.project_name, *node["unique_id"].split(".")[2:]])),
        dataset=_table(node),
        owner=owner if isinstance(owner, str) else None,
        checks=list({check.model_dump_json(): check for check in tests.checks}.values()),
        extra={"schema": [{"name": node["alias"], "physicalName": _table(node)}]},
    )
    folder.mkdir(parents=True, exist_ok=True)
    written = folder / f"{uuid4().hex}.part"
    contract = from_draft(draft)
    written.write_text(contract.text, encoding="utf-8")
    path = written.replace(folder / f"{draft.id}.v1.yaml")
    left = [Skipped(test["name"], f"dbt runs it, after the write. {reason}") for test, reason in tests.for_dbt]
    return replace(contract, path=path, skipped=(*contract.skipped, *left))


def _row_rules(node: Node, test: Node, manifest: Manifest) -> list[DraftCheck]:
    """The rules that mean what the test does and can name its bad rows; none if there are no such rules."""
    metadata, config = test.get("test_metadata"), test["config"]
    if not metadata or test.get("attached_node") != node["unique_id"]:
        return []
    arguments = {key: value for key, value in metadata["kwargs"].items() if key != "model"}
    macros = manifest.macros_behind([test])
    own = next((macro for macro in macros if macro["name"] == f"test_{metadata['name']}"), None)
    others = [manifest.nodes[id] for id in parents(test)]
    tables = {_reference(other): _table(other) for other in others}
    if (
        own is None
        or any(macro["package_name"] == manifest.project_name for macro in macros)
        # dbt's thresholds count what the test returns, which may be values and not rows.
        or any(config[key].replace(" ", "") != "!=0" for key in ("warn_if", "error_if"))
        or _JINJA.search(json.dumps([list(arguments.values()), config.get("where")]))
        or _has_sql_for_a_value(arguments)
        or len(tables) < len(others)
        or any(is_ephemeral(other) or other["database"] != node["database"] for other in others)
    ):
        return []
    name = metadata["name"] if own["package_name"] == "dbt" else f"{own['package_name']}.{metadata['name']}"
    tables |= {f"{other['package_name']}.{other['name']}": _table(other) for other in others if "alias" in other}
    stated = {
        "test_name": name,
        "arguments": arguments,
        "config": {key: config.get(key) for key in ("severity", "where")},
    }
    try:
        checks = Translator(tables).test(stated, None)
    except ValueError:
        return []
    if any(map(_is_combined_key, checks)):
        # The test's own SQL runs in place of the importer's query.
        checks = [check for check in checks if check.rule != "query"]
    rules = [(registry.build(check.rule, check.params, check.column), check.column) for check in checks]
    is_plain = all(
        rule.level == "row"
        and rule.rule_name != "anomaly"
        and not rule.tolerates_bad_rows
        and all(re.fullmatch(r"\w+", name) for name in rule.judged_columns(column))
        for rule, column in rules
    )
    return checks if is_plain else []


def _is_combined_key(check: DraftCheck) -> bool:
    return check.rule == "unique" and not check.column


def _has_sql_for_a_value(arguments: Mapping[str, object]) -> bool:
    """dbt pastes bounds and unquoted values into its SQL, so they may be columns or expressions."""
    pasted = [arguments.get(key) for key in ("min_value", "max_value")]
    if not (arguments.get("quote", True) and arguments.get("quote_values", True)):
        pasted += [value for listed in arguments.values() if isinstance(listed, list) for value in listed]
    return any(isinstance(value, str) and not _LITERAL.fullmatch(value) for value in pasted)


def _thresholds(test: Node) -> dict[str, str]:
    return {key: test["config"][key] for key in ("severity", "warn_if", "error_if")}


def _reference(node: Node) -> str:
    return ".".join(filter(None, [node.get("source_name"), node["name"]]))


def _table(node: Node) -> str:
    return str(TableName(node.get("identifier") or node["alias"], node["schema"]))
