"""What every part of a draft has in common."""

from decimal import Decimal
from typing import Annotated, Any

import orjson
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StrictInt,
    ValidationInfo,
)

from runner.money import decimal_text


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _from_frozen_text(value: Any, info: ValidationInfo) -> Any:
    return orjson.loads(value) if info.context == FROZEN and isinstance(value, str) else value


def _as_text(value: dict[str, Any]) -> str:
    return orjson.dumps(value).decode()


def _json_only(value: dict[str, Any]) -> dict[str, Any]:
    try:
        faithful = orjson.loads(orjson.dumps(value)) == value
    except TypeError:
        faithful = False
    if not faithful:
        raise ValueError("only JSON values fit here: text keys, finite numbers, and dates in quotes")
    return value


def _name(name: str) -> str:
    if not (name[:1].isalnum() and all(letter.isalnum() or letter in "._-" for letter in name)):
        raise ValueError("a name starts with a letter or digit, and holds only those and . _ -")
    return name


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


FROZEN = {"frozen": True}
"""The validation context for a specification that is read back from a manifest."""

OneOrMore = BeforeValidator(_listed)
Text = Annotated[str, BeforeValidator(_number_as_text)]
Name = Annotated[Text, AfterValidator(_name)]
Scalar = bool | Annotated[StrictInt, Field(gt=-(2**53), lt=2**53)] | float | str
Count = Annotated[StrictInt, Field(ge=1, lt=2**53)]
CountOrZero = Annotated[StrictInt, Field(ge=0, lt=2**53)]
Seconds = Annotated[float, Field(gt=0, le=30 * 86_400)]
Dollars = Annotated[Decimal, Field(ge=0, le=10**9), PlainSerializer(decimal_text)]
# Canonical JSON sorts keys, and the model sees these in order, so the manifest holds them as text.
OrderedJson = Annotated[
    dict[str, Any],
    BeforeValidator(_from_frozen_text),
    AfterValidator(_json_only),
    PlainSerializer(_as_text, when_used="json"),
]
