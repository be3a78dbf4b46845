"""How replies are scored, and the further models that may take part in that."""

from typing import Annotated, Any, Literal, Self

import jsonschema_rs
from pydantic import AfterValidator, Field, model_validator

from runner.errors import suggestion
from runner.protocol.schema.base import Count, Name, OrderedJson, Section, Text
from runner.protocol.schema.model import Model


def _refuse_remote(uri: str) -> Any:
    raise ValueError(f"{uri} is outside the schema, and nothing is fetched")


def action_validator(schema: dict[str, Any]) -> Any:
    # The linear-time engine, so that no reply can stall a collection through a pattern.
    return jsonschema_rs.validator_for(
        schema, retriever=_refuse_remote, pattern_options=jsonschema_rs.RegexOptions()
    )


def _object_schema(schema: dict[str, Any]) -> dict[str, Any]:
    try:
        action_validator(schema)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"not a usable JSON Schema: {str(error).splitlines()[0]}") from None
    if schema.get("type", "object") != "object":
        raise ValueError("an action is a JSON object, so its schema has `type: object`")
    return schema


ActionSchema = Annotated[OrderedJson, AfterValidator(_object_schema)]


class Scorer(Section):
    action: ActionSchema = Field(
        {"type": "object"}, description="The JSON Schema of the final object. By default it requires `field`."
    )
    field: str | None = Field(None, description="The key of the action that is compared with `expected`.")
    expected: Text | None = Field(None, description="A template for the right answer, if there is one.")
    match: Literal["exact", "text", "number", "set"] = Field("exact", description="How the two are compared.")
    status: bool = Field(
        False, description="The action may say `status`: `done`, `impossible`, `gave_up` or `refused`."
    )
    passed: str | None = Field(None, description="An expression that decides a pass, in place of `field`.")

    @model_validator(mode="before")
    @classmethod
    def _asks_for_its_field(cls, scorer: Any) -> Any:
        # Or else `action_format` would not tell the model which key is scored.
        if isinstance(scorer, dict) and isinstance(scorer.get("field"), str):
            return {"action": {"type": "object", "required": [scorer["field"]]}, **scorer}
        return scorer

    @model_validator(mode="after")
    def _comparable(self) -> Self:
        properties = self.action.get("properties")
        if self.expected is not None and self.passed is None and self.field is None:
            raise ValueError("`expected` needs `field`: the key of the action to compare it with")
        if self.field is not None and properties and self.field not in properties:
            hint = suggestion(self.field, properties)
            raise ValueError(f"`field` is '{self.field}', which the action's schema lacks. {hint}")
        return self


class Role(Section):
    when: Literal["after", "each_turn"] = Field(description="Judge a finished trial, or play the user.")
    prompt: str = Field(description="Its template, which also sees `reply`, `reasoning` and `transcript`.")
    action: ActionSchema = Field(
        description="The JSON Schema of its final object. A user says `message`, and may say `done`."
    )
    model: Model = Field(description="A model entry.")
    conditions: list[Name] = Field([], description="The conditions that it takes part in; by default, all.")
    max_turns: Count = Field(6, description="For `each_turn`: the most times that it speaks.")
    until_action: bool = Field(
        False, description="For `each_turn`: end the conversation at the subject's first valid action."
    )

    def joins(self, condition: str) -> bool:
        return not self.conditions or condition in self.conditions

    @model_validator(mode="after")
    def _can_speak(self) -> Self:
        if self.when == "each_turn" and "message" not in self.action.get("properties", {}):
            raise ValueError("an `each_turn` role speaks through `message`: add it to `action.properties`")
        return self
