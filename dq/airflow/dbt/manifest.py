"""What dq reads from dbt's manifest.json."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from dq.core.errors import UsageError

TESTS = ("test", "unit_test")

Node = Mapping[str, Any]
"""An entry of the manifest: a model, seed, snapshot, function, source, test or macro."""


@dataclass(frozen=True, repr=False)
class Manifest:
    project_name: str
    nodes: Mapping[str, Node]
    macros: Mapping[str, Node]

    @classmethod
    def read(cls, path: Path) -> Manifest:
        try:
            document = json.loads(path.read_bytes())
            others = (document.get(part) or {} for part in ("sources", "unit_tests", "functions"))
            nodes = {id: node for part in (document["nodes"], *others) for id, node in part.items()}
            return cls(document["metadata"]["project_name"], nodes, document["macros"])
        except (ValueError, KeyError, TypeError):
            raise UsageError(
                f"{path} is not a manifest of dbt 1.6 or later. Write it again with `dbt parse`."
            ) from None

    def macros_behind(self, users: Iterable[Node]) -> list[Node]:
        """The macros that these nodes or macros call, directly or not."""
        found: dict[str, Node] = {}
        waiting = list(users)
        while waiting:
            for id in waiting.pop()["depends_on"].get("macros", ()):
                if id not in found and id in self.macros:
                    found[id] = self.macros[id]
                    waiting.append(found[id])
        return list(found.values())

    def jinja_of(self, node: Node) -> str:
        """All that dbt renders to compile the node, with the ephemeral models that it takes in."""
        inlined, waiting = {}, [node]
        while waiting:
            each = waiting.pop()
            inlined[each["unique_id"]] = each
            waiting += [self.nodes[id] for id in parents(each) if id not in inlined and is_ephemeral(self.nodes[id])]
        macros = self.macros_behind(inlined.values())
        return "\n".join([*(each["raw_code"] for each in inlined.values()), *(macro["macro_sql"] for macro in macros)])


def parents(node: Node) -> list[str]:
    listed = (node.get("depends_on") or {}).get("nodes", ())
    return [id for id in dict.fromkeys(listed) if not id.startswith(("metric.", "semantic_model."))]


def kind_of(node: Node) -> str:
    """A model's materialization; for anything else, its type."""
    return str(node["config"]["materialized"] if node["resource_type"] == "model" else node["resource_type"])


def is_ephemeral(node: Node) -> bool:
    return kind_of(node) == "ephemeral"


def is_relation(node: Node) -> bool:
    """Whether building it leaves a table or a view."""
    return node["resource_type"] in ("model", "seed", "snapshot") and not is_ephemeral(node)


def meta_of(node: Node) -> Mapping[str, Any]:
    return {**(node.get("meta") or {}), **(node["config"].get("meta") or {})}


def selector(node: Node) -> str:
    """A node's full name alone would select a folder of that name too."""
    # Spaces and commas separate selectors, so they become wildcards.
    name, file = (
        re.sub(r"[ ,\[\]+@:]", "?", text) for text in (".".join(node["fqn"]), PurePath(node["original_file_path"]).name)
    )
    return f"fqn:{name},file:{file},resource_type:{node['resource_type']}"
