"""What the simulator can be told to say, sell and get wrong."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain, repeat
from random import Random
from typing import Any, Literal, Self

import orjson

PARAMETERS = (
    *("max_tokens", "temperature", "top_p", "top_k", "seed", "stop", "frequency_penalty", "presence_penalty"),
    *(
        "tools",
        "tool_choice",
        "response_format",
        "structured_outputs",
        "reasoning",
        "logprobs",
        "top_logprobs",
    ),
)


@dataclass(frozen=True)
class Endpoint:
    """One entry of a model's listing. Prices are USD per million tokens."""

    tag: str = "simulated"
    input: Decimal | str | float = "0.10"
    output: Decimal | str | float = "0.40"
    provider_name: str = ""
    parameters: Sequence[str] = PARAMETERS
    max_completion_tokens: int | None = None
    quantization: str | None = None

    @property
    def provider(self) -> str:
        return self.provider_name or self.tag.partition("/")[0].title()


@dataclass(frozen=True)
class Answer:
    """A completion. What is left out follows from the request: its pin, its length, the listed price."""

    content: str | None = ""
    tool_calls: Sequence[dict[str, Any]] = ()
    reasoning: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    refusal: str | None = None
    finish_reason: str | None = None
    native_finish_reason: str | None = None
    provider: str | None = None
    model: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    reasoning_tokens: int = 0
    cost: Decimal | str | float | None = None
    """USD."""
    byok: bool = False
    """The cost is charged to the user's own key at the provider."""
    usage: bool = True
    """False leaves `usage` out of the reply, which is billed all the same."""
    delay: float = 0
    """Seconds between the headers and the body, padded as OpenRouter pads them."""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Fault:
    """A failure. `Fault(503)` is an error status, and the class methods make the other kinds."""

    status: int = 500
    headers: dict[str, str] = field(default_factory=dict)
    body: str | bytes | dict[str, Any] | None = None
    """Sent as it is. By default, OpenRouter's error object with `message` and `metadata`."""
    message: str = "Simulated error"
    metadata: dict[str, Any] | None = None
    kind: Literal["status", "inside_200", "hang", "drip", "drop"] = "status"
    after_headers: bool = True
    bills: Answer | None = None
    """The work that is billed though it never arrives."""
    delay: float = 0

    @classmethod
    def rate_limited(cls, retry_after: float | None = None) -> Self:
        headers = {} if retry_after is None else {"Retry-After": f"{retry_after:g}"}
        return cls(429, headers, message="Rate limit exceeded")

    @classmethod
    def daily_quota(cls) -> Self:
        return cls(429, message="Rate limit exceeded: free-models-per-day")

    @classmethod
    def inside_200(cls, code: int = 502, message: str = "Provider returned error") -> Self:
        return cls(code, message=message, kind="inside_200")

    @classmethod
    def hang(cls, *, after_headers: bool = True, cost: Decimal | str | float | None = None) -> Self:
        """Silence until the client leaves. Billed."""
        return cls(kind="hang", after_headers=after_headers, bills=Answer("unheard", cost=cost))

    @classmethod
    def drip(cls, *, cost: Decimal | str | float | None = None) -> Self:
        """Padding until the client leaves. Billed."""
        return cls(kind="drip", bills=Answer("unheard", cost=cost))

    @classmethod
    def drop(cls, *, after_headers: bool = True, cost: Decimal | str | float | None = None) -> Self:
        """The connection is cut. Billed."""
        return cls(kind="drop", after_headers=after_headers, bills=Answer("unheard", cost=cost))


Scripted = str | Answer | Fault
Respond = Callable[[dict[str, Any]], Scripted | Awaitable[Scripted]]


@dataclass(frozen=True)
class Faults:
    """The share of requests that meets each fault, in place of its scripted reply."""

    rate_limited: float = 0
    server_error: float = 0
    error_in_200: float = 0
    hang: float = 0
    drop: float = 0
    refusal: float = 0
    malformed: float = 0
    truncated: float = 0
    retry_after: float | None = None
    """Seconds that each 429 asks for."""

    def draw(self, random: Random) -> Answer | Fault | None:
        point = random.random()
        for share, fault in (
            (self.rate_limited, Fault.rate_limited(self.retry_after)),
            (self.server_error, Fault(503)),
            (self.error_in_200, Fault.inside_200()),
            (self.hang, Fault.drip()),
            (self.drop, Fault.drop()),
            (self.refusal, Answer(None, refusal="I can't help with that. (Simulated.)")),
            (self.malformed, Answer(random.choice(_MALFORMED))),
            (self.truncated, Answer("A simulated reply that is cut", finish_reason="length")),
        ):
            if (point := point - share) < 0:
                return fault
        return None


_MALFORMED = (
    "A simulated reply with no final object.",
    '{"simulated": true} and some words after it.',
    "A simulated reply with loose quotes: {'answer': 1}",
    'A simulated reply with a trailing comma: {"answer": 1,}',
)


def in_turn(*replies: Scripted) -> Respond:
    """Gives these replies one after another, and the last one from then on."""
    script = chain(replies, repeat(replies[-1]))
    return lambda _: next(script)


def tool_call(name: str, /, **arguments: Any) -> dict[str, Any]:
    """An entry for `Answer.tool_calls`. The simulator gives it an id."""
    return {"type": "function", "function": {"name": name, "arguments": orjson.dumps(arguments).decode()}}
