"""Real exchanges with OpenRouter, recorded by other projects."""

import asyncio
import json
from decimal import Decimal

import pytest

from runner.client.books import look_up_generation
from runner.client.endpoints import Served, Unavailable, check_pin, declared
from runner.client.exchange import Exchange
from runner.client.prices import reservation
from tests.client.helpers import entry, read
from tests.support import SHARED, needs_shared

CAPTURES = SHARED / "openrouter" / "captures"
pytestmark = needs_shared

# name: (what it is, nano-dollars billed)
CHATS = {
    "byok_gemini_tool_call": ("calls", 325_300),
    "cache_read_anthropic": ("text", 2_198_550),
    "cache_write_anthropic": ("truncated", 13_550_250),
    "error_400_bad_parameter": ("rejected", 0),
    "error_400_context_length": ("rejected", 0),
    "error_400_message_mentions_429": ("rejected", 0),
    "error_400_provider_raw": ("rejected", 0),
    "error_400_unknown_model": ("rejected", 0),
    "error_401_missing_header": ("key", 0),
    "error_401_no_credentials": ("key", 0),
    "error_429_platform_reset_ms": ("rate_limited", 0),
    "error_429_upstream": ("rate_limited", 0),
    "max_tokens_excludes_reasoning": ("truncated", 27_225),
    "max_tokens_floor_16": ("truncated", 33_600),
    "ok_atlascloud": ("text", 103_820),
    "ok_auto_router_no_cost": ("text", None),
    "ok_azure_gpt4o_mini": ("text", 37_500),
    "ok_bedrock_alias_model": ("text", 1_830_000),
    "ok_deepinfra_dated_slug": ("text", 9_500),
    "ok_free_zero_cost": ("text", 0),
    "ok_gemini_structured": ("text", 196_100),
    "ok_logprobs": ("text", 3_000),
    "ok_long_padding": ("text", None),
    "ok_novita_ignore_list": ("text", 212_159),
    "ok_openai_then_generation_404": ("text", 11_000),
    "ok_perplexity_citations": ("text", 5_240_000),
    "ok_router_zero_cost": ("text", 0),
    "ok_web_search_wrong_provider": ("text", 7_637_029),
    "reasoning_anthropic_signed": ("text", 2_794_000),
    "reasoning_excluded_still_billed": ("text", 7_049_900),
    "reasoning_gemini_details_only": ("text", 240_000),
    "reasoning_openai_summary": ("text", 7_267_750),
    "reasoning_tool_turn1": ("calls", 1_191_000),
    "reasoning_tool_turn2": ("text", 932_000),
    "refusal_content_filter": ("refused", 190_000),
    "refusal_field_stop": ("refused", 282_500),
    "refusal_plain_text": ("text", 172_500),
    "tool_call_forced_native_stop": ("calls", 25_650),
    "tool_call_mistral_no_cost": ("calls", None),
    "tool_call_wandb_qwen": ("calls", 40_000),
    "tool_call_with_text": ("calls", 0),
    "tool_calls_anthropic_pinned": ("calls", 1_790_000),
    "tool_calls_parallel": ("calls", 842_500),
    "truncated_all_reasoning_deepinfra": ("truncated", 4_328_000),
    "truncated_all_reasoning_openai": ("truncated", 8_792_300),
    "truncated_empty_string_minimax": ("truncated", 24_600),
    "truncated_reasoning_count_exceeds": ("truncated", 0),
    "truncated_text": ("truncated", 80_500),
    "truncated_tool_call": ("truncated", 24_750),
}
# A router or a search added to these prompts, and no draft can ask for either.
EXPANDED_PROMPTS = {"ok_router_zero_cost", "ok_web_search_wrong_provider"}
ANYWHERE = Served([], [], "1", "2")


def capture(name):
    return json.loads((CAPTURES / f"{name}.json").read_bytes())


def read_capture(name, served=ANYWHERE):
    recorded = capture(name)
    return read(recorded["body"], recorded["status"], recorded["headers"], served=served)


