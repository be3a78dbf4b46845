"""Typed reads of a server's JSON, in which any field may be missing, null or of the wrong kind."""

import json
from typing import Any

import orjson

from runner.money import to_nano

MOST_TOKENS = 10**10
MOST_USD = 10**6


def parse_object(body: str) -> dict[str, Any]:
    """The JSON object in a body, or an empty one."""
    try:
        return mapping(orjson.loads(body))
    except orjson.JSONDecodeError:
        pass
    # A reply cut off inside an emoji, or with -Infinity among its logprobs, was paid for and still counts.
    try:
        lenient = json.loads(body, parse_constant=lambda _: None)
        return mapping(orjson.loads(json.dumps(lenient, ensure_ascii=False).encode(errors="replace")))
    except ValueError, RecursionError:
        return {}


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[dict[str, Any]]:
    return [element for element in value if isinstance(element, dict)] if isinstance(value, list) else []


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def count(value: Any) -> int | None:
    return int(value) if type(value) in (int, float) and 0 <= value <= MOST_TOKENS else None


def number(value: Any) -> float | None:
    """A finite number that is not negative, given as such or as text."""
    try:
        amount = float(value)
    except TypeError, ValueError:
        return None
    return amount if 0 <= amount < float("inf") and not isinstance(value, bool) else None


def nano(value: Any) -> int | None:
    usd = number(value)
    # Servers add up costs in binary, and 0.30000000000000004 must not round up by a nano-dollar.
    return None if usd is None or usd > MOST_USD else to_nano(f"{usd:.14g}")
