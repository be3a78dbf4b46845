"""What a parsed template reads from `item` and `vars`."""

from collections.abc import Iterator

from jinja2 import nodes

Reference = tuple[str, str]
"""Such as ("item", "answer")."""


def _reference(node: nodes.Node | None) -> Reference | None:
    match node:
        case nodes.Getattr(node=nodes.Name(name="item" | "vars" as holder), attr=key):
            return holder, key
        case nodes.Getitem(node=nodes.Name(name="item" | "vars" as holder), arg=nodes.Const(value=str(key))):
            return holder, key
    return None


def columns_read(tree: nodes.Template) -> frozenset[str]:
    methods = {id(call.node) for call in tree.find_all(nodes.Call)}
    found = (_reference(node) for node in tree.find_all(nodes.Expr) if id(node) not in methods)
    return frozenset(key for holder, key in filter(None, found) if holder == "item")


def _deciding(test: nodes.Node | None) -> Iterator[Reference]:
    match test:
        case nodes.And() | nodes.Or():
            yield from _deciding(test.left)
            yield from _deciding(test.right)
        case nodes.Filter(name="default" | "d"):
            yield from _deciding(test.node)
        case _ if reference := _reference(test):
            yield reference


def taken_as_truths(tree: nodes.Template, *results: nodes.Node) -> frozenset[Reference]:
    """What its conditions, and `results`, take for true or false without comparing it."""
    tests = [
        *results,
        *(node.test for node in tree.find_all((nodes.If, nodes.CondExpr, nodes.For))),  # type: ignore[attr-defined]
        *(node.node for node in tree.find_all(nodes.Not)),
    ]
    return frozenset(reference for test in tests for reference in _deciding(test))
