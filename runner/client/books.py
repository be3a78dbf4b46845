"""OpenRouter's own record of what was spent."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from runner.client.fields import count, mapping, nano, parse_object, text
from runner.client.prices import Tokens, reported_cost

if TYPE_CHECKING:
    from runner.client.http import Http


@dataclass(frozen=True, slots=True)
class Generation:
    billed: int
    own_key: int
    tokens: Tokens | None
    provider: str | None
    model: str | None


async def look_up_generation(http: Http, base_url: str, generation_id: str) -> Generation | None:
    """One request. None means not yet, and never that it was free."""
    data = await _data(http, base_url, f"/generation?{urlencode({'id': generation_id})}")
    billed, own_key = reported_cost(
        data.get("total_cost"), data.get("is_byok"), data.get("upstream_inference_cost")
    )
    if billed is None:
        return None
    # The plain counts are in a common tokenizer. The native ones were billed.
    prompt, completion, reasoning, cached = (
        count(data.get(f"native_tokens_{kind}")) for kind in Tokens._fields
    )
    tokens = (
        None
        if prompt is None or completion is None
        else Tokens(prompt, completion, reasoning or 0, cached or 0)
    )
    return Generation(
        billed, own_key, tokens, text(data.get("provider_name")) or None, text(data.get("model")) or None
    )


async def key_usage(http: Http, base_url: str) -> dict[str, int] | None:
    """What every user of the key has spent, in nano-dollars. The rest of the answer names the account."""
    data = await _data(http, base_url, "/key")
    usage = nano(data.get("usage"))
    return None if usage is None else {"usage": usage, "byok_usage": nano(data.get("byok_usage")) or 0}


async def _data(http: Http, base_url: str, path: str) -> dict[str, Any]:
    exchange = await http.get(base_url, path)
    return mapping(parse_object(exchange.body).get("data")) if exchange.status == 200 else {}
