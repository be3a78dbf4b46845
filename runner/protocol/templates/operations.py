"""The filters, methods and operators of templates. Each is pure, and is charged to the meter."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, MappingView
from functools import wraps
from hashlib import sha256
from typing import Any

from jinja2 import Undefined, pass_context
from jinja2.filters import FILTERS as JINJA_FILTERS
from jinja2.runtime import Context, LoopContext
from jinja2.utils import Cycler

from runner import limits
from runner.protocol.strict_json import parse_json
from runner.protocol.templates.meter import Refused, size_of, spend

_UNREADABLE = object()
_PERCENT_FIELD = re.compile(r"%(?:\([^)%]*\))?([-#+ \d.*]*)")

METHODS: dict[type, frozenset[str]] = {
    str: frozenset(name for name in dir(str) if not name.startswith("_"))
    - {"encode", "expandtabs", "format_map", "maketrans", "translate"},
    dict: frozenset({"get", "items", "keys", "values"}),
    list: frozenset({"count", "index"}),
    tuple: frozenset({"count", "index"}),
    float: frozenset({"is_integer"}),
    LoopContext: frozenset({"changed", "cycle"}),
    Cycler: frozenset({"next", "reset"}),
}


def widths(spec: str) -> int:
    """The padding and precision that a format's field asks for."""
    return sum(int(digits[:12]) for digits in re.findall(r"[1-9]\d*", spec))


def _formatted(text: Any, *values: Any, **named: Any) -> int:
    specs = _PERCENT_FIELD.findall(str(text))
    if any("*" in spec for spec in specs):
        raise Refused("write a format's width as a number, not as *")
    longest = max(map(size_of, (*values, *named.values())), default=0)
    return sum(widths(spec) + longest for spec in specs)


def _padded(text: Any, width: int = 80, fill: str = " ") -> int:
    return width


def _replaced(text: Any, old: Any, new: Any, count: Any = None) -> int:
    return str(text).count(str(old)) * len(str(new))


def _indented(text: Any, width: int | str = 4, first: bool = False, blank: bool = False) -> int:
    return (len(str(text).splitlines()) + 1) * (len(width) if isinstance(width, str) else width)


def _wrapped(
    text: str, width: int = 79, break_long_words: bool = True, wrapstring: Any = "", **_: Any
) -> int:
    longest_word = max(map(len, text.split()), default=0)
    return (len(text) * len(wrapstring or "\n") + longest_word**2 // 100) // max(width, 1)


def _searched(text: Any, chars: Any = None, *_: Any, **__: Any) -> int:
    return len(str(text)) * len(chars or "") // 1000


def _summed(values: Any, attribute: Any = None, start: Any = 0) -> int:
    return 0 if isinstance(start, int | float) else len(values) * size_of(values) // 100


# A step that can make far more than it is given is charged first, since it cannot be stopped midway.
_FILTER_COSTS: dict[str, Callable[..., int]] = {
    "batch": lambda values, linecount, fill_with=None: linecount * (1 + size_of(fill_with)),
    "center": _padded,
    "format": _formatted,
    "indent": _indented,
    "join": lambda values, d="", attribute=None: len(values) * size_of(d),
    "replace": _replaced,
    "round": lambda value, precision=0, method="common": precision**2,
    "slice": lambda values, slices, fill_with=None: slices * (8 + size_of(fill_with)),
    "sum": _summed,
    "tojson": lambda value, indent=None: (indent or 0) ** 2 * 100,
    "trim": _searched,
    "wordwrap": _wrapped,
}
_METHOD_COSTS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("center", "ljust", "rjust", "zfill"), _padded),
    **dict.fromkeys(("strip", "lstrip", "rstrip", "rfind", "rindex", "rpartition", "rsplit"), _searched),
    "join": lambda text, values: len(text) * len(values),
    "replace": _replaced,
}


