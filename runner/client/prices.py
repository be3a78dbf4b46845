"""What a request can cost at worst, and what its reply did cost."""

from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from runner.client.fields import MOST_USD, count, mapping, nano
from runner.money import to_nano
from runner.protocol.schema.model import Model

if TYPE_CHECKING:
    from runner.client.endpoints import Served

# A token is at least a byte, so only what a provider adds (a chat template, a tool preamble) is extra.
ADDED_PROMPT_TOKENS = 256
# Some providers raise a smaller cap to this.
FEWEST_COMPLETION_TOKENS = 16


class Tokens(NamedTuple):
    """`reasoning` is a part of `completion`, and `cached` of `prompt`."""

    prompt: int
    completion: int
    reasoning: int
    cached: int


class Cost(NamedTuple):
    """Nano-dollars. `billed` includes `own_key`, which a provider charged to the user's own key there."""

    billed: int | None
    own_key: int = 0


_nano_rate = lru_cache(maxsize=1024)(to_nano)


def token_cost(prompt: int, completion: int, input_rate: Decimal | str, output_rate: Decimal | str) -> int:
    """Nano-dollars, rounded up, at rates in USD per million tokens."""
    return -(-(prompt * _nano_rate(input_rate) + completion * _nano_rate(output_rate)) // 10**6)


def reservation(model: Model, served: Served, request_bytes: int) -> int:
    prompt = request_bytes + ADDED_PROMPT_TOKENS
    completion = max(model.max_tokens, FEWEST_COMPLETION_TOKENS)
    fee = _nano_rate(served.request_fee)
    return token_cost(prompt, completion, served.input_rate, served.output_rate) + fee


def read_tokens(usage: dict[str, Any]) -> Tokens | None:
    prompt, completion = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
    if prompt is None or completion is None:
        return None
    return Tokens(
        prompt,
        # Some compatible servers count reasoning in the total alone, and bill it as output.
        max(completion, (count(usage.get("total_tokens")) or 0) - prompt),
        count(mapping(usage.get("completion_tokens_details")).get("reasoning_tokens")) or 0,
        count(mapping(usage.get("prompt_tokens_details")).get("cached_tokens")) or 0,
    )


def read_cost(model: Model, usage: dict[str, Any], tokens: Tokens | None) -> Cost:
    if model.api == "openrouter":
        upstream = mapping(usage.get("cost_details")).get("upstream_inference_cost")
        return reported_cost(usage.get("cost"), usage.get("is_byok"), upstream)
    price = model.price
    if tokens is None:
        return Cost(None if price.input or price.output else 0)
    return Cost(
        min(token_cost(tokens.prompt, tokens.completion, price.input, price.output), MOST_USD * 10**9)
    )


def reported_cost(charged: Any, is_byok: Any, upstream: Any) -> Cost:
    """Without the user's own key, the upstream figure is already inside what OpenRouter charged."""
    fee, own_key = nano(charged), nano(upstream) if is_byok is True else 0
    return Cost(None) if fee is None or own_key is None else Cost(fee + own_key, own_key)
