"""The analysis that is frozen with a protocol."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from runner.protocol.schema.base import Name, OneOrMore, Scalar, Section

Selector = dict[str, Annotated[list[Scalar], OneOrMore]]


class Measure(Section):
    value: str = Field(description="An expression over a trial: true, false or a number.")
    among: str | None = Field(None, description="An expression that picks the trials it applies to.")
    range: tuple[float, float] | None = Field(
        None, description="The least and most that a number can be, which bound its unknown values."
    )

    @field_validator("range")
    @classmethod
    def _ascending(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("give the least value and then a greater one, such as [0, 10]")
        return ends


def _spelt_out(measure: Any) -> Any:
    return {"value": measure} if isinstance(measure, str) else measure


class Contrast(Section):
    measure: str = Field("passed", description="What is compared.")
    a: Selector = Field(description="Picks trials by `model`, `condition`, a factor or `item.COLUMN`.")
    b: Selector | float | str = Field(
        description="The other side, a constant, or an expression for each item's own chance."
    )
    side: Literal["both", "less", "greater"] = Field("both", description="The alternative, for a against b.")


class Analysis(Section):
    alpha: float = Field(0.05, gt=0, lt=1, description="The error rate of the whole family of contrasts.")
    unit: Annotated[list[str], OneOrMore] = Field(
        ["item"],
        min_length=1,
        description="What is independent and paired: `item`, `repeat` (without items) or `item.COLUMN`.",
    )
    by: Annotated[list[str], OneOrMore] = Field([], description="Breakdowns of the results.")
    measures: dict[Name, Annotated[Measure, BeforeValidator(_spelt_out)]] = Field(
        {}, description="Named expressions over a trial."
    )
    contrasts: dict[Name, Contrast] = Field({}, description="The comparisons that the study is for.")
    agreement: list[tuple[str, str]] = Field([], description="Pairs of measures to report kappa for.")
    notes: str | None = Field(None, description="How to read the result. Every report shows it.")
