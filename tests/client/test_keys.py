import pytest

from runner.client.keys import Keys, key_variable
from runner.errors import InputError
from runner.simulator import Answer, Fault, Simulator
from tests.client.helpers import chat

KEY = "sk-or-v1-0123456789abcdef"
OPENROUTER = "https://openrouter.ai/api/v1"


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        (OPENROUTER, "OPENROUTER_API_KEY"),
        ("https://openrouter.ai.example.com/v1", "RUNNER_API_KEY_OPENROUTER_AI_EXAMPLE_COM"),
        ("https://openrouter.ai:8443/v1", "RUNNER_API_KEY_OPENROUTER_AI"),
        ("https://API.example.com/v1", "RUNNER_API_KEY_API_EXAMPLE_COM"),
        ("https://api-example.com/v1", "RUNNER_API_KEY_API__EXAMPLE_COM"),
        ("https://api_example.com/v1", None),
        ("https://api..example.com/v1", None),
        ("https://apı.example.com/v1", None),
    ],
)
def test_no_two_hosts_share_a_variable(url, variable):
    assert key_variable(url) == variable


def test_a_missing_key_is_named_and_other_hosts_need_none(tmp_path):
    Keys(tmp_path).require("https://example.com/v1")
    with pytest.raises(InputError, match="OPENROUTER_API_KEY"):
        Keys(tmp_path).require(OPENROUTER)


def test_the_environment_wins_over_the_file_and_both_are_scrubbed(tmp_path, monkeypatch):
    (tmp_path / ".env").write_bytes(f'\ufeffOPENROUTER_API_KEY="{KEY}"\r\n'.encode())
    assert Keys(tmp_path).key_for(OPENROUTER) == KEY
    monkeypatch.setenv("OPENROUTER_API_KEY", "sk-other-123456\n")
    keys = Keys(tmp_path)
    assert keys.key_for(OPENROUTER) == "sk-other-123456"
    assert keys.scrub(f"{KEY} sk-other-123456") == "[key removed] [key removed]"


def test_the_file_cannot_pass_one_key_off_as_another(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    (tmp_path / ".env").write_text("RUNNER_API_KEY_EXAMPLE_COM=${OPENROUTER_API_KEY}")
    assert Keys(tmp_path).key_for("https://example.com") != KEY


@pytest.mark.parametrize(
    ("url", "key"), [("http://example.com/v1", KEY), ("https://example.com", f"{KEY}\nX: 1")]
)
def test_an_unsafe_key_is_refused_without_being_shown(tmp_path, monkeypatch, url, key):
    monkeypatch.setenv("RUNNER_API_KEY_EXAMPLE_COM", key)
    with pytest.raises(InputError, match="RUNNER_API_KEY_EXAMPLE_COM") as raised:
        Keys(tmp_path).require(url)
    assert KEY not in str(raised.value)


def test_a_placeholder_key_is_left_in_replies(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNER_API_KEY_LOCALHOST", "anything")
    assert Keys(tmp_path).scrub("anything goes") == "anything goes"


def test_another_host_never_gets_the_openrouter_key(monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    with Simulator() as server:
        chat(server.base_url)
    assert "authorization" not in server.requests[0].headers


@pytest.mark.parametrize(
    "echo",
    [
        Fault(401, {"Retry-After": KEY}, message=f"Bad key {KEY}"),
        Answer(KEY, headers={"X-Generation-Id": KEY}),
    ],
)
def test_an_echoed_key_and_the_account_never_reach_an_exchange(monkeypatch, echo):
    monkeypatch.setenv("RUNNER_API_KEY_127_0_0_1", KEY)
    announced = []
    with Simulator(echo, key=KEY) as server:
        exchange = chat(server.base_url, on_generation=announced.append)
    assert "[key removed]" in exchange.body
    assert KEY not in f"{exchange}{announced}"
    assert "user_" not in exchange.body
