"""A model entry: what is asked, where, and at what price."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from runner.protocol.schema.base import Count, Dollars, OrderedJson, Section

OPENROUTER_URL = "https://openrouter.ai/api/v1"

# Each would change who answers, what is asked, or how much one request can cost.
RESERVED_PARAMS = frozenset(
    {
        *("model", "models", "route", "preset", "provider", "service_tier"),
        *("messages", "prompt", "transforms", "plugins", "web_search_options", "tools", "functions"),
        *("max_tokens", "max_completion_tokens", "max_output_tokens", "n", "best_of"),
        *("stream", "stream_options", "usage"),
    }
)
# A server may ignore one of these if it comes as text, and the study would run with its default.
_NUMERIC_PARAMS = frozenset(
    {
        *("temperature", "top_p", "top_k", "top_a", "min_p", "seed", "top_logprobs"),
        *("frequency_penalty", "presence_penalty", "repetition_penalty"),
    }
)


class Price(Section):
    input: Dollars = Field(description="The ceiling, in USD per million prompt tokens.")
    output: Dollars = Field(description="The ceiling, in USD per million completion tokens.")


class Model(Section):
    api: Literal["openrouter", "openai"] = Field(
        "openrouter", description="`openai` is any compatible server, costed as usage × price."
    )
    base_url: str = Field(OPENROUTER_URL, description="Where requests go.")
    model: str = Field(min_length=1, description="The model's id at that server.")
    provider: str | None = Field(None, description="The pin: one endpoint tag. Required on OpenRouter.")
    max_tokens: Count = Field(description="The cap on a reply, which bounds the reservation.")
    price: Price = Field(description="The most that you will pay.")
    params: OrderedJson = Field({}, description="Further request fields, sent as they are.")

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in url:
            raise ValueError("give an http or https address, such as http://127.0.0.1:8000/v1")
        if parts.username is not None or parts.query or parts.fragment:
            raise ValueError("an address holds no credentials, query or fragment: put a key in .env")
        return url.rstrip("/")

    @field_validator("params")
    @classmethod
    def _usable_params(cls, params: dict[str, object]) -> dict[str, object]:
        if reserved := sorted(name for name in params if name.lower() in RESERVED_PARAMS):
            raise ValueError(f"'{reserved[0]}' cannot be set here, since the pin and the budget rest on it")
        for name, value in params.items():
            if name in _NUMERIC_PARAMS and isinstance(value, str):
                raise ValueError(f"give '{name}' as a number, with a point and no quotes, not {value!r:.60}")
        return params

    @model_validator(mode="after")
    def _pinned(self) -> Self:
        if self.api == "openai":
            if urlsplit(self.base_url).hostname == urlsplit(OPENROUTER_URL).hostname:
                raise ValueError("`api: openai` needs the `base_url` of a server other than OpenRouter")
            if self.provider is not None:
                raise ValueError("`provider` pins an OpenRouter endpoint, and `api: openai` has none")
        elif self.model.startswith(("~", "openrouter/", "@")) or self.model.endswith(
            (":nitro", ":floor", ":online")
        ):
            raise ValueError(f"'{self.model}' is a route, not a fixed model, so it cannot be pinned")
        elif not self.provider:
            raise ValueError(f"`provider` is required: `runner endpoints {self.model}` lists the tags")
        return self

    @property
    def pin(self) -> str:
        """Equal for entries that are answered from the same place."""
        return f"{self.model} at {self.provider or 'any'} via {self.base_url}"
