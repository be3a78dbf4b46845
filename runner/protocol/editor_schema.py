"""A JSON Schema of drafts as people write them, short forms included, for editors to complete from."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from runner.protocol.schema.analysis import Measure
from runner.protocol.schema.base import OneOrMore
from runner.protocol.schema.spec import Spec


class _WithShortForms(GenerateJsonSchema):
    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        full = super().function_before_schema(schema)
        if schema["function"]["function"] is OneOrMore.func:
            return {"anyOf": [full["items"], full]}
        if full.get("type") == "string":
            return {"type": ["string", "number", "boolean"]}
        if "$ref" in full and self.resolve_ref_schema(full).get("title") == Measure.__name__:
            return {"anyOf": [{"type": "string"}, full]}
        return full

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> JsonSchemaValue:
        return {"type": "string"}  # the format `date-time` would demand a time and a zone

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def editor_schema() -> dict[str, Any]:
    schema = Spec.model_json_schema(schema_generator=_WithShortForms)
    for name, section in schema["properties"].items():
        if name not in schema["required"] and ("$ref" in section or section.get("type") == "object"):
            schema["properties"][name] = {
                "description": section.pop("description", ""),
                "anyOf": [section, {"type": "null"}],  # a heading with nothing under it
            }
    schema["required"].remove("scorer")
    return {
        "$schema": _WithShortForms.schema_dialect,
        **schema,
        "title": "Draft",
        "description": "The draft of a study, which `runner freeze` makes into a protocol.",
        "anyOf": [{"required": ["scorer"]}, {"required": ["episode"]}],
    }
