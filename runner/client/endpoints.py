"""Who serves a model, and whether a pin can be kept."""

import time
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from runner.client.failures import diagnose
from runner.client.fields import count, mapping, mappings, number, parse_object, text
from runner.errors import RunnerError, suggestion
from runner.money import decimal_text
from runner.protocol.schema.model import Model

if TYPE_CHECKING:
    from runner.client.http import Http

Cause = Literal["key", "credit", "endpoint", "outage"]
Endpoint = dict[str, Any]

LISTING_RETRIES = 3
_INPUT_PRICES = ("prompt", "input_cache_read", "input_cache_write", "input_cache_write_1h")
_OUTPUT_PRICES = ("completion", "internal_reasoning")
_TIERS = ("/flex", "/priority")
# OpenRouter itself reads these, so no endpoint lists them.
_GATEWAY_PARAMS = frozenset(
    {"user", "metadata", "session_id", "trace", "cache_control", "prompt_cache_key", "safety_identifier"}
)


class Unavailable(RunnerError):
    """A model cannot be asked as its entry says, through no fault of any trial."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause
        self.message = message


@dataclass(frozen=True)
class Served:
    """What a reply may name, where an empty list allows anything, and the dearest that it can be."""

    provider_names: list[str]
    model_names: list[str]
    input_rate: str
    output_rate: str
    request_fee: str = "0"
    listing: list[Endpoint] = field(default_factory=list)


def declared(model: Model) -> Served:
    """What is known from the entry alone."""
    return served_by(model, [], [model.model] if model.api == "openrouter" else [])


async def check_pin(http: Http, model: Model, *, tools: bool) -> Served:
    if model.api == "openai":
        return declared(model)
    model_id, endpoints = await list_endpoints(http, model.base_url, model.model)
    pinned = [
        endpoint for endpoint in endpoints if tag_matches(model.provider or "", text(endpoint.get("tag")))
    ]
    if not pinned:
        hint = suggestion(model.provider, (text(endpoint.get("tag")) for endpoint in endpoints))
        raise Unavailable("endpoint", f"{model.model} has no endpoint '{model.provider}'. {hint}")
    obstacles = [_obstacle(model, endpoint, tools) for endpoint in pinned]
    if all(obstacles):
        raise Unavailable("endpoint", f"{model.model} at {pinned[0]['tag']} {obstacles[0]}")
    usable = [endpoint for endpoint, obstacle in zip(pinned, obstacles, strict=True) if not obstacle]
    dated = [text(endpoint.get("name")).partition("|")[2].strip() for endpoint in usable]
    return served_by(model, usable, [model.model, model_id, *dated])


async def list_endpoints(http: Http, base_url: str, model_id: str) -> tuple[str, list[Endpoint]]:
    """The model's own id, which differs for an alias, and its endpoints."""
    try:
        listing = await _fetch_listing(http, base_url, model_id)
    except Unavailable as error:
        if not _may_pass(error):
            raise
        # Loaded only now, since it would add 18 ms to every start.
        from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_random

        retrying = AsyncRetrying(
            retry=retry_if_exception(_may_pass),
            stop=stop_after_attempt(LISTING_RETRIES),
            wait=wait_random(0.25, 0.75),
            reraise=True,
        )
        listing = await retrying(_fetch_listing, http, base_url, model_id)
    return text(listing.get("id")) or model_id, mappings(listing["endpoints"])


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Unavailable) and error.cause == "outage"


async def _fetch_listing(http: Http, base_url: str, model_id: str) -> dict[str, Any]:
    exchange = await http.get(base_url, f"/models/{quote(model_id, safe='/:')}/endpoints")
    document = parse_object(exchange.body)
    listing = mapping(document.get("data"))
    if exchange.status == 200 and isinstance(listing.get("endpoints"), list):
        return listing
    result, detail, pause, _ = diagnose(exchange, document, document.get("error"), time.time())
    cause: Cause = "endpoint" if result == "rejected" else "outage"
    if pause == "key" or pause == "credit":
        cause = pause
    raise Unavailable(cause, f"{base_url} lists no endpoints for {model_id} ({detail})")


def tag_matches(pin: str, tag: str) -> bool:
    """A tag without a slash matches each variant and region of its provider, but no service tier."""
    return tag == pin or ("/" not in pin and tag.startswith(f"{pin}/") and not tag.endswith(_TIERS))


def listed_price(pricing: Any, key: str, *, per: int = 10**6) -> Decimal | None:
    """USD for `per` units, or None where it is missing or unknown (-1)."""
    price = number(mapping(pricing).get(key))
    return None if price is None else Decimal(str(price)) * per


def _obstacle(model: Model, endpoint: Endpoint, tools: bool) -> str | None:
    for side, key, ceiling in (
        ("input", "prompt", model.price.input),
        ("output", "completion", model.price.output),
    ):
        price = listed_price(endpoint.get("pricing"), key)
        if price is None:
            return f"lists no {side} price, so no budget could be kept"
        if price > ceiling:
            listed, allowed = decimal_text(price), decimal_text(ceiling)
            return f"costs ${listed} per million {side} tokens, above the ceiling of ${allowed}"

    most = count(endpoint.get("max_completion_tokens")) or count(endpoint.get("context_length"))
    if most and model.max_tokens > most:
        return f"writes at most {most} tokens, and max_tokens is {model.max_tokens}"

    if isinstance(supported := endpoint.get("supported_parameters"), list):
        needed = [name for name in model.params if name not in _GATEWAY_PARAMS] + ["tools"] * tools
        if mapping(model.params.get("response_format")).get("type") == "json_schema":
            needed.append("structured_outputs")
        for name in needed:
            if name not in supported:
                return f"does not support '{name}'. {suggestion(name, supported)}"
    return None


def served_by(model: Model, endpoints: list[Endpoint], model_names: list[str]) -> Served:
    base = [mapping(endpoint.get("pricing")) for endpoint in endpoints]
    pricings = base + [override for pricing in base for override in mappings(pricing.get("overrides"))]

    def dearest(floor: Decimal, keys: tuple[str, ...], per: int = 10**6) -> str:
        prices = (listed_price(pricing, key, per=per) for pricing in pricings for key in keys)
        return decimal_text(max([floor, *filter(None, prices)]))

    return Served(
        provider_names=_distinct([text(endpoint.get("provider_name")) for endpoint in endpoints]),
        model_names=_distinct(model_names),
        input_rate=dearest(model.price.input, _INPUT_PRICES),
        output_rate=dearest(model.price.output, _OUTPUT_PRICES),
        request_fee=dearest(Decimal(0), ("request",), per=1),
        listing=endpoints,
    )


def _distinct(names: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))
