"""Synthetic replies: shapes that OpenRouter's documentation or its users describe, with no recording."""

import json
from dataclasses import asdict, replace

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.client.endpoints import declared
from runner.client.replies import Tokens
from runner.client.requests import build_request
from tests.client.helpers import NOW, entry, read

USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "cost": 0.001}
LOCAL = entry(api="openai", provider=None, base_url="http://127.0.0.1:8000/v1")


def completion(content="Hi", finish="stop", usage=USAGE, choice=(), message=(), **top):
    choice = {"message": {"content": content, **dict(message)}, "finish_reason": finish, **dict(choice)}
    return {
        "id": "gen-1",
        "model": "lab/model",
        "provider": "Acme",
        "choices": [choice],
        "usage": usage,
    } | top


def error(code, message="No", **more):
    return {"error": {"code": code, "message": message, **more}}


ERRORS = [
    (400, error(400), "rejected", None),
    (401, error(401), "rejected", "key"),
    (402, error(402), "rejected", "credit"),
    (402, error(402, metadata={"reason": "in_flight_budget_exhausted"}), "rate_limited", None),
    (403, error(403, "Key limit exceeded (total limit)"), "rejected", "credit"),
    (403, error(403, "Workspace monthly budget exceeded"), "rejected", "credit"),
    (403, error(403, "Not available in your region"), "rejected", "key"),
    (404, error(404), "rejected", "endpoint"),
    (404, {"error": {"http_status": 404, "availability": {"retryable": True}}}, "provider_error", None),
    (503, {"error": {"http_status": 503, "availability": {"retryable": False}}}, "rejected", None),
    (413, error(413), "rejected", None),
    (422, error(422), "rejected", None),
    (429, error(429), "rate_limited", None),
    (429, error(429, "Rate limit exceeded: free-models-per-day."), "rate_limited", "quota"),
    (429, error(429, metadata={"limit_source": "openrouter_free_tier_daily"}), "rate_limited", "quota"),
    *[(code, error(code), "provider_error", None) for code in (408, 500, 502, 503, 504, 524, 529)],
]


@pytest.mark.parametrize(("status", "body", "result", "pause"), ERRORS)
def test_an_error_means_the_same_as_a_status_and_inside_a_200(status, body, result, pause):
    outright, inside, in_choice = read(body, status), read(body), read(completion("Part", choice=body))
    for reply in (outright, inside, in_choice):
        assert (reply.result, reply.pause, reply.content) == (result, pause, "")
    assert (outright.billed, outright.assumed) == ((None, False) if status in (408, 504, 524) else (0, True))
    assert (inside.billed, in_choice.billed) == (None, 1_000_000)


@pytest.mark.parametrize(
    ("status", "body", "result", "pause"),
    [
        (429, error("insufficient_quota"), "rejected", "credit"),
        (307, "", "rejected", "endpoint"),
        (502, "<html>Bad gateway</html>", "provider_error", None),
        (400, {"detail": "Bad"}, "rejected", None),
        (200, {"error": "Out of memory"}, "provider_error", None),
    ],
)
def test_errors_of_other_servers(status, body, result, pause):
    reply = read(body, status, model=LOCAL)
    assert (reply.result, reply.pause) == (result, pause)


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (403, error(403, "Flagged", metadata={"reasons": ["violence"], "flagged_input": "budget"})),
        (403, error(403, "Request blocked: prompt injection patterns detected")),
        (400, error(400, "Declined", metadata={"error_type": "content_policy_violation"})),
        (400, error("content_filter", "Filtered")),
        (200, error(400, "Gemini blocked the request: PROHIBITED_CONTENT")),
        (200, error(403, "Gemini blocked the request: SAFETY")),
    ],
)
def test_a_block_refuses_one_item_and_pauses_nothing(status, body):
    reply = read(body, status)
    assert (reply.result, reply.refused, reply.pause) == ("delivered", True, None)
    assert reply.content == body["error"]["message"]


@pytest.mark.parametrize(
    "body",
    [
        "\n         \n",
        json.dumps(completion())[:-20],
        "[" * 100_000,
        {"id": "gen-1"},
        completion(choices=[], usage=None),
        completion(None, usage=None),
        completion("Part", "error", usage=None),
        completion("", None, {"prompt_tokens": 5, "completion_tokens": 0}),
    ],
    ids=range(8),
)
def test_a_200_that_is_no_delivery_has_an_unknown_cost(body):
    reply = read(body)
    assert (reply.result, reply.billed) == ("provider_error", None)


def test_an_empty_stop_with_usage_is_final():
    assert read(completion(None)).result == "delivered"


def test_a_budget_spent_on_reasoning_is_truncated_with_no_content():
    reply = read(completion(None, "length", message={"reasoning": '{"answer": 4}'}))
    assert (reply.truncated, reply.content, reply.reasoning) == (True, "", '{"answer": 4}')


def test_half_an_emoji_does_not_lose_a_paid_reply():
    reply = read(completion("Fine \ud83d", choice={"logprobs": float("-inf")}))
    assert (reply.result, reply.content, reply.billed) == ("delivered", "Fine ?", 1_000_000)


@pytest.mark.parametrize(
    ("failure", "result", "billed"),
    [
        ("connect", "provider_error", 0),
        ("timeout", "timeout", None),
        ("dropped", "provider_error", None),
        ("too_large", "provider_error", None),
    ],
)
def test_only_a_request_that_never_left_is_free(failure, result, billed):
    reply = read("", None, failure=failure)
    assert (reply.result, reply.billed) == (result, billed)


