"""Random values for a JSON Schema. A draw may miss a rare keyword, so the caller validates each."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import Any
from urllib.parse import unquote

from rstr.xeger import Xeger

DEEPEST = 12
LONGEST = 10_000
_WORDS = ("simulated", "sample", "rehearsal", "placeholder")
_FORMATS = {
    "date": "2027-01-01",
    "date-time": "2027-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "email": "simulated@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_TELLING_KEYWORDS = {
    "object": ("properties", "required", "additionalProperties", "minProperties"),
    "array": ("items", "prefixItems", "minItems", "contains"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}

Schema = dict[str, Any]


@dataclass
class Values:
    root: Schema
    random: Random

    def action(self) -> dict[str, Any]:
        value = self.draw({"type": "object", **self.root})
        return value if isinstance(value, dict) else {}

    def draw(self, given: Any, depth: int = 0) -> Any:
        if depth > DEEPEST:
            return None
        schema = self._flattened(given)
        if "const" in schema:
            return schema["const"]
        if schema.get("enum"):
            return self.random.choice(schema["enum"])
        match self._kind(schema):
            case "object":
                return self._object(schema, depth + 1)
            case "array":
                return self._array(schema, depth + 1)
            case "integer" | "number" as kind:
                return self._number(schema, kind == "integer")
            case "boolean":
                return self.random.random() < 0.5
            case "null":
                return None
        return self._string(schema)

    def _flattened(self, given: Any, depth: int = 0) -> Schema:
        """One schema with references followed and one branch of each choice taken."""
        if not isinstance(given, dict) or depth > DEEPEST:
            return {}
        parts = list(given.get("allOf", ()))
        parts += [self.random.choice(given[key]) for key in ("anyOf", "oneOf") if given.get(key)]
        if "if" in given:
            parts += self.random.choice([[given["if"], given.get("then")], [given.get("else")]])
        if "$ref" in given:
            parts.append(self._target(given["$ref"]))
        schema = {key: given[key] for key in given if key not in ("allOf", "anyOf", "oneOf", "if", "$ref")}
        for part in (self._flattened(part, depth + 1) for part in parts):
            properties = dict(schema.get("properties", {}))
            for name, more in part.get("properties", {}).items():
                properties[name] = {"allOf": [properties[name], more]} if name in properties else more
            required = [*schema.get("required", ()), *part.get("required", ())]
            schema |= part | {
                key: both for key, both in (("properties", properties), ("required", required)) if both
            }
        return schema

    def _target(self, reference: str) -> Any:
        target: Any = self.root
        for part in unquote(reference).partition("#")[2].split("/")[1:]:
            name = part.replace("~1", "/").replace("~0", "~")
            target = target[int(name)] if isinstance(target, list) else target.get(name, {})
        return target

    def _kind(self, schema: Schema) -> str:
        kinds = schema.get("type")
        if kinds:
            return str(self.random.choice(kinds) if isinstance(kinds, list) else kinds)
        return next((kind for kind, keys in _TELLING_KEYWORDS.items() if schema.keys() & keys), "string")

    def _object(self, schema: Schema, depth: int) -> dict[str, Any]:
        properties, other = schema.get("properties", {}), schema.get("additionalProperties")
        # Measures read optional fields too, but a recursive schema must end.
        optional = [name for name in properties if properties[name] is not False and depth <= 3]
        names = list(dict.fromkeys([*schema.get("required", ()), *optional]))[: schema.get("maxProperties")]
        names += [f"key{index}" for index in range(min(schema.get("minProperties", 0) - len(names), LONGEST))]
        return {name: self.draw(properties.get(name, other), depth) for name in names}

    def _array(self, schema: Schema, depth: int) -> list[Any]:
        items = schema.get("items")
        leading = items if isinstance(items, list) else schema.get("prefixItems", [])
        values = [self.draw(part, depth) for part in leading]
        if "contains" in schema:
            values.append(self.draw({"allOf": [items, schema["contains"]]}, depth))
        usual = self.random.randint(1, 3) if depth <= 3 and not leading else 0
        length = int(min(max(schema.get("minItems", 0), usual), schema.get("maxItems", LONGEST), LONGEST))
        for _ in range(20 * length):
            if len(values) >= length:
                break
            value = self.draw(items, depth)
            if not (schema.get("uniqueItems") and value in values):
                values.append(value)
        return values

    def _number(self, schema: Schema, whole: bool) -> int | float:
        low = schema.get("minimum", schema.get("exclusiveMinimum"))
        high = schema.get("maximum", schema.get("exclusiveMaximum"))
        if low is None:
            low = 0 if high is None or high > 0 else high - 100
        if high is None:
            high = low + 100
        step = schema.get("multipleOf", 1 if whole or high - low > 10 else None)
        if step is None:
            return float(f"{self.random.uniform(low, high):.4g}")
        first = math.ceil(low / step)
        number: int | float = round(self.random.randint(first, max(first, math.floor(high / step))) * step, 9)
        return number

    def _string(self, schema: Schema) -> str:
        if "pattern" in schema:
            with suppress(re.error, LookupError):  # a pattern that Python spells otherwise
                return Xeger(self.random).xeger(schema["pattern"])
        if schema.get("format") in _FORMATS:
            return _FORMATS[schema["format"]]
        words = f"{self.random.choice(_WORDS)} {self.random.randrange(100)}"
        return words.ljust(int(min(schema.get("minLength", 0), LONGEST)), ".")[
            -int(schema.get("maxLength", LONGEST)) :
        ]
