import json
from dataclasses import asdict

import pytest

from runner.client.endpoints import Served, Unavailable, check_pin, declared, tag_matches
from runner.client.prices import reservation
from runner.client.requests import build_request
from runner.simulator import Endpoint, Simulator
from tests.client.helpers import MESSAGES, entry, with_http


@pytest.fixture(scope="module")
def server():
    listing = [
        Endpoint("acme/fp8", 1, 2, parameters=["temperature", "response_format"], max_completion_tokens=100)
    ]
    with Simulator(endpoints={"lab/model": listing}) as server:
        yield server


def check(server, tools=False, **overrides):
    return with_http(lambda http: check_pin(http, entry(base_url=server.base_url, **overrides), tools=tools))


def test_a_request_carries_the_pin_and_the_ceiling_and_turns_plugins_off():
    request = json.loads(build_request(entry(params={"seed": 1}), MESSAGES))
    assert request["provider"] == {
        "order": ["acme"],
        "only": ["acme"],
        "allow_fallbacks": False,
        "require_parameters": True,
        "max_price": {"prompt": 1, "completion": 2},
    }
    assert {plugin["id"]: plugin["enabled"] for plugin in request["plugins"]} == dict.fromkeys(
        ["context-compression", "response-healing", "web"], False
    )
    assert (request["seed"], request["max_tokens"]) == (1, 100)


def test_a_plain_server_gets_nothing_of_openrouters(server):
    model = entry(api="openai", provider=None, base_url=server.base_url)
    assert list(json.loads(build_request(model, MESSAGES))) == ["model", "messages", "max_tokens"]
    assert with_http(lambda http: check_pin(None, model, tools=True)) == declared(model)


def test_what_is_served_survives_the_journal(server):
    served = check(server, params={"temperature": 0, "user": "lab"})
    assert Served(**json.loads(json.dumps(asdict(served)))) == served
    assert served.provider_names == ["Acme"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model": "lab/gone"}, "not a valid model ID"),
        ({"provider": "acme/fp4"}, "no endpoint 'acme/fp4'. Did you mean 'acme/fp8'"),
        (
            {"price": {"input": 1, "output": 1.99}},
            r"\$2 per million output tokens, above the ceiling of \$1.99",
        ),
        ({"max_tokens": 101}, "at most 100 tokens"),
        ({"params": {"temprature": 0}}, "'temprature'. Did you mean 'temperature'"),
        ({"params": {"response_format": {"type": "json_schema"}}}, "structured_outputs"),
        ({"tools": True}, "does not support 'tools'"),
    ],
)
def test_a_pin_that_cannot_be_kept(server, overrides, message):
    with pytest.raises(Unavailable, match=message) as raised:
        check(server, **overrides)
    assert raised.value.cause == "endpoint"


def test_an_unreachable_listing_is_an_outage():
    with Simulator() as closed:
        pass
    with pytest.raises(Unavailable, match="no connection") as raised:
        check(closed)
    assert raised.value.cause == "outage"


def test_a_bare_tag_matches_no_service_tier_and_no_longer_name():
    tags = ["acme", "acme/fp8", "acme/flex", "acme-labs"]
    assert [tag for tag in tags if tag_matches("acme", tag)] == ["acme", "acme/fp8"]


def test_a_reservation_is_the_dearest_case_rounded_up():
    served = Served([], [], "1.25", "2", request_fee="0.005")
    assert reservation(entry(), served, 744) == 1000 * 1250 + 100 * 2000 + 5_000_000
    assert reservation(entry(max_tokens=1), Served([], [], "0", "1"), 0) == 16_000
    assert reservation(entry(), Served([], [], "0.000001", "0"), 0) == 1
