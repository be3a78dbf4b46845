"""Whether an action's field is the expected value."""

import json
from decimal import Decimal, InvalidOperation
from typing import Any

from runner.protocol.expected import folded, member, read_literal, read_number
from runner.scoring.final_json import Action


def _exactly(text: str) -> Decimal:
    try:
        return Decimal(text)
    except InvalidOperation:  # an exponent beyond any that could be expected
        return Decimal("1e-999999")


_EXACT = json.JSONDecoder(parse_float=_exactly, parse_int=Decimal)


def matches(action: Action, field: str, expected: str | list[str], match: str) -> bool:
    """`expected` is in the form that `parse_expected` gives."""
    if field not in action.value:
        return False
    value = action.value[field]
    if isinstance(value, float) or (match == "set" and isinstance(value, list)):
        value = _EXACT.decode(action.text)[field]
    return is_expected(value, expected, match)


def is_expected(value: Any, expected: str | list[str], match: str) -> bool:
    if isinstance(expected, list):
        return _members(value if isinstance(value, list) else [value], expected) == set(expected)
    if isinstance(value, str):
        if match == "number":
            return read_number(value) == Decimal(expected)
        if match == "text":
            return folded(value) == folded(expected)
        return value in (expected, expected.strip())
    if isinstance(value, bool) or value is None:
        return member(value) == folded(expected)
    if isinstance(value, int | float | Decimal):
        return Decimal(str(value)) == (Decimal(expected) if match == "number" else _json_number(expected))
    try:
        return _same(value, read_literal(expected.strip()), match)
    except ValueError:
        return False


def _members(values: list[Any], expected: list[str]) -> set[str | None]:
    """A number stands for the member that spells it, so that 1.5 is the 1.50 of a spreadsheet."""
    if all(isinstance(value, str) for value in values):
        return set(map(member, values))
    spellings = {member(number): text for text in expected if (number := _json_number(text)) is not None}
    return {
        member(value) if isinstance(value, str) else spellings.get(member(value) or "", member(value))
        for value in values
    }


class _Comparable:
    """Makes == follow the match rule, so that `action.answer == expected` agrees with the score."""

    normal: str | list[str]
    match: str

    def __eq__(self, value: object) -> bool:
        if value is not None and not isinstance(value, str | int | float | list | dict):
            return NotImplemented
        return is_expected(value.normal if isinstance(value, _Comparable) else value, self.normal, self.match)

    def __ne__(self, value: object) -> bool:
        return not self == value


class _Number(_Comparable, float):
    __hash__ = float.__hash__

    def __str__(self) -> str:
        return str(self.normal)


class _Text(_Comparable, str):
    __hash__ = str.__hash__


class _Members(_Comparable, list[str]):
    def __contains__(self, value: object) -> bool:
        return _members([value], list(self)) <= set(self)


def comparable(expected: str | list[str] | None, match: str) -> Any:
    """An expected value as expressions see it: a number, text or list."""
    if expected is None:
        return None
    value = (
        _Members(expected)
        if isinstance(expected, list)
        else (_Number if match == "number" else _Text)(expected)
    )
    value.normal, value.match = expected, match
    return value


def _json_number(text: str) -> Decimal | None:
    """The number, if JSON would spell it so: the code 007 is not the number 7."""
    try:
        number = _EXACT.decode(text)
    except ValueError, RecursionError:
        return None
    return number if isinstance(number, Decimal) else None


def _same(value: Any, wanted: Any, match: str) -> bool:
    if isinstance(value, list):
        fits = isinstance(wanted, list) and len(value) == len(wanted)
        return fits and all(_same(*pair, match) for pair in zip(value, wanted, strict=True))
    if isinstance(value, dict):
        fits = isinstance(wanted, dict) and value.keys() == wanted.keys()
        return fits and all(_same(value[key], wanted[key], match) for key in value)
    if match == "text" and isinstance(value, str) and isinstance(wanted, str):
        return folded(value) == folded(wanted)
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)
