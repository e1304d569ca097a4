"""A contract for each model, model version, seed, snapshot and source table of dbt's manifest.json."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from pydantic import ValidationError

from dq.contracts.edit.draft import id_from
from dq.contracts.edit.editing import from_draft
from dq.contracts.importers.dbt.generic_tests import Checks
from dq.contracts.importers.dbt.importer import PendingTest, draft_of
from dq.contracts.importers.dbt.properties import DbtDataset, DbtSource, Node
from dq.contracts.importers.dbt.translation import Translator
from dq.contracts.importers.imported import Imported, Remarks
from dq.core.errors import ContractError, suggest
from dq.core.names import TableName, matching, unused

Entry = Mapping[str, Any]

_CONFIG = ("severity", "where", "warn_if", "error_if")


def import_manifest(text: str, source: str, dataset: str | None = None) -> Imported:
    """With `dataset`, only the model or `source.table` of that name, in all its versions."""
    try:
        return _Manifest(json.loads(text)).imported(dataset)
    except (json.JSONDecodeError, RecursionError, ValidationError, KeyError, TypeError, AttributeError):
        raise ContractError(
            f"{source} is not a manifest of dbt 1.5 or later. Write it again with `dbt parse`."
        ) from None


class _Manifest:
    def __init__(self, document: Entry) -> None:
        self._nodes: dict[str, Entry] = {**document["nodes"], **document["sources"]}
        self._project = document["metadata"].get("project_name")
        kinds = ("model", "seed", "snapshot", "source")
        self._datasets = {id: node for id, node in self._nodes.items() if node["resource_type"] in kinds}
        built = Counter(node["database"] for node in self._datasets.values() if node["resource_type"] != "source")
        self._database = built.most_common(1)[0][0] if built else None
        self._tests: defaultdict[str | None, list[Entry]] = defaultdict(list)
        for node in self._nodes.values():
            if node["resource_type"] == "test":
                self._tests[self._tested_by(node)].append(node)

    def imported(self, wanted: str | None) -> Imported:
        names = list(dict.fromkeys(map(_full_name, self._datasets.values())))
        if wanted and not (names := matching(wanted, names)):
            raise ContractError(
                f"The manifest has no {wanted!r}. {suggest(wanted, map(_full_name, self._datasets.values()))}"
            )
        result, chosen = Imported(), set(names)
        translators = {name: self._translator(name) for name in {node["package_name"] for node in self._nodes.values()}}
        for unique_id, (id, version) in sorted(self._refs().items(), key=lambda item: item[1]):
            node = self._datasets[unique_id]
            if _full_name(node) not in chosen:
                continue
            if _is_ephemeral(node):
                tests = [test["name"] for test in self._tests[unique_id]]
                result.remarks.skip(
                    id, {"tests": tests} if tests else "the model", "It is ephemeral, so it has no table."
                )
            else:
                self._add(result, node, id, version, translators)
        for test in () if wanted else self._tests[None]:
            result.remarks.skip("the project", test["name"], "It is not a test of one table.")
        return result

    def _add(self, result: Imported, node: Entry, id: str, version: int, translators: Mapping[str, Translator]) -> None:
        described = Node.model_validate({**node, "columns": list(node["columns"].values())})
        source = DbtSource(name=node["source_name"]) if node["resource_type"] == "source" else None
        tests = [self._pending(test, translators[test["package_name"]]) for test in self._tests[node["unique_id"]]]
        draft = draft_of(DbtDataset(described, source), translators[node["package_name"]], tests)
        draft.id, draft.version, draft.dataset = id, version, self._table(node)
        remarks, label = Remarks(), f"{id}@v{version}"
        for skipped in draft.skipped_tests:
            remarks.skip(".".join(filter(None, [label, skipped.column])), skipped.test, skipped.reason)
        if (latest := str(node.get("latest_version"))).isdecimal() and version > int(latest):
            remarks.differs(
                label, "a prerelease", f"With no version, the ref {id} means the highest, not dbt's latest."
            )
        draft.extra |= {"schema": [{"name": id, "physicalName": draft.dataset}], "quality": remarks.as_rules()}
        try:
            result.add(id, from_draft(draft).document, remarks)
        except ContractError as error:
            result.remarks += remarks
            result.remarks.skip(label, "the whole contract", str(error))

    def _pending(self, test: Entry, translator: Translator) -> PendingTest:
        column = test.get("column_name")
        return PendingTest(column and column.strip('"`'), test["name"], partial(self._checks, test, translator))

    def _checks(self, test: Entry, translator: Translator) -> Checks:
        config, metadata = test["config"], test.get("test_metadata")
        if config.get("fail_calc", "count(*)") != "count(*)":
            raise ValueError("Its fail_calc has no equivalent in dq.")
        if not metadata:
            if not test.get("compiled_code"):
                raise ValueError("Its SQL is Jinja. Import the manifest that `dbt compile` writes.")
            return translator.query(test["compiled_code"], test["name"], config)
        macros = [id.split(".") for id in test["depends_on"]["macros"]]
        package = next((parts[1] for parts in macros if parts[-1] == f"test_{metadata['name']}"), None)
        package = package or metadata.get("namespace") or "dbt"
        if package == self._project:
            raise ValueError("The project defines this test itself.")
        arguments = {key: value for key, value in metadata["kwargs"].items() if key != "model"}
        if isinstance(arguments.get("column_name"), str):
            arguments["column_name"] = arguments["column_name"].strip('"`')
        name = metadata["name"] if package == "dbt" else f"{package}.{metadata['name']}"
        stated = {"test_name": name, "arguments": arguments, "config": {key: config.get(key) for key in _CONFIG}}
        return translator.test(stated, None)

    def _tested_by(self, test: Entry) -> str | None:
        if test.get("attached_node") in self._datasets:
            return str(test["attached_node"])
        parents = [id for id in dict.fromkeys(test["depends_on"].get("nodes", ())) if id in self._datasets]
        if model := (test.get("test_metadata") or {}).get("kwargs", {}).get("model"):
            called = "source('{source_name}', '{name}')"
            sources = (id for id in parents if "source_name" in self._datasets[id])
            parents = [id for id in sources if called.format_map(self._datasets[id]) in model] or parents
        return parents[0] if len(parents) == 1 else None

    def _refs(self) -> dict[str, tuple[str, int]]:
        """Each dataset's contract and version. The project's own models have the first pick of ids."""
        ids: dict[tuple[str, ...], str] = {}
        taken: set[str] = set()
        refs = {}
        for unique_id, node in sorted(self._datasets.items(), key=lambda item: self._rank(item[1])):
            stated = str(node.get("version") if node.get("version") is not None else "")
            is_numbered = stated.isascii() and stated.isdigit() and len(stated) < 10 and stated == str(int(stated))
            name = _full_name(node) + ("" if is_numbered or not stated else f"_v{stated}")
            key = node["resource_type"], node["package_name"], name
            if key not in ids:
                id = id_from(name)
                ids[key] = unused(id_from(f"{key[1]}_{name}"), taken) if id.casefold() in taken else id
                taken.add(ids[key].casefold())
            refs[unique_id] = ids[key], int(stated) if is_numbered else 1
        return refs

    def _rank(self, node: Entry) -> tuple[bool, bool, str]:
        return node["package_name"] != self._project, node["resource_type"] == "source", node["unique_id"]

    def _translator(self, package: str) -> Translator:
        """A `ref` means the package's own model, else the project's, else any."""
        nodes = sorted(
            self._datasets.values(), key=lambda node: (node["package_name"] == package, not self._rank(node)[0])
        )
        return Translator(
            {name: None if _is_ephemeral(node) else self._table(node) for node in nodes for name in _names(node)}
        )

    def _table(self, node: Entry) -> str:
        """The database that dbt builds in is the connection's."""
        database = node["database"] if self._database not in (None, node["database"]) else None
        return str(TableName(node.get("identifier") or node["alias"], node["schema"], database))


def _full_name(node: Entry) -> str:
    return ".".join(filter(None, [node.get("source_name"), node["name"]]))


def _names(node: Entry) -> Iterator[str]:
    for name in (_full_name(node), f"{node['package_name']}.{_full_name(node)}"):
        if node.get("version") is not None:
            yield f"{name}.v{node['version']}"
        if str(node.get("version")) == str(node.get("latest_version")):
            yield name


def _is_ephemeral(node: Entry) -> bool:
    return bool(node["config"].get("materialized") == "ephemeral")
