"""The simulator against the real client: each keeps its own books, and they must agree."""

import asyncio
from collections import Counter

import pytest

from runner.client.books import key_usage, look_up_generation
from runner.client.endpoints import check_pin
from runner.client.replies import read_reply
from runner.client.requests import build_request
from runner.protocol.schema.model import Model
from runner.simulator import Answer, Fault, Faults, Simulator, in_turn, tool_call
from tests.client.helpers import chat, with_http


def ask(server, prompts, deadline=10, **overrides):
    model = Model(**server.entry(**overrides))

    async def work(http):
        served = await check_pin(http, model, tools=False)
        requests = [build_request(model, [{"role": "user", "content": prompt}]) for prompt in prompts]
        exchanges = await asyncio.gather(
            *(http.chat(model.base_url, r, deadline, lambda _: None) for r in requests)
        )
        return [read_reply(exchange, model, served, 0) for exchange in exchanges]

    return with_http(work)


@pytest.mark.parametrize("api", ["openrouter", "openai"])
def test_the_client_and_the_books_agree(api):
    with Simulator(lambda request: request["messages"][0]["content"] * 3) as server:
        replies = ask(server, ["word " * n for n in range(1, 30)], api=api)
    assert {reply.result for reply in replies} == {"delivered"}
    assert sum(reply.billed for reply in replies) == server.billed > 0


def test_a_seed_strikes_the_same_prompts_in_any_order():
    faults = Faults(rate_limited=0.2, error_in_200=0.2, refusal=0.2, truncated=0.2)
    prompts = [str(n) for n in range(100)]

    def struck(order, seed):
        with Simulator("Fine", faults, seed) as server:
            return {
                p: (r.result, r.refused, r.truncated) for p, r in zip(order, ask(server, order), strict=True)
            }

    first = struck(prompts, 1)
    assert first == struck(prompts[::-1], 1) != struck(prompts, 2)
    assert len(Counter(first.values())) == 5


def test_a_client_that_left_is_billed_and_can_look_it_up_later():
    with Simulator(Answer("Late", delay=30, cost="0.03", byok=True), generation_lag=1) as server:
        [reply] = ask(server, ["Hello"], deadline=0.5)

        async def books(http):
            found = [await look_up_generation(http, server.base_url, reply.generation_id) for _ in range(2)]
            return *found, await key_usage(http, server.base_url)

        early, late, usage = with_http(books)
    assert (reply.result, reply.billed, early) == ("timeout", None, None)
    assert late.billed == late.own_key == server.billed == 30_000_000
    assert usage == {"usage": 0, "byok_usage": 30_000_000}


def test_tool_calls_and_a_script_in_turn():
    with Simulator(in_turn(Fault.daily_quota(), Answer(None, [tool_call("shell", command="ls")]))) as server:
        [spent], [called] = ask(server, ["One"]), ask(server, ["Two"])
    assert spent.pause == "quota"
    assert called.tool_calls[0]["function"] == {"name": "shell", "arguments": '{"command":"ls"}'}
    assert [received.prompt for received in server.requests] == ["One", "Two"]


def test_a_pin_that_is_not_listed_and_a_wrong_key_are_refused():
    with Simulator(endpoints={}) as unlisted, Simulator(key="sk-0123456789") as locked:
        assert (chat(unlisted.base_url).status, chat(locked.base_url).status) == (404, 401)
        assert chat(locked.base_url, request=b"[]").status == 400


def test_a_mistake_in_a_script_is_raised():
    with pytest.raises(ZeroDivisionError), Simulator(lambda _: 1 / 0) as server:
        chat(server.base_url)


def test_a_script_that_gives_no_reply_is_told_what_to_give():
    with pytest.raises(TypeError, match="must give a reply's text"), Simulator(lambda _: {"a": 1}) as server:
        ask(server, ["Hello"])
