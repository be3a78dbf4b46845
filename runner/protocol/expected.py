"""Expected values, read once at freeze into the form in which they are compared."""

import ast
import re
import unicodedata
import warnings
from decimal import Decimal
from typing import Any

from runner.protocol.strict_json import parse_json

_LONGEST_NUMBER = 4_000
_SURROGATE = re.compile("[\ud800-\udfff]")
_SPACED = r"[1-9]\d{0,2}(?:[ '’\u00a0\u202f\u2009]\d{3})+"


def _spelling(point: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|{_SPACED}|\d*"
    return re.compile(rf"([-+]?)(?=[{point}]?\d)({whole})(?:[{point}](\d*))?([eE][-+]?\d{{1,3}})?", re.ASCII)


_WITH_POINT = _spelling(point=".", group=",")
_WITH_COMMA = _spelling(point=",", group=".")


def _read(text: str, spelling: re.Pattern[str]) -> Decimal | None:
    if len(text) > _LONGEST_NUMBER or not (found := spelling.fullmatch(text.replace("−", "-"))):
        return None
    sign, whole, fraction, exponent = found.groups("")
    return Decimal(f"{sign}0{''.join(filter(str.isdigit, whole))}.{fraction}{exponent}")


def read_number(text: str) -> Decimal | None:
    """A number with a decimal point and perhaps grouped thousands, exactly."""
    return _read(text.strip(), _WITH_POINT)


def _spelt(number: Decimal) -> str:
    text = f"{number:f}"
    return "0" if not number else text.rstrip("0").rstrip(".") if "." in text else text


def folded(text: str) -> str:
    """Text without its case, spacing or choice of Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold()).split())


def member(value: Any) -> str | None:
    """The form in which an element of a set is compared. A list or an object has none."""
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    if isinstance(value, str):
        return None if _SURROGATE.search(value) else folded(value)
    if isinstance(value, int | float | Decimal):
        number = Decimal(str(value))
        return _spelt(number) if number.is_finite() and abs(number.adjusted()) <= _LONGEST_NUMBER else None
    return None


def read_literal(text: str) -> Any:
    """A value in JSON, or as a template prints it. Raises ValueError for anything else."""
    try:
        return parse_json(text)
    except ValueError:
        try:
            with warnings.catch_warnings(action="ignore"):  # of an unknown escape, which is kept as typed
                return ast.literal_eval(text)
        except (SyntaxError, TypeError, RecursionError, MemoryError) as error:
            raise ValueError(str(error)) from None


def _number(text: str, decimal_comma: bool) -> str:
    with_point, with_comma = _read(text, _WITH_POINT), _read(text, _WITH_COMMA)
    if decimal_comma and with_comma is not None:
        if with_point is not None and with_point != with_comma:
            low, high = sorted((with_point, with_comma), key=abs)
            raise ValueError(
                f"'{text}' could be {_spelt(low)} or {_spelt(high)} in a file with semicolons. "
                f"Write {_spelt(high)}, or {f'{low:f}'.replace('.', ',')}0"
            )
        return _spelt(with_comma)
    if with_point is not None:
        return _spelt(with_point)
    if with_comma is not None:
        raise ValueError(
            f"'{text}' has a decimal comma, which is read only from a file with semicolons. "
            f"Write {_spelt(with_comma)}"
        )
    raise ValueError(f"{text[:60]!r} is not a number. Give the number alone, or use `match: text`")


def _members(text: str, decimal_comma: bool) -> list[str]:
    if not text.startswith("["):
        if (";" in text and "," in text) or (decimal_comma and re.search(r"\d,\d", text)):
            raise ValueError(f"{text[:60]!r} could be split in more than one way. Write a JSON list")
        return sorted({folded(part) for part in re.split("[,;]", text)} - {""})
    try:
        values = read_literal(text)
    except ValueError:
        values = None
    if not isinstance(values, list) or None in (members := set(map(member, values))):
        raise ValueError(f'{text[:60]!r} is not a list of texts or numbers, such as ["a", "b"]')
    return sorted(members)  # type: ignore[arg-type]


def parse_expected(text: str, match: str, *, decimal_comma: bool) -> str | list[str]:
    """The normal form of a rendered `expected`. Raises ValueError with the cause."""
    stripped = text.strip()
    if not stripped:
        raise ValueError("it is empty")
    if match == "number":
        return _number(stripped, decimal_comma)
    if match == "set":
        return _members(stripped, decimal_comma)
    return text if match == "exact" else stripped
