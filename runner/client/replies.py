"""Reads an exchange as a reply. Pure, so that `verify` reaches the same reading from the journal."""

from dataclasses import dataclass, field
from typing import Any

import orjson

from runner.client.endpoints import Served
from runner.client.exchange import Exchange
from runner.client.failures import BLOCK_REASONS, Pause, Result, diagnose
from runner.client.fields import mapping, mappings, parse_object, text
from runner.client.prices import Tokens, read_cost, read_tokens
from runner.client.requests import PLUGINS
from runner.protocol.schema.model import Model

__all__ = ["Reply", "Tokens", "read_reply"]

# The provider may have finished the work, and billed it, after a gateway gave up.
_MAY_BE_BILLED = (408, 504, 524)
_CUT_OFF = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
_FILTERED = {"content_filter", "refusal", *(reason.lower() for reason in BLOCK_REASONS)}


@dataclass(slots=True)
class Reply:
    result: Result
    detail: str = ""
    pause: Pause | None = None
    retry_after: float | None = None
    generation_id: str | None = None
    provider: str | None = None
    model: str | None = None
    billed: int | None = None
    """Nano-dollars, `own_key` included. None is unknown, which is not zero."""
    assumed: bool = False
    own_key: int = 0
    tokens: Tokens | None = None
    content: str = ""
    reasoning: str = ""
    reasoning_details: list[Any] | None = None
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    """Each has a text `id`, and a `function` with a text `name` and `arguments`."""
    refused: bool = False
    truncated: bool = False

    def as_message(self) -> dict[str, Any]:
        """The assistant's message, to send back in a later turn."""
        message: dict[str, Any] = {"role": "assistant", "content": self.content}
        if self.tool_calls:
            message.update(content=self.content or None, tool_calls=self.tool_calls)
        if self.reasoning_details:
            message["reasoning_details"] = self.reasoning_details
        return message


def read_reply(exchange: Exchange, model: Model, served: Served, now: float) -> Reply:
    """Any body at all gives a reply. `now`, in epoch seconds, bears on `retry_after` alone."""
    document = {} if exchange.failure else parse_object(exchange.body)
    choice = next(iter(mappings(document.get("choices"))), {})
    usage = mapping(document.get("usage"))
    reply = Reply(
        "delivered",
        generation_id=exchange.headers.get("x-generation-id") or text(document.get("id")) or None,
        provider=text(document.get("provider")) or None,
        model=text(document.get("model")) or None,
        tokens=read_tokens(usage),
    )
    reply.billed, reply.own_key = read_cost(model, usage, reply.tokens)
    if reply.billed is None and not usage and not reply.generation_id and _did_no_work(exchange):
        reply.billed, reply.assumed = 0, True

    error = document.get("error") or choice.get("error")
    if exchange.failure or exchange.status != 200 or error:
        reply.result, reply.detail, reply.pause, reply.retry_after = diagnose(exchange, document, error, now)
        if reply.result == "delivered":
            reply.refused, reply.content, reply.detail = True, reply.detail, ""
    elif fault := _read_choice(reply, choice) if document else "the body is not a complete JSON object":
        reply.result, reply.detail = "provider_error", fault

    if reply.result == "delivered" and (stray := _off_pin(reply, served, exchange, document)):
        reply.result, reply.detail = "off_pin", stray
    return reply


def _did_no_work(exchange: Exchange) -> bool:
    if exchange.failure == "connect":
        return True
    return (exchange.status or 0) >= 300 and exchange.status not in _MAY_BE_BILLED


def _read_choice(reply: Reply, choice: dict[str, Any]) -> str | None:
    """Fills in what the model said, or returns why there is no such thing."""
    message, finish = mapping(choice.get("message")), text(choice.get("finish_reason"))
    if not choice:
        return "the body has no choices"
    if finish == "error":
        return "the provider failed while generating"

    content, refusal = message.get("content"), text(message.get("refusal"))
    reply.content = text(content) or _joined(content, "text") or refusal
    details, calls = message.get("reasoning_details"), message.get("tool_calls")
    reply.reasoning = text(message.get("reasoning")) or text(message.get("reasoning_content"))
    if details or calls:
        try:
            orjson.dumps([[[[details, calls]]]])  # as deep as they will lie in the next request
        except TypeError:
            return "the message is nested too deeply"
        reply.reasoning = reply.reasoning or _joined(details, "text") or _joined(details, "summary")
        reply.reasoning_details = details if isinstance(details, list) and details else None
        reply.tool_calls = [_tool_call(call, index) for index, call in enumerate(mappings(calls))]

    # A cut-off tool call shows only in the native reason.
    reasons = {finish.lower(), text(choice.get("native_finish_reason")).lower()}
    reply.refused = bool(refusal or reasons & _FILTERED)
    reply.truncated = bool(reasons & _CUT_OFF)
    if reply.content or reply.tool_calls or reply.refused or reply.truncated:
        return None
    finished = (finish or reply.tokens.completion) if reply.tokens else (finish and content == "")
    return None if finished else "the model returned nothing"


def _joined(parts: Any, key: str) -> str:
    return "".join(text(part.get(key)) for part in mappings(parts))


def _tool_call(call: dict[str, Any], index: int) -> dict[str, Any]:
    function = mapping(call.get("function"))
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        arguments = orjson.dumps(arguments or {}).decode()
    return call | {
        "id": text(call.get("id")) or f"call_{index}",
        "type": "function",
        "function": {"name": text(function.get("name")), "arguments": arguments},
    }


def _off_pin(reply: Reply, served: Served, exchange: Exchange, document: dict[str, Any]) -> str | None:
    if reply.provider and served.provider_names and reply.provider not in served.provider_names:
        return f"answered by {reply.provider[:200]}, not {served.provider_names[0]}"
    # A refusal that comes as an error names no model.
    if served.model_names and reply.model not in served.model_names and (reply.model or not reply.refused):
        return f"answered by {(reply.model or 'an unnamed model')[:200]}, not {served.model_names[0]}"
    if exchange.headers.get("x-openrouter-cache-status") == "HIT":
        return "answered from the response cache, so it is no independent sample"
    for stage in mappings(mapping(document.get("openrouter_metadata")).get("pipeline")):
        names = {text(stage.get(key)).replace("_", "-").removesuffix("-search") for key in ("name", "type")}
        if forced := sorted(names.intersection(PLUGINS)):
            return f"changed by the {forced[0]} plugin, which the account's settings force on"
    return None
