"""Finding the outputs of a Jinja template that come from values, and not from its author.

Values stay real in the template, so tests, filters and loops work. Only printing one is changed, by these filters.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import TypeVar

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

Key = TypeVar("Key")

BIND, BIND_EACH, AS_SQL = "dq_bind", "dq_bind_each", "dq_sql"

_MUTATORS = ("add", "append", "extend", "insert", "setdefault", "update")
_ENDS_IN_OPERATOR = re.compile(r"\s(=|<>|!=|[<>]=?|I?LIKE|IN)\s*$", re.IGNORECASE)
_LOOP_ITEM = "an item of the loop"


class Source(IntEnum):
    """Where an expression's value comes from. An expression has the highest source among its parts."""

    AUTHOR = 0
    PARTITION_KEY = 1
    ARGUMENT = 2


class OutputBinder(NodeTransformer):
    """Rewrites one template, and then each that it includes or imports."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._scope = dict(sources)
        self._anywhere = dict(sources)
        """Each name's highest source in any scope, which is all that is known in an included template."""
        self._mutated: dict[str, Source] = {}
        self._passed: dict[tuple[str, int | str], Source] = {}
        """By macro, and by the position or keyword of its argument."""
        self._macros = {"caller", "super", "self"}
        self._only_called: set[str] = set()
        self._is_included = False
        self._bind_outputs = False

    def rewrite(self, template: nodes.Template) -> None:
        own = {macro.name for macro in template.find_all(nodes.Macro)}
        self._macros |= own | {each.target for each in template.find_all(nodes.Import)}
        for each in template.find_all(nodes.FromImport):
            self._macros |= {name if isinstance(name, str) else name[1] for name in each.names}
        called = {id(call.node) for call in template.find_all(nodes.Call)}
        passed_on = {name.name for name in template.find_all(nodes.Name) if id(name) not in called}
        includes = template.find(nodes.Include) or template.find(nodes.Extends)
        self._only_called = set() if self._is_included or includes else own - passed_on
        self._scope = dict(self._anywhere)
        # A macro or a loop's body can print what a later line assigns, so go on until nothing more is learnt.
        self._bind_outputs = False
        known: object = None
        while known != (known := [dict(each) for each in (self._scope, self._mutated, self._passed)]):
            self.generic_visit(template)
        self._bind_outputs = True
        self.generic_visit(template)
        self._is_included = True

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        self.generic_visit(node)
        if self._bind_outputs:
            node.nodes = [self._printed(each) for each in node.nodes]
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        """`'AND town = ' ~ town` is SQL with a value in it, while `'%' ~ town ~ '%'` is one value."""
        self.generic_visit(node)
        texts = (part.value for part in node.nodes if isinstance(part, nodes.Const) and isinstance(part.value, str))
        if not (self._bind_outputs and any(map(_ENDS_IN_OPERATOR.search, texts))):
            return node
        node.nodes = [self._printed(part) for part in node.nodes]
        return _filtered(node, AS_SQL)

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node:
        self.generic_visit(node)
        if isinstance(node.target, nodes.NSRef):
            _raise_to(self._mutated, node.target.name, self._source(node.node))
        for name in _names(node.target):
            _raise_to(self._scope, name, self._source(node.node))
            _raise_to(self._anywhere, name, self._source(node.node))
        return node

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        self.generic_visit(node)
        given: dict[int | str, nodes.Expr] = dict(enumerate(node.args))
        given |= {each.key: each.value for each in node.kwargs}
        given |= {key: spread for key, spread in (("*", node.dyn_args), ("**", node.dyn_kwargs)) if spread}
        for key, value in given.items():
            if isinstance(node.node, nodes.Name):
                _raise_to(self._passed, (node.node.name, key), self._source(value))
            elif isinstance(node.node, nodes.Getattr) and node.node.attr in _MUTATORS:
                for name in _names(node.node.node):
                    _raise_to(self._mutated, name, self._source(value))
        return node

    def visit_For(self, node: nodes.For) -> nodes.Node:
        return self._within(node, dict.fromkeys([*_names(node.target), _LOOP_ITEM], self._source(node.iter)))

    def visit_With(self, node: nodes.With) -> nodes.Node:
        pairs = zip(node.targets, node.values, strict=True)
        return self._within(node, {name: self._source(value) for target, value in pairs for name in _names(target)})

    def visit_CallBlock(self, node: nodes.CallBlock) -> nodes.Node:
        return self._within(node, {argument.name: Source.ARGUMENT for argument in node.args})

    def visit_Macro(self, node: nodes.Macro) -> nodes.Node:
        names = [argument.name for argument in node.args]
        sources = dict.fromkeys([*names, "varargs", "kwargs"], Source.ARGUMENT)
        if node.name in self._only_called:
            for position, name in enumerate(names):
                passed = (self._passed.get((node.name, key), Source.AUTHOR) for key in (position, name, "*", "**"))
                sources[name] = max(*passed, *map(self._source, node.defaults))
        return self._within(node, sources)

    def _within(self, node: nodes.Node, sources: dict[str, Source]) -> nodes.Node:
        outer, self._scope = self._scope, self._scope | sources
        for name, source in sources.items():
            _raise_to(self._anywhere, name, source)
        self.generic_visit(node)
        self._scope = outer
        return node

    def _printed(self, node: nodes.Expr) -> nodes.Expr:
        if not (source := self._source(node)):
            return node
        if isinstance(node, nodes.CondExpr):
            node.expr1, node.expr2 = self._printed(node.expr1), node.expr2 and self._printed(node.expr2)
            return node
        if isinstance(node, nodes.Filter) and node.name == "join" and node.node and not node.kwargs:
            node.node = _filtered(node.node, BIND_EACH, source)
            node.args = [self._printed(argument) for argument in node.args]
            return node
        return _filtered(node, BIND, source)

    def _source(self, node: nodes.Node | None) -> Source:
        match node:
            case None | nodes.Call(node=nodes.Name(name="range")):
                return Source.AUTHOR
            case nodes.Call(node=nodes.Name(name=name) | nodes.Getattr(node=nodes.Name(name=name))) if (
                name in self._macros or (name == "loop" and isinstance(node.node, nodes.Name))
            ):
                # A macro gives SQL, whose values it has bound itself.
                return Source.AUTHOR
            case nodes.Name(name=name):
                return max(self._scope.get(name, Source.AUTHOR), self._mutated.get(name, Source.AUTHOR))
            case nodes.Getattr(attr="partition_key") | nodes.Getitem(arg=nodes.Const(value="partition_key")):
                return max(Source.PARTITION_KEY, self._source(node.node))
            case nodes.Getattr(node=nodes.Name(name="loop"), attr="previtem" | "nextitem"):
                return self._scope.get(_LOOP_ITEM, Source.AUTHOR)
            case nodes.Getitem():
                return self._source(node.node)
            case nodes.CondExpr():
                return max(self._source(node.expr1), self._source(node.expr2))
        return max(map(self._source, node.iter_child_nodes()), default=Source.AUTHOR)


def _filtered(node: nodes.Expr, name: str, *sources: Source) -> nodes.Expr:
    arguments = [nodes.Const(int(source)) for source in sources]
    return nodes.Filter(node, name, arguments, [], None, None, lineno=node.lineno)


def _names(node: nodes.Node) -> Iterable[str]:
    return [each.name for each in (node, *node.find_all(nodes.Name)) if isinstance(each, nodes.Name)]


def _raise_to(sources: dict[Key, Source], key: Key, source: Source) -> None:
    sources[key] = max(source, sources.get(key, Source.AUTHOR))
