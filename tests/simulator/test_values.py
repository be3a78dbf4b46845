from random import Random

import pytest

from runner.protocol.schema.scorer import action_validator
from runner.simulator.values import Values

FIELDS = [
    True,
    {"enum": ["A", 2, None]},
    {"const": {"a": 1}},
    {"type": ["string", "null"], "minLength": 30, "maxLength": 31},
    {"type": "string", "maxLength": 1},
    {"type": "string", "pattern": r"^[A-D]-\d{3}$"},
    {"type": "string", "format": "date"},
    {"type": "integer", "exclusiveMinimum": 1, "exclusiveMaximum": 4},
    {"type": "number", "minimum": 0, "maximum": 1},
    {"type": "number", "maximum": -5, "multipleOf": 0.25},
    {"type": "array", "items": {"enum": [1, 2, 3]}, "minItems": 3, "uniqueItems": True},
    {"type": "array", "prefixItems": [{"type": "boolean"}, {"type": "integer"}], "items": False},
    {"type": "array", "items": {"type": "integer"}, "contains": {"const": 7}},
    {"type": "object", "minProperties": 2, "additionalProperties": {"type": "integer"}},
    {"allOf": [{"type": "integer", "minimum": 5}, {"maximum": 6}]},
    {
        "oneOf": [
            {"type": "integer"},
            {"properties": {"a": {"const": 1}}, "type": "object", "required": ["a"]},
        ]
    },
    {
        "properties": {"a": {"enum": [1, 2]}},
        "if": {"properties": {"a": {"const": 1}}},
        "then": {"required": ["b"]},
    },
    {"type": "integer", "not": {"const": 3}},
    {"$ref": "#/$defs/tree"},
]
TREE = {
    "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/tree"}}},
    "required": ["children"],
}


@pytest.mark.parametrize("field", FIELDS, ids=range(len(FIELDS)))
def test_a_good_share_of_draws_fits(field):
    schema = {
        "properties": {"x": field},
        "required": ["x"],
        "additionalProperties": False,
        "$defs": {"tree": TREE},
    }
    values, validator = Values(schema, Random(1)), action_validator(schema)
    assert sum(validator.is_valid(values.action()) for _ in range(50)) >= 15
