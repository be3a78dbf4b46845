"""Jinja's sandbox, narrowed so that a template is a pure function of its context, with a bounded cost."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, nodes
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedFormatter
from jinja2.visitor import NodeTransformer

from runner import limits
from runner.errors import suggestion
from runner.protocol.templates.meter import Refused, size_of, spend, too_large
from runner.protocol.templates.operations import (
    FILTERS,
    METHODS,
    TESTS,
    call_method,
    charged,
    operator_cost,
    paced,
    widths,
)


class _TokenLimit(Extension):
    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for count, token in enumerate(stream):
            if count == limits.TEMPLATE_TOKENS:
                cause = f"its tags hold more than the limit of {limits.TEMPLATE_TOKENS:,} words and symbols"
                raise TemplateSyntaxError(cause, token.lineno)
            yield token


class _Formatter(SandboxedFormatter):
    def format_field(self, value: Any, format_spec: str) -> Any:
        spend(widths(format_spec) + size_of(value))
        return super().format_field(value, format_spec)


class _Missing(StrictUndefined):
    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        if isinstance(self._undefined_obj, dict):
            key = str(self._undefined_name)[:100]
            return f"there is no '{key}'. {suggestion(key, self._undefined_obj)}"
        if self._undefined_obj is None:
            return f"'{self._undefined_name}' is asked of something that has no value"
        return super()._undefined_message


def _printable(value: Any) -> Any:
    if type(value) is str:
        spend(len(value))
        return value
    spend(size_of(value))
    return "" if value is None else value


def _timed(value: Any) -> Any:
    spend(0)
    return value


def _joined(pieces: Iterable[str]) -> str:
    kept, size = [], 0
    for piece in pieces:
        size += len(piece)
        if size > limits.RENDERED_CHARACTERS:
            raise too_large()
        kept.append(piece)
    return "".join(kept)


def _named(kwargs: dict[str, Any]) -> list[Any]:
    return [value for name, value in kwargs.items() if name not in ("_loop_vars", "_block_vars")]


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})
    concat = staticmethod(_joined)

    def __init__(self) -> None:
        super().__init__(
            undefined=_Missing,
            finalize=_printable,
            optimized=False,
            keep_trailing_newline=True,
            extensions=[_TokenLimit, "jinja2.ext.loopcontrols"],
        )
        del self.globals["lipsum"]
        self.tests.update(TESTS)
        # No template can spell a name with a space, so only `Metering` reaches these.
        self.filters = {
            **FILTERS,
            "as printed": _printable,
            "as built": charged,
            "as paced": paced,
            "as timed": _timed,
            "as method": self._method,
        }

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Data alone: a method is reached only by calling it, so `item.items` is the column."""
        if isinstance(obj, dict | Mapping):
            try:
                return obj[attribute]
            except KeyError:
                return self.undefined(obj=obj, name=attribute)
        value = super().getattr(obj, attribute)
        if not isinstance(value, Undefined) and callable(value):
            return self.undefined(obj=obj, name=attribute)
        return value

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(argument, str):
            return self.getattr(obj, argument)
        if isinstance(argument, Undefined):
            argument._fail_with_undefined_error()
        return super().getitem(obj, argument)

    def _method(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Undefined):
            owner._fail_with_undefined_error()
        offered = next((names for kind, names in METHODS.items() if isinstance(owner, kind)), frozenset())
        if name not in offered:
            hint = suggestion(name, sorted(offered)) if offered else ""
            raise Refused(f"a template cannot call '{name}' on a {type(owner).__name__}. {hint}".strip())
        if name == "format":
            return partial(_Formatter(self).format, owner)
        return partial(call_method, owner, name)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A macro could double its `varargs` or `kwargs` on each call.
        spend(sum(size_of(arg) for arg in (*args, *_named(kwargs)) if type(arg) in (tuple, dict)))
        if isinstance(function, LoopContext):
            args = tuple(map(paced, args))
        result = super().call(context, function, *args, **kwargs)
        return charged(result) if isinstance(result, str | dict) else result

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        spend(operator_cost(operator, left, right))
        return charged(super().call_binop(context, operator, left, right))


def _through(name: str, node: nodes.Node, *args: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(node, name, list(args), [], None, None, lineno=node.lineno)


class Metering(NodeTransformer):
    """Rewrites a parsed template so that the steps which Jinja's sandbox does not see pass the meter too."""

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        self.generic_visit(node)
        match node:
            case nodes.For():
                node.iter = _through("as paced", node.iter)
            case nodes.Concat():
                node.nodes = [_through("as printed", part) for part in node.nodes]
                return _through("as built", node)
            case nodes.Call(node=nodes.Getattr() as method):
                node.node = _through("as method", method.node, nodes.Const(method.attr))
            case nodes.Tuple(ctx="load") | nodes.List() | nodes.Dict() | nodes.Getitem(arg=nodes.Slice()):
                return _through("as built", node)
            case nodes.Compare():
                return _through("as timed", node)
            case nodes.Filter(name=name) if name not in FILTERS:
                hint = "Use `shuffle`, which is seeded." if name == "random" else suggestion(name, FILTERS)
                raise TemplateSyntaxError(f"there is no filter '{name}'. {hint}", node.lineno)
            case nodes.Include() | nodes.Extends() | nodes.Import() | nodes.FromImport() | nodes.Block():
                cause = "a template stands alone: it has no include, import, extends or block"
                raise TemplateSyntaxError(cause, node.lineno)
            case nodes.AssignBlock(target=target) if not isinstance(target, nodes.Name):
                # Jinja does not check here that the target is a namespace, so it could be the item.
                raise TemplateSyntaxError("a `set` block fills one plain name", node.lineno)
        return node
