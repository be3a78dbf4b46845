"""A draft's YAML as plain values, with the line that each stands on."""

import re
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from runner import limits
from runner.errors import InputError

Key = tuple[str | int, ...]

_TAG = "tag:yaml.org,2002:"
_ZERO_PADDED = re.compile(r"[-+]?0\d+")
_BARE_TEMPLATE = re.compile(r"(?:^\s*+|[:,-]\s++)\{[{%]")
_NO_BREAK_SPACE_AS_SYNTAX = re.compile("^ *\u00a0|[:-]\u00a0|\u00a0:")
_QUOTE_IT = 'a value that begins with {{ must be in quotes, as in "{{ item.answer }}"'
_TOO_DEEP = f"it is nested deeper than the limit of {limits.DRAFT_DEPTH} levels"
_TOO_MANY = f"it holds more than the limit of {limits.DRAFT_NODES:,} values, counting what aliases repeat"


@dataclass
class Document:
    label: str
    value: Any = None
    lines: dict[Key, int] = field(default_factory=dict)
    typed: dict[Key, str] = field(default_factory=dict)
    """Each scalar as it was typed, before it was taken for a number, a truth value or nothing."""

    def place(self, key: Key) -> str:
        parents = (key[:length] for length in range(len(key), 0, -1))
        line = next((self.lines[parent] for parent in parents if parent in self.lines), None)
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).removeprefix(".")
        return ", ".join(filter(None, (self.label, f"line {line}" if line else "", path)))

    def error(self, key: Key, cause: str) -> InputError:
        return InputError(f"{self.place(key)}: {cause}")


class _Fault(MarkedYAMLError):
    def __init__(self, cause: str, mark: Any) -> None:
        super().__init__(problem=cause, problem_mark=mark)


class _BoundedComposer(Composer):
    nesting = composed = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.warn_double_anchors = False
        self.nesting += 1
        self.composed += 1
        if self.nesting > limits.DRAFT_DEPTH + 1 or self.composed > limits.DRAFT_NODES:
            cause = _TOO_MANY if self.composed > limits.DRAFT_NODES else _TOO_DEEP
            raise _Fault(cause, self.parser.peek_event().start_mark)
        node = super().compose_node(parent, index)
        self.nesting -= 1
        return node


class _Builder:
    def __init__(self, yaml: YAML, document: Document) -> None:
        self._yaml, self._document = yaml, document
        self._values = self._characters = 0

    def _count(self, node: Node, depth: int) -> None:
        self._values += 1
        self._characters += len(node.value) if isinstance(node, ScalarNode) else 0
        if self._values > limits.DRAFT_NODES:
            raise _Fault(_TOO_MANY, node.start_mark)
        if self._characters > 10 * limits.DRAFT_BYTES:
            cause = f"its aliases repeat more than the limit of {10 * limits.DRAFT_BYTES:,} characters"
            raise _Fault(cause, node.start_mark)
        if depth > limits.DRAFT_DEPTH:
            raise _Fault(f"{_TOO_DEEP}, or an alias stands inside its own anchor", node.start_mark)

    def build(self, node: Node, key: Key) -> Any:
        self._count(node, len(key))
        kind = str(node.tag).removeprefix(_TAG)
        if isinstance(node, MappingNode) and kind == "map":
            mapping = {}
            for name, (name_node, value_node) in self._entries(node, len(key)).items():
                self._document.lines[*key, name] = name_node.start_mark.line + 1
                mapping[name] = self.build(value_node, (*key, name))
            return mapping
        if isinstance(node, SequenceNode) and kind == "seq":
            for index, element in enumerate(node.value):
                self._document.lines[*key, index] = element.start_mark.line + 1
            return [self.build(element, (*key, index)) for index, element in enumerate(node.value)]
        if isinstance(node, ScalarNode):
            text = self._document.typed[key] = _text(node)
            # YAML 1.2 has no dates, and 007 is more likely a code than a number.
            if kind in ("str", "timestamp", "value", "merge") or _ZERO_PADDED.fullmatch(text):
                return text
            if kind in ("null", "bool", "int", "float"):
                try:
                    return self._yaml.constructor.construct_object(node)
                except ValueError, LookupError:
                    return text
        raise _Fault(
            f"a draft has no tags such as {kind}. If this is text, put it in quotes", node.start_mark
        )

    def _entries(self, node: Node, depth: int) -> dict[str, tuple[Node, Node]]:
        if not isinstance(node, MappingNode):
            raise _Fault("<< takes an alias of a mapping, or a list of them", node.start_mark)
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for name_node, value_node in node.value:
            self._count(name_node, depth)
            if not isinstance(name_node, ScalarNode):
                raise _Fault(_QUOTE_IT, name_node.start_mark)
            if name_node.tag == f"{_TAG}merge":
                for source in value_node.value if isinstance(value_node, SequenceNode) else [value_node]:
                    self._count(source, depth)
                    for name, entry in self._entries(source, depth + 1).items():
                        merged.setdefault(name, entry)
            elif (name := _text(name_node)) in own:
                first = own[name][0].start_mark.line + 1
                raise _Fault(f"duplicate key '{name}', first given on line {first}", name_node.start_mark)
            else:
                own[name] = name_node, value_node
        return merged | own


def _text(node: ScalarNode) -> str:
    try:
        # JSON's escapes for one character beyond U+FFFF arrive as two halves.
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise _Fault("it holds half of a surrogate pair, which is not text", node.start_mark) from None


def _explained(error: MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    """The line at fault, and the cause in the terms of someone who typed it."""
    number = (error.problem_mark or error.context_mark).line + 1
    begun = error.context_mark.line + 1 if error.context_mark else number
    problem, context, line = str(error.problem), str(error.context), lines[min(number, len(lines)) - 1]
    if isinstance(error, _Fault):
        return number, problem
    if "'\\t'" in problem or "\t" in line[: len(line) - len(line.lstrip())]:
        return number, "YAML is indented and spaced with spaces, and this line has a tab"
    for suspect in range(min(number, len(lines)), max(number - 3, 0), -1):
        if _NO_BREAK_SPACE_AS_SYNTAX.search(lines[suspect - 1]):
            return suspect, "this line has a no-break space, as text copied from a page does. Retype it"
    if line.startswith("```"):
        return number, "this is a Markdown code fence, not YAML. Delete the line"
    if "escape" in problem:
        return number, "a backslash in double quotes begins an escape. Use single quotes, or / in a path"
    if _BARE_TEMPLATE.search(line):
        return number, _QUOTE_IT
    if "quoted scalar" in context:
        return begun, "a quote that opens here is never closed"
    if "simple key" in context:
        return begun, "a key needs a colon and a space after it"
    if "mapping values are not allowed" in problem:
        return number, "check this line's indentation and the colon above it. Text with ': ' needs quotes"
    if "single document" in context:
        return number, "a draft is one YAML document, and a second begins here"
    if "block" in context:
        return number, f"check the indentation and quotes: this does not fit the block from line {begun}"
    return number, f"not valid YAML: {problem}" + (f" ({context} from line {begun})" if error.context else "")


def read_yaml(text: str, label: str) -> Document:
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _BoundedComposer
    document = Document(label)
    try:
        if (root := yaml.compose(text)) is not None:
            document.value = _Builder(yaml, document).build(root, ())
    except MarkedYAMLError as error:
        line, cause = _explained(error, text.split("\n"))
        raise InputError(f"{label}, line {line}: {cause}") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(
            f"{label}, line {line}: delete the control character U+{error.character:04X}"
        ) from None
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        raise InputError(f"{label}: not valid YAML: {error}") from None
    return document
