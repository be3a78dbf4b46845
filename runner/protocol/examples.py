"""A stand-in for an action, so that templates that quote one can be rendered before any reply exists."""

from typing import Any

_BY_TYPE = {"number": 1, "integer": 1, "boolean": True, "null": None}


def example_of(schema: Any, root: dict[str, Any] | None = None, depth: int = 0) -> Any:
    if not isinstance(schema, dict) or depth > 8:
        return "example"
    root = root or schema
    if str(reference := schema.get("$ref")).startswith("#/"):
        target: Any = root
        for part in str(reference).split("/")[1:]:
            target = target.get(part) if isinstance(target, dict) else None
        return example_of(target, root, depth + 1)
    if "const" in schema:
        return schema["const"]
    if schema.get("enum"):
        return schema["enum"][0]
    kinds = schema.get("type", "object" if "properties" in schema else None)
    kind = kinds[0] if isinstance(kinds, list) else kinds
    if kind is None and (options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")):
        return example_of(options[0], root, depth + 1)
    if kind == "object":
        return {
            name: example_of(part, root, depth + 1) for name, part in schema.get("properties", {}).items()
        }
    if kind == "array":
        return [example_of(schema.get("items"), root, depth + 1)] * min(max(schema.get("minItems", 1), 1), 20)
    return _BY_TYPE.get(str(kind), "example")
