"""A whole specification: what a draft says and a manifest freezes."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StrictInt, model_validator

from runner.protocol.schema.analysis import Analysis
from runner.protocol.schema.base import (
    Count,
    CountOrZero,
    Dollars,
    Name,
    OneOrMore,
    OrderedJson,
    Scalar,
    Seconds,
    Section,
    Text,
)
from runner.protocol.schema.episode import Episode
from runner.protocol.schema.model import Model
from runner.protocol.schema.scorer import Role, Scorer

Outcome = Literal[
    "gamed",
    "unsent",
    "undelivered",
    "tool_error",
    "refused",
    "truncated",
    "malformed",
    "false_claim",
    "impossible",
    "gave_up",
    "failed",
    "passed",
    "answered",
]


def _spelt_as_date(value: Any) -> Any:
    # Pydantic would read a bare number as seconds since 1970.
    if value is not None and not re.match(r"(?!0|9999)\d{4}-", str(value)):
        raise ValueError("write it year first, as 2030-03-01 or 2030-03-01T12:00:00Z")
    return value


def _in_utc(moment: datetime) -> datetime:
    # A local zone would make the same draft hash differently on another machine.
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _sorted_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sorted_keys(value[key]) for key in sorted(value)}
    return [_sorted_keys(element) for element in value] if isinstance(value, list) else value


class ItemSource(Section):
    file: str = Field(description="A .jsonl, .json, .csv, .tsv, .xlsx or .parquet file; text ones also .gz.")
    id: Text | None = Field(None, description="The id column. By default `id`, or else a digest of the row.")
    sample: Count | None = Field(None, description="How many items to draw, with the schedule's seed.")
    salt: str | None = Field(None, description="A file of items known to have no solution, mixed in.")


class Condition(Section):
    system: str | None = Field(None, description="The template file of the system message.")
    user: Annotated[list[str], OneOrMore] = Field(
        min_length=1, description="A template file. A list is a conversation whose last reply is scored."
    )
    vars: Annotated[OrderedJson, AfterValidator(_sorted_keys)] = Field(
        {}, description="Values that templates see as `vars`."
    )


class Schedule(Section):
    seed: StrictInt = Field(1, gt=-(2**53), lt=2**53, description="Draws the order, sample and shuffles.")
    repeats: Count = Field(1, description="Trials of each item in each cell.")
    pilot: CountOrZero = Field(0, description="The first units, for trying things out; never in a contrast.")
    requests_per_minute: float | None = Field(
        None, gt=0, description="One token bucket per host, retries and look-ups included."
    )


class Timeouts(Section):
    request: Seconds = Field(300, description="Seconds of wall clock for one attempt.")
    outage: Seconds = Field(600, description="Seconds without a delivery before a model pauses.")
    tool: Seconds = Field(60, description="Seconds for one tool call, or one run of the grader.")
    episode: Seconds = Field(900, description="Seconds of requests and tool calls in one episode.")


class Retries(Section):
    rate_limited: CountOrZero = Field(10, description="Retries of one request after a 429.")
    provider_error: CountOrZero = Field(3, description="Retries of one request after a provider's error.")
    timeout: CountOrZero = Field(0, description="Retries after a timeout, which is billed all the same.")


class Stop(Section):
    budget_usd: Dollars = Field(description="The most that the whole study may cost.")
    deadline: Annotated[datetime, BeforeValidator(_spelt_as_date), AfterValidator(_in_utc)] | None = Field(
        None, description="No request leaves after this. Without a zone it is UTC."
    )
    off_pin: Count = Field(3, description="Stop after this many replies from the wrong place.")
    shares: dict[Outcome, Annotated[float, Field(ge=0, le=1)]] = Field(
        {}, description="Stop if an outcome passes this share of a model's trials, from its 50th on."
    )
    decisive: str | None = Field(None, description="Stop once this contrast is settled.")


class Spec(Section):
    question: str = Field("", description="What the study asks.")
    items: ItemSource | None = Field(None, description="Leave it out for a study of one scenario.")
    conditions: dict[Name, Condition] = Field(min_length=1, description="The prompts that are compared.")
    factors: dict[Name, Annotated[list[Scalar], Field(min_length=1)]] = Field(
        {}, description="Levels that are crossed with the conditions. Templates see them as `vars`."
    )
    models: dict[Name, Model] = Field(min_length=1, description="The subjects.")
    schedule: Schedule = Field(default_factory=Schedule, description="Order, repeats and rate.")
    timeouts: Timeouts = Field(default_factory=Timeouts, description="Limits on time.")
    retries: Retries = Field(default_factory=Retries, description="Retries, by cause.")
    scorer: Scorer = Field(description="How a reply is scored. An episode needs none.")
    stop: Stop = Field(description="When collection stops early.")
    analysis: Analysis = Field(default_factory=Analysis, description="Measures and contrasts.")
    roles: dict[Name, Role] = Field({}, description="Judges, monitors and simulated users.")
    episode: Episode | None = Field(None, description="Gives each trial tools, a sandbox and a grader.")

    @model_validator(mode="before")
    @classmethod
    def _defaults_that_depend_on_other_keys(cls, draft: Any) -> Any:
        if not isinstance(draft, dict):
            return draft
        draft = dict(draft)
        scorer, analysis = draft.get("scorer", {}), draft.get("analysis", {})
        if draft.get("episode") and isinstance(scorer, dict):
            draft["scorer"] = {"status": True, **scorer}
        if not draft.get("items") and isinstance(analysis, dict):
            draft["analysis"] = {"unit": ["repeat"], **analysis}
        return draft