def test_an_error_with_a_generation_id_stays_unknown():
    assert read(error(502), 502, {"x-generation-id": "gen-1"}).billed is None


@pytest.mark.parametrize(
    ("usage", "billed", "own_key"),
    [
        ({"cost": 0.1 + 0.2}, 300_000_000, 0),
        ({"cost": 1e-10}, 1, 0),
        ({"cost": None}, None, 0),
        ({"cost": -1}, None, 0),
        ({"cost": True}, None, 0),
        ({"cost": 1e300}, None, 0),
        ({"is_byok": True, "cost_details": {"upstream_inference_cost": 0.036}}, 37_000_000, 36_000_000),
        ({"is_byok": False, "cost_details": {"upstream_inference_cost": 0.036}}, 1_000_000, 0),
        ({"is_byok": True}, None, 0),
    ],
)
def test_cost(usage, billed, own_key):
    reply = read(completion(usage=USAGE | usage))
    assert (reply.billed, reply.own_key) == (billed, own_key)


def test_a_plain_server_costs_usage_times_price_with_reasoning_counted_once():
    usage = {
        "prompt_tokens": 10,
        "completion_tokens": 1000,
        "completion_tokens_details": {"reasoning_tokens": 800},
    }
    reply = read(completion(usage=usage), model=LOCAL, served=declared(LOCAL))
    assert (reply.billed, reply.tokens) == (2_010_000, Tokens(10, 1000, 800, 0))
    apart = usage | {"completion_tokens": 200, "total_tokens": 1010}
    assert read(completion(usage=apart), model=LOCAL).billed == 2_010_000
    assert read(completion(usage=None), model=LOCAL).billed is None
    free = LOCAL.model_copy(update={"price": entry(price={"input": 0, "output": 0}).price})
    assert read(completion(usage=None), model=free).billed == 0


@pytest.mark.parametrize(
    ("top", "headers", "result"),
    [
        ({"model": "lab/model-20260101"}, {}, "delivered"),
        ({"provider": None}, {}, "delivered"),
        (
            {"openrouter_metadata": {"pipeline": [{"type": "guardrail", "name": "moderation"}]}},
            {},
            "delivered",
        ),
        ({"provider": "Other"}, {}, "off_pin"),
        ({"model": "lab/model-mini"}, {}, "off_pin"),
        ({"model": None}, {}, "off_pin"),
        ({}, {"x-openrouter-cache-status": "HIT"}, "off_pin"),
        ({"openrouter_metadata": {"pipeline": [{"type": "context_compression"}]}}, {}, "off_pin"),
    ],
)
def test_pin(top, headers, result):
    reply = read(completion(**top), headers=headers)
    assert (reply.result, reply.billed, reply.content) == (result, 1_000_000, "Hi")


def test_a_plain_server_may_name_any_model_until_one_is_pinned():
    body, served = completion(model="lab/model@main"), declared(LOCAL)
    assert read(body, model=LOCAL, served=served).result == "delivered"
    assert read(body, model=LOCAL, served=replace(served, model_names=["other"])).result == "off_pin"


@pytest.mark.parametrize(
    ("headers", "more", "seconds"),
    [
        ({"retry-after": "2"}, {}, 2),
        ({"retry-after": "Fri, 08 Aug 2025 15:41:00 GMT"}, {}, 30),
        ({"retry-after": "soon"}, {}, None),
        ({"retry-after": "nan"}, {}, None),
        ({"retry-after": "1e30"}, {}, 86_400),
        ({}, {"availability": {"retry_after": 7}}, 7),
        ({}, {"metadata": {"headers": {"X-RateLimit-Reset": str((NOW + 5) * 1000)}}}, 5),
    ],
)
def test_retry_after(headers, more, seconds):
    assert read(error(429, **more), 429, headers).retry_after == seconds


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "text"]), inner),
    max_leaves=3,
)
FULL_MESSAGE = {
    "refusal": "No",
    "reasoning_details": [{"text": "So"}],
    "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": {}}}],
}
FULL = [
    completion(message=FULL_MESSAGE, openrouter_metadata={"pipeline": [{"name": "x"}]}),
    completion(usage=USAGE | {"is_byok": True, "cost_details": {"upstream_inference_cost": 1}}),
    error(429, metadata={"raw": "x", "headers": {"Retry-After": "1"}}, availability={"retryable": True}),
]


@st.composite
def damaged(draw, value):
    """The value with one part, at any depth, replaced by anything."""
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 7)) == 7:
        return draw(VALUES)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[key] = draw(damaged(value[key]))
    return copy


@settings(max_examples=600, derandomize=True, deadline=None)
@given(
    st.sampled_from(FULL).flatmap(damaged) | st.text(),
    st.sampled_from([200, 200, 200, 204, 400, 403, 429, 500]),
    st.sampled_from([entry(), LOCAL]),
)
def test_any_body_gives_a_reply_that_can_be_stored_and_sent_back(body, status, model):
    reply = read(body, status, model=model)
    assert reply.billed is None or 0 <= reply.own_key <= reply.billed < 2**63
    assert reply.result == "delivered" or reply.detail
    assert orjson.dumps(asdict(reply), default=list)
    assert json.loads(build_request(model, [reply.as_message()]))["messages"][0]["role"] == "assistant"


@pytest.mark.parametrize("depth", range(244, 256))
def test_a_deep_message_is_delivered_only_if_it_can_be_sent_back(depth):
    reply = read(completion(message={"reasoning_details": json.loads("[" * depth + "]" * depth)}))
    assert reply.result == "provider_error" or build_request(entry(), [reply.as_message()])
