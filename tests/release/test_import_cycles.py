"""No two files import each other at run time, directly or through others. Imports inside functions count."""

import ast
from pathlib import Path

import dq

PACKAGE = Path(dq.__file__).parent


def imported_names(node):
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "Write imports from the top of the package."
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    else:
        only_for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
        for child in node.orelse if only_for_types else ast.iter_child_nodes(node):
            yield from imported_names(child)


def import_graph(package):
    """From each module to the package's modules that it imports."""
    names = {path: ".".join(path.relative_to(package.parent).with_suffix("").parts) for path in package.rglob("*.py")}
    files = {name.removesuffix(".__init__"): path for path, name in sorted(names.items())}
    graph = {}
    for module, path in files.items():
        imported = imported_names(ast.parse(path.read_text(encoding="utf-8")))
        graph[module] = {name if name in files else name.rpartition(".")[0] for name in imported} & files.keys()
    return graph


def cycles(graph):
    """The shortest cycle through each module that is in one."""
    found = {}
    for start in graph:
        paths, seen = [[start]], set()
        for path in paths:
            if start in graph[path[-1]]:
                found.setdefault(frozenset(path), " -> ".join([*path, start]))
                break
            paths += [[*path, name] for name in sorted(graph[path[-1]] - seen)]
            seen |= graph[path[-1]]
    return list(found.values())


def test_dq_has_no_import_cycle():
    assert cycles(import_graph(PACKAGE)) == []


def test_a_cycle_through_a_function_is_found_and_one_for_types_alone_is_not(tmp_path):
    (tmp_path / "p").mkdir()
    sources = {
        "a": "from p.b import name",
        "b": "def late():\n    from p import c",
        "c": "import p.a\nif TYPE_CHECKING:\n    import p.d",
        "d": "import p.c",
    }
    for name, source in sources.items():
        (tmp_path / f"p/{name}.py").write_text(source)
    assert cycles(import_graph(tmp_path / "p")) == ["p.a -> p.b -> p.c -> p.a"]