def kind(reply):
    if reply.result != "delivered":
        return reply.pause or reply.result
    signals = {"refused": reply.refused, "truncated": reply.truncated, "calls": reply.tool_calls}
    return next((name for name, present in signals.items() if present), reply.content and "text")


class Recorded:
    def __init__(self, name):
        self.recorded = capture(name)

    async def get(self, base_url, path):
        return Exchange(self.recorded["status"], {}, self.recorded["body"])


def test_the_table_holds_every_chat_capture():
    names = {path.stem for path in CAPTURES.glob("*.json")}
    assert {name for name in names if capture(name)["method"] == "POST"} == set(CHATS)


@pytest.mark.parametrize("name", CHATS)
def test_result_and_cost(name):
    reply = read_capture(name)
    assert (kind(reply), reply.billed) == CHATS[name]
    assert reply.assumed == name.startswith("error_")
    assert reply.own_key == (reply.billed if name.startswith("byok") else 0)


def test_a_reservation_covers_every_recorded_prompt():
    model = entry(price={"input": "0.001", "output": 0})  # a nano-dollar a prompt token
    for name in CHATS.keys() - EXPANDED_PROMPTS:
        if tokens := read_capture(name).tokens:
            size = len(json.dumps(capture(name)["request"], separators=(",", ":")))
            assert reservation(model, declared(model), size) >= tokens.prompt, name


def test_the_pin_allows_the_dated_slug_and_no_other_provider():
    served = Served(["DeepInfra"], ["deepseek/deepseek-v3.2", "deepseek/deepseek-v3.2-20251201"], "1", "1")
    assert read_capture("ok_deepinfra_dated_slug", served).result == "delivered"
    stray = read_capture("ok_novita_ignore_list", served)
    assert (stray.result, stray.billed) == ("off_pin", 212_159)
    assert "Novita" in stray.detail


def test_a_reset_time_is_in_milliseconds():
    assert read_capture("error_429_platform_reset_ms").retry_after == 30


def test_reasoning_details_go_back_unchanged():
    sent_back = capture("reasoning_tool_turn2")["request"]["messages"][-2]
    message = read_capture("reasoning_tool_turn1").as_message()
    assert message["reasoning_details"] == sent_back["reasoning_details"]
    assert [call["id"] for call in message["tool_calls"]] == [call["id"] for call in sent_back["tool_calls"]]


def test_a_bare_tag_covers_its_variants():
    model = entry(model="z-ai/glm-5.3-flash", provider="sail-research")
    served = asyncio.run(check_pin(Recorded("endpoints_glm_trimmed"), model, tools=False))
    assert [endpoint["tag"] for endpoint in served.listing] == ["sail-research/us", "sail-research/fp4"]
    assert served.provider_names == ["Sail Research"]
    assert served.model_names == ["z-ai/glm-5.3-flash", "z-ai/glm-5.3-flash-20260826"]


def test_a_cache_write_is_the_dearest_input_rate():
    model = entry(provider="google-vertex", price={"input": "1.25", "output": 10})
    served = asyncio.run(check_pin(Recorded("endpoints_gemini_2025"), model, tools=True))
    assert (Decimal(served.input_rate), Decimal(served.output_rate)) == (Decimal("1.625"), 10)
    assert served.provider_names == ["Google"]


def test_a_discount_is_not_applied_twice():
    model = entry(provider="streamlake/fp8", price={"input": "0.07", "output": 1})
    with pytest.raises(Unavailable, match=r"\$0.073845 per million input"):
        asyncio.run(check_pin(Recorded("endpoints_glm_trimmed"), model, tools=False))


def test_generations():
    found = asyncio.run(look_up_generation(Recorded("generation_200"), "", "id"))
    assert (found.billed, found.tokens.prompt, found.provider) == (11_000, 10, "OpenAI")
    assert asyncio.run(look_up_generation(Recorded("generation_200_free_length"), "", "id")).billed == 0
    assert asyncio.run(look_up_generation(Recorded("generation_404_too_early"), "", "id")) is None
