import json
from pathlib import Path

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.scoring.actions import ActionReader
from runner.scoring.final_json import Action, final_json

SCHEMA = {"type": "object", "properties": {"answer": {"type": "number"}}, "required": ["answer"]}
CASES = Path(__file__).parents[3] / "shared" / "final-json.jsonl"


@pytest.mark.skipif(not CASES.exists(), reason="the reference cases are absent")
def test_the_reference_cases():
    cases = list(map(json.loads, CASES.read_bytes().splitlines()))
    reader = ActionReader(SCHEMA, status=False)
    read = {case["case"]: getattr(reader.read(case["reply"]), "value", None) for case in cases}
    assert read == {case["case"]: case["action"] for case in cases}


@pytest.mark.parametrize(
    "reply",
    [
        '{"note": "a } b", "answer": 4}',
        '{"answer": 3} On second thoughts:\n{"answer": 4}',
        'An odd " and a {\n````json\n{"answer": 4}\n````\n',
        '{"path": "C:\\\\", "quote": "\\\\\\"}", "answer": 4}',
    ],
)
def test_the_object_that_ends_the_reply(reply):
    assert final_json(reply).value["answer"] == 4


@pytest.mark.parametrize(
    ("reply", "reason", "detail"),
    [
        ("", "no_json", ""),
        ("So \\boxed{4}", "no_json", ""),
        ("So \\boxed{4}.", "no_json", ""),
        ('{"answer": 4} Hope that helps!', "text_after_json", "Hope that helps!"),
        ('{"answer": 4}\n```\n```', "text_after_json", "```"),
        ('{"answer": 3} No: {"answer": 4', "invalid_json", "never closed"),
        ('{"answer": 4}}', "invalid_json", "do not pair up"),
        ('{"answer": 3, "answer": 4}', "duplicate_key", "'answer'"),
        ('{"a": [{"b": 1, "\\u0062": 2}]}', "duplicate_key", "'b'"),
        ('{"answer": NaN}', "invalid_json", "NaN"),
        ('{"answer": -Infinity}', "invalid_json", "Infinity"),
        ('{"answer": 1e999}', "invalid_json", ""),
        ('{"answer": ' + "9" * 5000 + "}", "invalid_json", ""),
        ('{"answer": "\\ud800"}', "invalid_json", ""),
        ('{"answer": "\ud800"}', "invalid_json", ""),
        ('{"a":' * 101 + "1" + "}" * 101, "too_deep", "100"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_what_is_wrong_is_named(reply, reason, detail):
    malformed = final_json(reply)
    assert malformed.reason == reason
    assert detail in malformed.detail
    assert orjson.dumps(malformed.detail)


def test_an_integer_beyond_64_bits_is_exact_in_the_text_and_storable_in_the_value():
    action = final_json(f'{{"answer": {10**30 + 1}}}')
    assert orjson.loads(orjson.dumps(action.value)) == {"answer": 1e30}
    assert json.loads(action.text) == {"answer": 10**30 + 1}


NOISE = st.text('{}[]":,\\ \n1a`', max_size=12)
VALUES = st.recursive(
    st.none() | st.integers(-9, 9) | NOISE,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NOISE, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=200)
@given(NOISE, st.dictionaries(NOISE, VALUES, max_size=3))
def test_no_prose_hides_an_object(prose, value):
    assert final_json(prose + json.dumps(value)) == Action(value, json.dumps(value))


STRICT = {**SCHEMA, "additionalProperties": False}
NESTED = {"properties": {"why": {"required": ["text"]}}, "required": ["why"]}
EITHER = {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}
REFERRED = {"$ref": "#/$defs/action", "$defs": {"action": STRICT}}
OWN_STATUS = {"properties": {"status": {"enum": ["done", "impossible"]}}, "required": ["status"]}


@pytest.mark.parametrize(
    ("schema", "action", "reason"),
    [
        (STRICT, {"answer": 4}, None),
        (STRICT, {"answer": 4, "status": "done"}, None),
        (STRICT, {"status": "impossible"}, None),
        (STRICT, {"status": "gave_up", "answer": None}, None),
        (STRICT, {"status": "done"}, "schema"),
        (STRICT, {}, "schema"),
        (STRICT, {"status": "refused", "answer": "no"}, "schema"),
        (STRICT, {"status": "Done", "answer": 4}, "status"),
        (STRICT, {"status": ["done"], "answer": 4}, "status"),
        (NESTED, {"status": "gave_up", "why": {}}, "schema"),
        (EITHER, {"status": "gave_up"}, None),
        (REFERRED, {"status": "gave_up"}, None),
        (OWN_STATUS, {}, None),
        (OWN_STATUS, {"status": "gave_up"}, "schema"),
    ],
)
def test_status_waives_only_what_is_required(schema, action, reason):
    result = ActionReader(schema, status=True).read(json.dumps(action))
    assert result.reason == reason if reason else result.value == action


def test_without_status_it_is_a_key_like_any_other():
    malformed = ActionReader(SCHEMA, status=False).read('{"status": "impossible"}')
    assert malformed == ("schema", '"answer" is a required property')
