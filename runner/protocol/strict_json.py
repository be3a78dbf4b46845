"""JSON that can be read in only one way: no key twice, no NaN, and no number rounded unseen."""

import json
import math
from collections import Counter
from typing import Any

from runner import limits

_DIGITS_OF_A_FLOAT = 17


class DuplicateKey(ValueError):
    pass


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise DuplicateKey(f"the key {key[:100]!r} is given twice")
    return mapping


def _integer(text: str) -> int | str:
    return int(text) if len(text) <= 20 and -(2**63) <= int(text) < 2**64 else text


def _fraction(text: str) -> float | str:
    number = float(text)
    digits = text.lower().partition("e")[0].replace(".", "").strip("-0")
    fits = len(digits) <= _DIGITS_OF_A_FLOAT and math.isfinite(number) and (number != 0 or not digits)
    return number if fits else text


def _constant(text: str) -> None:
    raise ValueError(f"{text} is not JSON: write null, or put it in quotes")


DECODER = json.JSONDecoder(
    object_pairs_hook=unique_keys, parse_int=_integer, parse_float=_fraction, parse_constant=_constant
)
"""Keeps a number that 64 bits cannot hold as the text that was typed."""

TOO_DEEP = f"it is nested deeper than the limit of {limits.JSON_DEPTH} levels"


def check_depth(value: Any) -> None:
    level = [value]
    for _ in range(limits.JSON_DEPTH + 1):
        holders = [part for part in level if isinstance(part, dict | list)]
        if not holders:
            return
        level = [part for held in holders for part in (held.values() if isinstance(held, dict) else held)]
    raise ValueError(TOO_DEEP)


def parse_json(text: str) -> Any:
    try:
        value = DECODER.decode(text)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise ValueError(f"{text[:40]!r} is not JSON ({error})") from None
    check_depth(value)
    return value
