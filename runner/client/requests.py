"""The bytes of a chat request."""

from typing import Any

import orjson

from runner.protocol.schema.model import Model

# Each would change the prompt or the reply unseen, and an account can turn it on by default.
PLUGINS = ("context-compression", "response-healing", "web")
_PLUGINS_OFF = [{"id": plugin, "enabled": False} for plugin in PLUGINS]


def build_request(
    model: Model, messages: list[dict[str, Any]], tools: list[dict[str, Any]] | None = None
) -> bytes:
    """Equal arguments give equal bytes, since the journal keeps only their digest."""
    request = {"model": model.model, "messages": messages, "max_tokens": model.max_tokens, **model.params}
    if tools:
        request["tools"] = tools
    if model.api == "openrouter":
        request["provider"] = {
            "order": [model.provider],
            "only": [model.provider],
            "allow_fallbacks": False,
            "require_parameters": True,
            "max_price": {"prompt": float(model.price.input), "completion": float(model.price.output)},
        }
        request["plugins"] = _PLUGINS_OFF
    return orjson.dumps(request)
