"""What one rendering may use. The template's own steps do the checking, so no signal or thread is needed."""

from contextvars import ContextVar
from time import monotonic
from typing import Any

from jinja2 import StrictUndefined, Undefined
from jinja2.utils import Namespace

from runner import limits

_ELEMENT = 8  # what a list's element counts for, in characters


class Refused(Exception):
    """Something that no template may do. The message is the cause."""


class Meter:
    __slots__ = ("built", "deadline")

    def __init__(self) -> None:
        self.built = 0
        self.deadline = monotonic() + limits.RENDER_SECONDS

    def spend(self, size: int) -> None:
        self.built += size
        if size > limits.RENDERED_CHARACTERS or self.built > limits.BUILT_CHARACTERS:
            raise too_large()
        if monotonic() > self.deadline:
            raise Refused(f"it runs for longer than the limit of {limits.RENDER_SECONDS} seconds")


METER: ContextVar[Meter] = ContextVar("meter")


def too_large() -> Refused:
    return Refused(f"it makes more than the limit of {limits.RENDERED_CHARACTERS:,} characters")


def spend(size: int) -> None:
    METER.get().spend(size)


def size_of(value: Any) -> int:
    """About how long a value is as text. Refuses one whose text would differ from run to run."""
    if isinstance(value, str):
        return len(value)
    if isinstance(value, int):
        return value.bit_length() // 3 + 1
    if value is None or isinstance(value, float):
        return _ELEMENT
    if isinstance(value, range):
        return _ELEMENT * len(value)
    if isinstance(value, list | tuple | dict):
        size = 0
        for element in (*value, *value.values()) if isinstance(value, dict) else value:
            size += _ELEMENT + size_of(element)
            if size > limits.RENDERED_CHARACTERS:
                break
        return size
    if isinstance(value, StrictUndefined):
        value._fail_with_undefined_error()
    if isinstance(value, Undefined):  # an `if` with no `else`
        return 0
    kind: Any = type(value)
    has_only_an_address = kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__
    if has_only_an_address or callable(value) or isinstance(value, set | Namespace):
        raise Refused(f"a {kind.__name__} is not text, a number, a list or a mapping")
    return len(str(value))
