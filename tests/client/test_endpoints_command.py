import pytest
from ruamel.yaml import YAML

import runner
from runner.simulator import Endpoint, Simulator

LISTING = [
    Endpoint("dear", 3, 15, max_completion_tokens=500),
    Endpoint("acme", "0.05", "0.1"),
    Endpoint("acme/fp8", "0.073845", "0.24615", "Acme \x1b[31m[bold]", quantization="fp8"),
]


@pytest.fixture(scope="module")
def listed():
    with Simulator(endpoints={"lab/model:free": LISTING, "lab/retired": []}) as server:
        yield server


def test_the_entry_pins_one_endpoint_and_collects_as_it_is(lab, listed):
    result = lab.json("endpoints", "lab/model:free", "--base-url", listed.base_url)
    assert [offer["tag"] for offer in result["endpoints"]] == ["acme", "acme/fp8", "dear"]
    assert result["endpoints"][1]["input_usd"] == "0.073845"
    models = YAML(typ="safe").load(result["entry"])["models"]
    assert models["model-free"]["provider"] == "acme/fp8"
    with Simulator(endpoints=LISTING[2:]) as server:
        models["model-free"]["base_url"] = server.base_url
        assert lab.study(server, 2, models=models).run().state == "complete"


def test_the_table_warns_of_a_wide_tag_and_keeps_a_servers_text_inert(lab, listed):
    shown = lab.cli("endpoints", "lab/model:free", "--base-url", listed.base_url, "--provider", "dear").stdout
    assert "A pin on acme also lets acme/fp8 answer." in shown
    assert "\x1b" not in shown
    assert "[bold]" in shown
    assert "max_tokens: 500" in shown


@pytest.mark.parametrize(
    ("model", "options", "message", "code"),
    [
        ("lab/unknown", {}, "not a valid model ID", 1),
        ("lab/retired", {}, "no endpoint", 1),
        ("model", {}, "author/name", 2),
        ("../key", {}, "author/name", 2),
        ("openrouter/auto", {}, "cannot be pinned", 2),
        ("lab/model:free", {"provider": "deer"}, "Did you mean 'dear'", 2),
        ("lab/model:free", {"base_url": "127.0.0.1:80"}, "--base-url", 2),
    ],
)
def test_mistakes_are_named(lab, listed, model, options, message, code):
    with pytest.raises(runner.RunnerError, match=message) as raised:
        runner.endpoints(model, workspace=lab.root, **{"base_url": listed.base_url} | options)
    assert raised.value.exit_code == code
