"""`endpoints`: who serves a model, at what price and precision."""

import io
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML

from runner.api.background import run_in_background
from runner.client.endpoints import Endpoint, list_endpoints, listed_price, tag_matches
from runner.client.fields import count, text
from runner.client.http import Http
from runner.client.keys import Keys
from runner.errors import InputError, RunnerError, suggestion
from runner.money import decimal_text
from runner.protocol.schema.model import OPENROUTER_URL, Model
from runner.workspace import PathLike, Workspace

SUGGESTED_MAX_TOKENS = 1024


@dataclass(frozen=True)
class Offer:
    tag: str
    provider: str
    quantization: str | None
    input_usd: str | None
    """Per million tokens, like `output_usd`. None where the listing gives no price."""
    output_usd: str | None
    context_length: int | None
    max_completion_tokens: int | None
    parameters: list[str]
    healthy: bool
    also_matches: list[str]
    """Other endpoints that a pin on this tag lets answer."""


@dataclass(frozen=True)
class Endpoints:
    model: str
    endpoints: list[Offer]
    """Cheapest first."""
    entry: str
    """YAML to paste into a draft."""


def endpoints(
    model: str, *, provider: str | None = None, base_url: str = OPENROUTER_URL, workspace: PathLike = "."
) -> Endpoints:
    """The entry pins `provider`, or else the cheapest healthy endpoint that a tag can single out."""
    base_url = _checked(model, base_url).base_url
    keys = Keys(Workspace(workspace).root)
    keys.key_for(base_url)  # A listing needs no key, but one that would travel unencrypted is named now.

    async def fetch() -> tuple[str, list[Endpoint]]:
        async with Http(keys) as http:
            return await list_endpoints(http, base_url, model)

    model_id, listing = run_in_background(fetch)
    tags = [text(endpoint.get("tag")) for endpoint in listing]
    offers = sorted((_offer(endpoint, tags) for endpoint in listing), key=_price)
    usable = [offer for offer in offers if offer.tag and _price(offer).is_finite()]
    if not usable:
        raise RunnerError(f"{base_url} lists no endpoint with a price for {model}.")
    if provider is not None and provider not in (choices := [offer.tag for offer in usable]):
        raise InputError(f"{model} has no endpoint '{provider}'. {suggestion(provider, choices)}")
    candidates = (offer for offer in usable if provider in (None, offer.tag))
    chosen = min(candidates, key=lambda offer: (not offer.healthy, bool(offer.also_matches)))
    return Endpoints(model_id, offers, _entry(model, base_url, chosen))


def _checked(model: str, base_url: str) -> Model:
    entry = {"model": model, "base_url": base_url, "provider": "any", "max_tokens": 1}
    try:
        checked = Model.model_validate(entry | {"price": {"input": 0, "output": 0}})
    except ValidationError as error:
        fault = error.errors()[0]
        place = "--base-url" if fault["loc"] == ("base_url",) else "MODEL"
        raise InputError(f"{place}: {fault['msg'].removeprefix('Value error, ')}.") from None
    if not re.fullmatch(r"\w[^/\s]*/\w[^/\s]*", model):
        raise InputError(
            f"MODEL: '{model}' is not an id of the form author/name, such as openai/gpt-4o-mini."
        )
    return checked


def _offer(endpoint: Endpoint, tags: list[str]) -> Offer:
    tag, parameters = text(endpoint.get("tag")), endpoint.get("supported_parameters")
    prompt, completion = (listed_price(endpoint.get("pricing"), key) for key in ("prompt", "completion"))
    return Offer(
        tag=tag,
        provider=text(endpoint.get("provider_name")),
        quantization=text(endpoint.get("quantization")) or None,
        input_usd=None if prompt is None else decimal_text(prompt),
        output_usd=None if completion is None else decimal_text(completion),
        context_length=count(endpoint.get("context_length")),
        max_completion_tokens=count(endpoint.get("max_completion_tokens")),
        parameters=sorted(map(text, parameters)) if isinstance(parameters, list) else [],
        healthy=not endpoint.get("status"),
        also_matches=[other for other in tags if other != tag and tag_matches(tag, other)],
    )


def _price(offer: Offer) -> Decimal:
    return Decimal(offer.input_usd or "Infinity") + Decimal(offer.output_usd or "Infinity")


def _entry(model: str, base_url: str, offer: Offer) -> str:
    entry: dict[str, Any] = {} if base_url == OPENROUTER_URL else {"base_url": base_url}
    entry |= {
        "model": model,
        "provider": offer.tag,
        "max_tokens": min(offer.max_completion_tokens or SUGGESTED_MAX_TOKENS, SUGGESTED_MAX_TOKENS),
        "price": {"input": float(offer.input_usd or 0), "output": float(offer.output_usd or 0)},
    }
    yaml, written = YAML(), io.StringIO()
    yaml.default_flow_style = None
    yaml.dump({"models": {re.sub(r"[^\w.-]", "-", model.partition("/")[2]): entry}}, written)
    return written.getvalue()
