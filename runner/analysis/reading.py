"""What an expression reads, found without evaluating it."""

from functools import cache

from jinja2 import Environment, nodes


@cache
def _tree(source: str) -> nodes.Template:
    return Environment().parse(f"{{{{ {source} }}}}")


def _is(node: nodes.Node, name: str) -> bool:
    return isinstance(node, nodes.Name) and node.name == name


def keys_read(source: str, name: str) -> set[str]:
    """Each KEY of `name.KEY` or `name['KEY']`, but for methods that are called and keys that are tested."""
    tree = _tree(source)
    exempt = _exempt(tree)
    keys = {n.attr for n in tree.find_all(nodes.Getattr) if _is(n.node, name) and id(n) not in exempt}
    return keys | {
        node.arg.value
        for node in tree.find_all(nodes.Getitem)
        if _is(node.node, name) and isinstance(node.arg, nodes.Const) and id(node) not in exempt
        if isinstance(node.arg.value, str)
    }


def _exempt(tree: nodes.Template) -> set[int]:
    guards = ("defined", "undefined", "default", "d")
    tested = (node for node in tree.find_all((nodes.Test, nodes.Filter)) if node.name in guards)
    return {id(node.node) for node in tree.find_all(nodes.Call)} | {id(node.node) for node in tested}


def names_read(source: str) -> set[str]:
    return {node.name for node in _tree(source).find_all(nodes.Name)}


def might_read(source: str, name: str, key: str) -> bool:
    tree = _tree(source)
    spelt = {node.attr for node in tree.find_all(nodes.Getattr)}
    spelt |= {node.value for node in tree.find_all(nodes.Const)}
    return name in names_read(source) and (key in spelt or not keys_read(source, name))


def outcomes_named(source: str) -> set[str]:
    """The words that `outcome` is compared with."""
    return {
        constant.value
        for comparison in _tree(source).find_all(nodes.Compare)
        if _is(comparison.expr, "outcome")
        for operand in comparison.ops
        if isinstance(operand.expr, nodes.Const | nodes.List | nodes.Tuple)
        for constant in operand.find_all(nodes.Const)
        if isinstance(constant.value, str)
    }


def is_yes_or_no(source: str) -> bool:
    """Whether its form alone shows that it gives true or false."""

    def boolean(node: nodes.Node) -> bool:
        if isinstance(node, nodes.And | nodes.Or):
            return boolean(node.left) and boolean(node.right)
        return isinstance(node, nodes.Compare | nodes.Not | nodes.Test)

    return all(map(boolean, next(_tree(source).find_all(nodes.Output)).nodes))


def role_fields_read(source: str) -> set[tuple[str, str]]:
    """Each NAME and FIELD of `roles.NAME.FIELD`, with the same exceptions as `keys_read`."""
    tree = _tree(source)
    exempt = _exempt(tree)
    return {
        (node.node.attr, node.attr)
        for node in tree.find_all(nodes.Getattr)
        if isinstance(node.node, nodes.Getattr) and _is(node.node.node, "roles") and id(node) not in exempt
    }


def has_branches(source: str) -> bool:
    return any(_tree(source).find(kind) for kind in (nodes.CondExpr, nodes.And, nodes.Or))