def charged(value: Any) -> Any:
    """A step's result, with anything lazy made into a list."""
    if type(value) is str:
        spend(len(value))
        return value
    if isinstance(value, Undefined):
        return value
    if isinstance(value, Iterator | MappingView):
        value = list(paced(value))  # type: ignore[arg-type]
    if isinstance(value, int) and value.bit_length() > limits.INTEGER_BITS:
        raise Refused("it makes a number of more than 4,000 digits")
    spend(size_of(value))
    return value


def paced(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        spend(1)
        yield value


def call_method(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    size_of((args, kwargs))
    if cost := _METHOD_COSTS.get(name):
        spend(max(0, cost(owner, *args, **kwargs)))
    return charged(getattr(owner, name)(*args, **kwargs))


def operator_cost(operator: str, left: Any, right: Any) -> int:
    if operator == "*" and isinstance(left, int) != isinstance(right, int):
        times, repeated = (left, right) if isinstance(left, int) else (right, left)
        return max(0, times) * size_of(repeated) if isinstance(repeated, str | list | tuple) else 0
    if operator == "**" and isinstance(left, int) and isinstance(right, int):
        if (abs(left).bit_length() - 1) * right > limits.INTEGER_BITS:
            raise Refused("it makes a number of more than 4,000 digits")
    elif operator == "%" and isinstance(left, str):
        return _formatted(left, *(right if isinstance(right, tuple) else (right,)))
    return 0


@pass_context
def _shuffle(context: Context, values: Any) -> list[Any]:
    if not isinstance(values, list | tuple | range):
        raise Refused("`shuffle` takes a list. For JSON in a cell, write `| fromjson | shuffle`")
    seed = context.get("_shuffle", "")
    order = sorted(paced(range(len(values))), key=lambda place: sha256(f"{seed}\0{place}".encode()).digest())
    return [values[place] for place in order]


def _to_json(value: Any, indent: int | None = None) -> str:
    # Jinja's own is for web pages: it sorts keys and escapes <, >, & and '.
    if indent is None:
        return json.dumps(value, ensure_ascii=False)
    return "".join(map(charged, json.JSONEncoder(ensure_ascii=False, indent=indent).iterencode(value)))


def _from_json(value: Any) -> Any:
    # So that one template serves a spreadsheet, where a list is text, and JSON, where it is not.
    return parse_json(value) if isinstance(value, str) else value


def _strict(name: str) -> Callable[..., Any]:
    """Jinja's `int` and `float` make 0 of what they cannot read, which would pass for data."""

    def convert(value: Any, default: Any = _UNREADABLE, *args: Any, **kwargs: Any) -> Any:
        number = JINJA_FILTERS[name](value, default, *args, **kwargs)
        if number is _UNREADABLE:
            raise Refused(f"{value!r:.60} is not a number. To put one in its place, write `{name}(0)`")
        return number

    return convert


def _metered(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    cost = _FILTER_COSTS.get(name)
    first = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def metered(*args: Any, **kwargs: Any) -> Any:
        size_of((args[first:], kwargs))
        if cost:
            spend(max(0, cost(*args[first:], **kwargs)))
        return charged(function(*args, **kwargs))

    return metered


TESTS: dict[str, Any] = {
    # Whether something undefined is none is unknown, not false.
    "none": lambda value: bool(value) if isinstance(value, Undefined) else value is None,
    # Jinja's own apply % to whatever they are given, and on text that formats it.
    "odd": lambda value: divmod(value, 2)[1] == 1,
    "even": lambda value: divmod(value, 2)[1] == 0,
    "divisibleby": lambda value, num: divmod(value, num)[1] == 0,
}

_LEFT_OUT = {"random", "pprint", "attr", "urlize", "striptags", "xmlattr"}
_FREE = {"default", "d", "length", "count"}  # they make nothing, and `default` must see what is undefined
_OWN = {
    "shuffle": _shuffle,
    "tojson": _to_json,
    "fromjson": _from_json,
    "int": _strict("int"),
    "float": _strict("float"),
}

FILTERS: dict[str, Any] = {
    name: function if name in _FREE else _metered(name, function)
    for name, function in {**JINJA_FILTERS, **_OWN}.items()
    if name not in _LEFT_OUT
}
