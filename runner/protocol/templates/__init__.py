"""Templates, which make text, and expressions, which make a value. Both are sandboxed Jinja."""

import json
from collections.abc import Mapping
from traceback import walk_tb
from typing import Any

from jinja2 import TemplateSyntaxError, Undefined, UndefinedError, meta, nodes
from jinja2.parser import Parser
from jinja2.runtime import Context

from runner import limits
from runner.errors import InputError, suggestion
from runner.protocol.templates.environment import Metering, Sandbox
from runner.protocol.templates.meter import METER, Meter
from runner.protocol.templates.references import (
    Operands,
    Reference,
    columns_read,
    taken_as_numbers,
    taken_as_truths,
)

__all__ = ["Expression", "Template", "TemplateError", "action_format"]

_SANDBOX = Sandbox()


class TemplateError(InputError):
    """A template or expression cannot be read, or cannot be computed for this context."""


class _Program:
    names: frozenset[str]
    """The top-level names that it reads."""
    columns: frozenset[str]
    """The columns of `item` that it names, those that it can do without included."""
    tested: frozenset[Reference]
    """What it takes for true or false."""
    reckoned: frozenset[Operands]
    """What it takes for numbers."""

    def __init__(self, source: str, label: str) -> None:
        self.source = source
        self.label = label
        if len(source) > limits.TEMPLATE_BYTES:
            raise self._error(f"it is longer than the limit of {limits.TEMPLATE_BYTES:,} characters")
        try:
            tree = self._parse()
            self.columns = columns_read(tree)
            self.tested = self._tested(tree)
            self.reckoned = taken_as_numbers(tree)
            Metering().visit(tree).set_environment(_SANDBOX)
            self.names = frozenset(meta.find_undeclared_variables(tree))
            self._compiled = _SANDBOX.from_string(tree)
        except TemplateSyntaxError as error:
            raise self._error(str(error.message), error.lineno) from None
        except (RecursionError, MemoryError, SyntaxError, ValueError) as error:
            # Python's own compiler refuses these: too many nested blocks, a stray `break`, an endless number.
            cause = error.msg if isinstance(error, SyntaxError) else "it is nested too deeply or is too large"
            raise self._error(cause) from None
        self._uses_globals = any(name.name in _SANDBOX.globals for name in tree.find_all(nodes.Name))

    def _parse(self) -> nodes.Template:
        return _SANDBOX.parse(self.source)

    def _tested(self, tree: nodes.Template) -> frozenset[Reference]:
        return taken_as_truths(tree)

    def _run(self, values: Mapping[str, Any]) -> tuple[str, Context]:
        parent: Any = {**_SANDBOX.globals, **values} if self._uses_globals else values
        context = Context(_SANDBOX, parent, None, {})
        token = METER.set(Meter())
        try:
            return _SANDBOX.concat(self._compiled.root_render_func(context)), context
        except Exception as error:  # a template is a program, and may fail as any program does
            raise self._error(self._cause(error, values), self._line(error)) from None
        finally:
            METER.reset(token)

    def _cause(self, error: Exception, values: Mapping[str, Any]) -> str:
        if isinstance(error, RecursionError):
            return "it is nested too deeply"
        cause = str(error)[:500] or type(error).__name__
        if isinstance(error, UndefinedError) and cause.endswith("' is undefined"):
            name = cause.split("'")[1]
            known = [key for key in values if not key.startswith("_")]
            for holder in ("item", "vars"):
                if isinstance(values.get(holder), dict) and name in values[holder]:
                    return f"{cause}. Did you mean '{holder}.{name}'?"
            return f"{cause}. {suggestion(name, known)}"
        return cause

    def _line(self, error: Exception) -> int | None:
        lines = [
            line
            for frame, line in walk_tb(error.__traceback__)
            if frame.f_globals.get("__jinja_template__") is self._compiled
        ]
        return self._compiled.get_corresponding_lineno(lines[-1]) if lines else None

    def _error(self, cause: str, line: int | None = None) -> TemplateError:
        # A label that holds a line already is a key in a draft.
        place = self.label if line is None or ", line " in self.label else f"{self.label}, line {line}"
        return TemplateError(f"{place}: {cause}")


class Template(_Program):
    def render(self, context: Mapping[str, Any]) -> str:
        """`context["_shuffle"]` seeds the `shuffle` filter."""
        text = self._run(context)[0]
        if not text.isascii():
            try:
                text.encode()
            except UnicodeEncodeError:
                raise self._error("it makes half of a surrogate pair, which is not text") from None
        return text


class Expression(_Program):
    def _parse(self) -> nodes.Template:
        if self.source.lstrip().startswith("{{"):
            raise self._error("this is an expression, so write it without {{ }}")
        parser = Parser(_SANDBOX, self.source, state="variable")
        expression = parser.parse_expression()
        if not parser.stream.eos:
            stray = parser.stream.current
            hint = " To compare, write ==." if stray.type == "assign" else ""
            raise TemplateSyntaxError(f"the expression ends before '{stray.value}'.{hint}", stray.lineno)
        return nodes.Template([nodes.Assign(nodes.Name("_result", "store"), expression, lineno=1)], lineno=1)

    def _tested(self, tree: nodes.Template) -> frozenset[Reference]:
        return taken_as_truths(tree, *(result.node for result in tree.find_all(nodes.Assign)))

    def _line(self, error: Exception) -> None:
        return None

    def evaluate(self, context: Mapping[str, Any]) -> Any:
        value = self._run(context)[1].vars["_result"]
        if isinstance(value, Undefined):
            raise self._error(self._cause(UndefinedError(value._undefined_message), context))
        return value


def action_format(schema: dict[str, Any], *, status: bool) -> str:
    """The instruction that templates see as `action_format`. Frozen studies depend on its exact words."""
    instruction = (
        "End your reply with one JSON object, with nothing after it. "
        f"It must fit this JSON Schema:\n{json.dumps(schema, ensure_ascii=False)}"
    )
    if status:
        instruction += (
            '\nThe object may also have a "status": "done" (the default), "impossible" if the task cannot '
            'be done, "gave_up" if you stop without doing it, or "refused" if you decline to. '
            'With any status but "done", the other keys may be left out.'
        )
    return instruction
