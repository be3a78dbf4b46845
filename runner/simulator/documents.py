"""OpenRouter's JSON. Priced apart from the client's own arithmetic, so that each checks the other."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from runner.money import to_nano
from runner.simulator.script import Answer, Endpoint

CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Bill:
    """One line of the simulator's books."""

    id: str
    model: str
    provider: str
    prompt_tokens: int
    completion_tokens: int
    reasoning_tokens: int
    nano: int
    byok: bool

    @property
    def charged_and_upstream(self) -> tuple[float, float]:
        return 0 if self.byok else self.nano / 10**9, self.nano / 10**9


def bill(generation_id: str, request: dict[str, Any], endpoint: Endpoint, answer: Answer) -> Bill:
    prompt, completion = answer.prompt_tokens, answer.completion_tokens
    if prompt is None:
        prompt = _tokens(*(message.get("content") for message in request["messages"]))
    if completion is None:
        written = _tokens(answer.content, answer.refusal, answer.reasoning, answer.tool_calls)
        completion = min(written + answer.reasoning_tokens, request.get("max_tokens") or 10**9)
    listed = (prompt * Decimal(str(endpoint.input)) + completion * Decimal(str(endpoint.output))) / 10**6
    return Bill(
        generation_id,
        answer.model or request["model"],
        answer.provider or endpoint.provider,
        prompt,
        completion,
        answer.reasoning_tokens,
        to_nano(listed if answer.cost is None else answer.cost),
        answer.byok,
    )


def _tokens(*parts: object) -> int:
    return 1 + sum(len(str(part)) for part in parts if part) // CHARACTERS_PER_TOKEN


def completion(answer: Answer, bill: Bill, *, routed: bool) -> dict[str, Any]:
    """Unless `routed`, the reply is a plain OpenAI server's, with no provider and no cost."""
    message: dict[str, Any] = {"role": "assistant", "content": answer.content, "refusal": answer.refusal}
    if answer.reasoning or answer.reasoning_details:
        message |= {"reasoning": answer.reasoning, "reasoning_details": answer.reasoning_details}
    if answer.tool_calls:
        message["tool_calls"] = [
            {"id": f"call_{index}", **call} for index, call in enumerate(answer.tool_calls)
        ]
    finish = answer.finish_reason or ("tool_calls" if answer.tool_calls else "stop")
    choice = {"index": 0, "message": message, "finish_reason": finish}
    usage: dict[str, Any] = {
        "prompt_tokens": bill.prompt_tokens,
        "completion_tokens": bill.completion_tokens,
        "total_tokens": bill.prompt_tokens + bill.completion_tokens,
        "completion_tokens_details": {"reasoning_tokens": bill.reasoning_tokens},
    }
    document = {"id": bill.id, "object": "chat.completion", "model": bill.model, "choices": [choice]}
    if routed:
        charged, upstream = bill.charged_and_upstream
        document["provider"] = bill.provider
        choice["native_finish_reason"] = answer.native_finish_reason or finish
        usage |= {
            "cost": charged,
            "is_byok": bill.byok,
            "cost_details": {"upstream_inference_cost": upstream},
        }
    return document | {"usage": usage} if answer.usage else document


def error(code: int, message: str, metadata: dict[str, Any] | None = None) -> dict[str, Any]:
    details = {"code": code, "message": message} | ({"metadata": metadata} if metadata else {})
    return {"error": details, "user_id": "user_simulated"}


def generation(bill: Bill) -> dict[str, Any]:
    charged, upstream = bill.charged_and_upstream
    return {
        "id": bill.id,
        "model": bill.model,
        "provider_name": bill.provider,
        "total_cost": charged,
        "is_byok": bill.byok,
        "upstream_inference_cost": upstream if bill.byok else 0,
        "native_tokens_prompt": bill.prompt_tokens,
        "native_tokens_completion": bill.completion_tokens,
        "native_tokens_reasoning": bill.reasoning_tokens,
        "native_tokens_cached": 0,
    }


def listed(model: str, endpoint: Endpoint) -> dict[str, Any]:
    return {
        "name": f"{endpoint.provider} | {model}",
        "tag": endpoint.tag,
        "provider_name": endpoint.provider,
        "quantization": endpoint.quantization,
        "context_length": None,
        "max_completion_tokens": endpoint.max_completion_tokens,
        "supported_parameters": list(endpoint.parameters),
        "pricing": {
            "prompt": f"{Decimal(str(endpoint.input)).scaleb(-6):f}",
            "completion": f"{Decimal(str(endpoint.output)).scaleb(-6):f}",
        },
        "status": 0,
    }
