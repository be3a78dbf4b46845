"""The JSON object that ends a reply. It is never repaired, and never searched for mid-text."""

import json
import re
from typing import Any, NamedTuple

import orjson

from runner import limits
from runner.protocol.strict_json import TOO_DEEP, DuplicateKey, unique_keys


class Malformed(NamedTuple):
    reason: str
    """One of no_json, text_after_json, invalid_json, duplicate_key, too_deep, schema and status."""
    detail: str


class Action(NamedTuple):
    value: dict[str, Any]
    """An integer beyond 64 bits is the nearest float here."""
    text: str
    """The object as it was written, from which numbers are compared exactly."""


# Read backwards, a quote is escaped if an odd number of backslashes follows it. So only one brace can
# open the object that ends a text, and one pass finds it, whatever prose stands before.
_NEXT_BRACKET = re.compile(r'(?:[^"{}\[\]]++|"(?:[^"]++|"\\(?:\\\\)*+(?!\\))*+")*+([{}\[\]])')
_LOOKS_LIKE_AN_OBJECT = re.compile(r"""\{\s*+(?:["'“‘]|\w++\s*+:)""")
_NO_JSON = Malformed("no_json", "the reply does not end with a JSON object")
_KEY_CHECKER = json.JSONDecoder(object_pairs_hook=unique_keys, parse_int=len, parse_float=len)


def final_json(text: str) -> Action | Malformed:
    text = text.rstrip()
    if text.endswith(("```", "~~~")):
        text = text.rstrip(text[-1]).rstrip()
    if text.endswith("}"):
        return _object_ending(text)
    before, brace, after = text.rpartition("}")
    if _LOOKS_LIKE_AN_OBJECT.search(after):
        return Malformed("invalid_json", "the last object is never closed")
    if not brace:
        return _NO_JSON
    earlier = _object_ending(before + brace)
    if isinstance(earlier, Action):
        return Malformed("text_after_json", f"the object is followed by {after.strip()[:60]!r}")
    return earlier


def _object_ending(text: str) -> Action | Malformed:
    backwards = text[::-1]
    depth = length = 0
    while bracket := _NEXT_BRACKET.match(backwards, length):
        length = bracket.end()
        depth += 1 if bracket[1] in "}]" else -1
        if depth == 0:
            return _parsed(text[-length:])
        if depth > limits.JSON_DEPTH:
            return Malformed("too_deep", TOO_DEEP)
    if _LOOKS_LIKE_AN_OBJECT.search(text):
        return Malformed("invalid_json", "the last object's braces or quotes do not pair up")
    return _NO_JSON


def _parsed(source: str) -> Action | Malformed:
    try:
        value = orjson.loads(source)
        if source.count(":") > len(value):
            _KEY_CHECKER.decode(source)
    except DuplicateKey as error:
        return Malformed("duplicate_key", str(error))
    except orjson.JSONDecodeError as error:
        if not _LOOKS_LIKE_AN_OBJECT.search(source):
            return _NO_JSON
        return Malformed("invalid_json", f"{error.msg}, at {source[error.pos : error.pos + 30]!r}")
    return Action(value, source)
