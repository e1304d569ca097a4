"""From a manifest to a DAG's tasks: what each builds, which tests it runs, and which tasks it waits for."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

from dq.airflow.dbt.manifest import TESTS, Manifest, Node, is_relation, meta_of, parents


@dataclass(frozen=True)
class Step:
    """A source, an ephemeral model or a test is a step only if there are tests that no other step runs."""

    node: str
    name: str
    upstream: list[str]
    tests: list[str]
    table: str | None
    schema: str | None
    contract: str | None
    """The ref in the node's `meta.dq_contract`."""


def steps_of(manifest: Manifest, selected: Collection[str] | None = None) -> list[Step]:
    """In dependency order. `selected` are the ids of the nodes and tests that dbt has chosen; by default all."""
    nodes = manifest.nodes
    chosen = {id for id in nodes if (selected is None or id in selected) and nodes[id]["config"].get("enabled", True)}
    after = {id: set(parents(node)) for id, node in nodes.items()}
    tests: dict[str, list[str]] = defaultdict(list)
    for id in sorted(id for id in chosen if nodes[id]["resource_type"] in TESTS):
        tested = [parent for parent in parents(nodes[id]) if parent in chosen]
        owner = _last_built(tested, nodes[id].get("attached_node"), after) if tested else id
        after[owner] |= after[id] - {owner} - _descendants_among(after[id], owner, after)
        tests[owner].append(id)

    built = {id for id in chosen if is_relation(nodes[id]) or nodes[id]["resource_type"] == "function"} | set(tests)
    names = _names({id: nodes[id] for id in built})
    nearest: dict[str, set[str]] = {}
    steps = []
    for id in TopologicalSorter({id: sorted(after[id]) for id in sorted(after)}).static_order():
        upstream = {step for parent in after[id] for step in nearest[parent]}
        nearest[id] = {id} if id in built else upstream
        if id in built:
            node = nodes[id]
            table, schema = (node["alias"], node["schema"]) if is_relation(node) else (None, None)
            steps.append(
                Step(id, names[id], sorted(upstream), tests[id], table, schema, meta_of(node).get("dq_contract"))
            )
    return steps


def _last_built(tested: list[str], attached: str | None, after: Mapping[str, set[str]]) -> str:
    """A test of several nodes runs with one that can wait for the others: if possible, the one that it is on."""
    candidates = sorted(tested, key=lambda id: (id != attached, id.startswith("source.")))
    return next(id for id in candidates if not _descendants_among(tested, id, after))


def _descendants_among(ids: Collection[str], ancestor: str, after: Mapping[str, set[str]]) -> set[str]:
    return {id for id in ids if id != ancestor and ancestor in _ancestors(id, after)}


def _ancestors(id: str, after: Mapping[str, set[str]]) -> set[str]:
    found: set[str] = set()
    waiting = [id]
    while waiting:
        new = after[waiting.pop()] - found
        found |= new
        waiting += new
    return found


def _names(nodes: Mapping[str, Node]) -> dict[str, str]:
    """Where two nodes share a name, each goes by its whole id."""
    short = {id: _legal(_short_name(node)) for id, node in nodes.items()}
    counts = Counter(short.values())
    return {id: name if counts[name] == 1 else _legal(id) for id, name in short.items()}


def _short_name(node: Node) -> str:
    if node["resource_type"] == "source":
        return f"{node['source_name']}_{node['name']}"
    is_version = node["resource_type"] == "model" and node.get("version") is not None
    return f"{node['name']}_v{node['version']}" if is_version else str(node["name"])


def _legal(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)
