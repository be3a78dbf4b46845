"""What a parsed template reads from `item`, `vars` and `action`, and what it takes that for."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from jinja2 import nodes


class Reference(NamedTuple):
    holder: str
    key: str

    def __str__(self) -> str:
        return f"{self.holder}.{self.key}" if self.key.isidentifier() else f'{self.holder}["{self.key}"]'


Operands = tuple[Reference, ...]


def _reference(node: nodes.Node | None, holders: tuple[str, ...] = ("item", "vars")) -> Reference | None:
    match node:
        case (
            nodes.Getattr(node=nodes.Name(name=holder), attr=key)
            | nodes.Getitem(node=nodes.Name(name=holder), arg=nodes.Const(value=str(key)))
        ) if holder in holders:
            return Reference(holder, key)
    return None


def columns_read(tree: nodes.Template) -> frozenset[str]:
    methods = {id(call.node) for call in tree.find_all(nodes.Call)}
    found = (_reference(node, ("item",)) for node in tree.find_all(nodes.Expr) if id(node) not in methods)
    return frozenset(column.key for column in found if column)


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


def _is_number(node: nodes.Node) -> bool:
    match node:
        case nodes.Neg():
            return _is_number(node.node)
        case nodes.List() | nodes.Tuple():
            return bool(node.items) and all(map(_is_number, node.items))
    return isinstance(node, nodes.Const) and isinstance(node.value, int | float)


def _operations(tree: nodes.Template) -> Iterator[tuple[nodes.Node, nodes.Node, bool]]:
    """Each pair of operands, with whether the operator gives two texts another result than two numbers."""
    for node in tree.find_all(nodes.BinExpr):
        if isinstance(node, nodes.Add | nodes.Mul):
            yield node.left, node.right, True
    for comparison in tree.find_all(nodes.Compare):
        sides = pairwise([comparison.expr, *(operand.expr for operand in comparison.ops)])
        for (left, right), operand in zip(sides, comparison.ops, strict=True):
            yield left, right, operand.op in ("lt", "lteq", "gt", "gteq")


def taken_as_numbers(tree: nodes.Template) -> frozenset[Operands]:
    """What it sets against a number, a truth value or a field of the action, or adds up or puts in order."""
    found: set[Operands] = set()
    for left, right, reckons in _operations(tree):
        for one, other in ((left, right), (right, left)):
            if not (reference := _reference(one)):
                continue
            if _is_number(other):
                found.add((reference,))
            elif partner := _reference(other, ("action", "item", "vars") if reckons else ("action",)):
                found.add((reference, partner))
    return frozenset(found)
