"""What must hold of each parser, whatever bytes it is given. `seeds/` has the inputs to start from."""

import json
import tempfile
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import orjson

from runner.client.endpoints import Served
from runner.client.exchange import Exchange
from runner.client.replies import read_reply
from runner.errors import InputError
from runner.protocol.draft import parse_draft
from runner.protocol.expected import parse_expected
from runner.protocol.items import Item, Row, read_items
from runner.protocol.schema.model import Model
from runner.protocol.tables import read_table
from runner.protocol.templates import Expression, Template, TemplateError
from runner.scoring.actions import ActionReader
from runner.scoring.final_json import Action, final_json
from runner.scoring.matching import matches

MATCHES = ("exact", "text", "number", "set")
READER = ActionReader({"properties": {"a": {"type": ["number", "array"]}}, "required": ["a"]}, status=True)
MODEL = Model(model="lab/model", provider="acme", max_tokens=100, price={"input": 1, "output": 2})
SERVED = Served(["Acme"], ["lab/model"], "1", "2")
SCRATCH = tempfile.TemporaryDirectory()


def text_of(data):
    return data.decode(errors="replace")


def draft(data):
    with suppress(InputError):
        orjson.dumps(parse_draft(data, "d.yaml").spec.model_dump(mode="json"))


def _table(name, data):
    path = Path(SCRATCH.name, name)
    path.write_bytes(data)
    with suppress(InputError):
        for item in read_items(read_table(path, name, wanted=["a"]), None):
            assert Item.decode(item.encode()) == item


def csv(data):
    _table("t.csv", data)


def jsonl(data):
    _table("t.jsonl", data)


def template(data):
    def context():
        return {"item": Row(a="text", b=[2, 1], c={"d": None}), "_shuffle": "1"}

    used = context()
    with suppress(TemplateError):
        compiled = Template(text_of(data), "p.md")
        text = compiled.render(used)
        assert text == compiled.render(context())
        assert " at 0x" not in text or b"0x" in data
    with suppress(TemplateError):
        Expression(text_of(data), "measure").evaluate(used)
    assert used == context()


def expected(data):
    wanted, _, given = text_of(data).partition("\n")
    action = final_json(f'{{"a": {given}}}')
    for match in MATCHES:
        for decimal_comma in (False, True):
            try:
                normal = parse_expected(wanted, match, decimal_comma=decimal_comma)
            except ValueError:
                continue
            orjson.dumps(normal)
            if match == "number":
                assert Decimal(normal).is_finite()
            if isinstance(action, Action):
                assert matches(action, "a", normal, match) in (True, False)


def _longest_object(text):
    """The rule as it is stated, in quadratic time."""
    for start in (index for index, letter in enumerate(text) if letter == "{"):
        with suppress(orjson.JSONDecodeError):
            orjson.loads(text[start:])
            return text[start:]
    return None


def action(data):
    text = text_of(data).rstrip()
    found = final_json(text)
    orjson.dumps(tuple(READER.read(text)))
    if isinstance(found, Action):
        assert json.loads(found.text).keys() == found.value.keys()
    if text.endswith("}") and getattr(found, "reason", None) not in ("duplicate_key", "too_deep"):
        assert getattr(found, "text", None) == _longest_object(text)


def reply(data):
    for status in (200, 400, 429):
        read = read_reply(Exchange(status, {}, text_of(data), None), MODEL, SERVED, 0)
        assert read.billed is None or read.billed >= 0
        orjson.dumps([read.as_message(), read.detail, read.billed, read.own_key, *(read.tokens or ())])


TARGETS = {target.__name__: target for target in (draft, csv, jsonl, template, expected, action, reply)}
