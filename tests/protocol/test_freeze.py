import hashlib
import json
import os

import pytest
import rfc8785

from runner.errors import InputError
from tests.support import NUMBER_ACTION

SCORER = {"field": "answer", "expected": "{{ item.n }}"}


def files_in(lab):
    return sorted(lab.root.rglob("*"))


def refusal(lab):
    before = files_in(lab)
    with pytest.raises(InputError) as error:
        lab.freeze()
    assert files_in(lab) == before
    return str(error.value)


@pytest.mark.parametrize(
    ("path", "content", "words"),
    [
        ("data/items.jsonl", [{"id": "a", "n": 1}, {"id": "a", "n": 2}], ["line 2", "duplicate id 'a'"]),
        ("data/items.jsonl", [{"id": "a", "n": 1}, {"id": "b"}], ["items.jsonl, line 2", "no 'n'"]),
        ("data/items.jsonl", [{"id": "a", "n": 1}, {"id": "b", "n": "2,5"}], ["items.jsonl, line 2", "2,5"]),
        ("data/items.jsonl", [{"id": "a", "n": None}], ["items.jsonl, line 1", "empty"]),
        ("data/items.jsonl", "", ["no items"]),
        ("prompts/ask.md", "Say\n{{ itme.n }}", ["prompts/ask.md, line 2", "Did you mean 'item'?"]),
        ("prompts/ask.md", "Say {{ item.n }", ["prompts/ask.md, line 1"]),
        ("prompts/ask.md", "Caf\xe9".encode("cp1252"), ["prompts/ask.md, line 1", "UTF-8"]),
        ("prompts/ask.md", "Say\n{n}.", ["prompts/ask.md, line 2", "Write {{ item.n }}"]),
        ("prompts/ask.md", "Say {item.n}.", ["prompts/ask.md, line 1", "Write {{ item.n }}"]),
        ("prompts/ask.md", "\n", ["prompts/ask.md", "empty"]),
    ],
)
def test_a_mistake_is_refused_and_nothing_is_written(lab, server, path, content, words):
    lab.study(server).write(path, content)
    message = refusal(lab)
    assert [word for word in words if word not in message] == []


def test_an_undefined_name_in_a_later_turn_is_found(lab, server):
    lab.study(server, conditions={"plain": {"user": ["prompts/ask.md", "prompts/again.md"]}})
    lab.write("prompts/again.md", "You said {{ actions[0].answer }}. Now {{ vars.tone }}.")
    assert "no 'tone'" in refusal(lab)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("../outside.md", "outside the workspace"),
        ("prompts/../../outside.md", "outside the workspace"),
        ("/outside.md", "absolute"),
        (".env", "secrets"),
        ("prompts/.ENV.local", "secrets"),
        (".git/config", "secrets"),
        ("data/journals/other.sqlite", "secrets"),
        ("prompts/aks.md", "Did you mean 'prompts/ask.md'?"),
    ],
)
def test_a_path_that_no_draft_may_read(lab, server, path, cause):
    lab.study(server, conditions={"plain": {"user": path}})
    for planted in (
        "../outside.md",
        ".env",
        "prompts/.ENV.local",
        ".git/config",
        "data/journals/other.sqlite",
    ):
        lab.write(planted, "private words")
    message = refusal(lab)
    assert "conditions.plain.user" in message
    assert cause in message


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")
@pytest.mark.parametrize(("target", "cause"), [("../outside.md", "outside"), (".env", "secrets")])
def test_a_link_is_judged_by_where_it_leads(lab, server, target, cause):
    lab.study(server, conditions={"plain": {"user": "prompts/link.md"}})
    (lab.root / "prompts/link.md").symlink_to(lab.write(target, "private words"))
    assert cause in refusal(lab)


def test_the_hash_is_of_a_canonical_manifest_with_nothing_of_the_machine(lab, server):
    frozen = lab.study(server).freeze()
    manifest = (lab.root / frozen.manifest).read_bytes()
    assert hashlib.sha256(manifest).hexdigest() == frozen.hash
    assert rfc8785.dumps(json.loads(manifest)) == manifest
    assert lab.root.parent.name.encode() not in manifest
    assert server.requests == []


def reversed_keys(value):
    return {key: reversed_keys(value[key]) for key in reversed(value)} if isinstance(value, dict) else value


def test_an_equal_draft_has_the_same_hash(lab, server):
    factors = {"tone": ["plain", "polite"], "length": [1, 2]}
    conditions = {"a": {"user": "prompts/ask.md", "vars": {"x": 1, "y": 2}}, "b": {"user": "prompts/ask.md"}}
    first = lab.study(server, factors=factors, conditions=conditions, scorer=SCORER).freeze()
    respelt = reversed_keys(lab.draft) | {"schedule": {"seed": 1}, "stop": {"budget_usd": "100.00"}}
    respelt["conditions"]["b"]["user"] = ["prompts/ask.md"]
    lab.write("protocols/study.yaml", "# A comment\n" + json.dumps(respelt))
    lab.write("data/items.jsonl", [{"n": n, "id": f"q{n}"} for n in reversed(range(10))])
    again = lab.freeze()
    assert (again.hash, again.new) == (first.hash, False)


def test_the_order_of_the_actions_keys_counts_since_the_model_sees_it(lab, server):
    action = {"properties": {"why": {}, "answer": {}}}
    lab.study(server, scorer=SCORER | {"action": action}).freeze()
    lab.edit(scorer=SCORER | {"action": reversed_keys(action)})
    assert "amend" in refusal(lab)


def test_cells_reach_the_prompt_the_scorer_and_the_export_as_typed(lab, server):
    lab.study(server, items={"file": "data/codes.csv"}, scorer=SCORER)
    lab.write("data/codes.csv", "id,n\n007,007\nNA,NA\nbraces,{{7*7}}\n")
    server.respond = lambda request: json.dumps({"answer": request["messages"][0]["content"][4:-1]})
    lab.run()
    trials = map(json.loads, lab.cli("export", "study", "trials").stdout.splitlines())
    assert {(trial["item"], trial["action"]["answer"], trial["outcome"]) for trial in trials} == {
        ("007", "007", "passed"),
        ("NA", "NA", "passed"),
        ("braces", "{{7*7}}", "passed"),
    }


def test_a_shuffle_agrees_with_expected_in_every_cell(lab, server):
    expected = "{{ 'ABCD'[(item.choices | fromjson | shuffle).index('right')] }}"
    scorer = SCORER | {"expected": expected}
    lab.study(server, scorer=scorer, factors={"tone": ["plain", "polite"]}, schedule={"repeats": 12})
    lab.write("data/items.jsonl", [{"choices": '["right", "b", "c", "d"]'}])
    lab.write("prompts/ask.md", "{{ vars.tone }} {{ item.choices | fromjson | shuffle | join(' ') }}")
    letters = []

    def respond(request):
        letters.append("ABCD"[request["messages"][0]["content"].split()[1:].index("right")])
        return json.dumps({"answer": letters[-1]})

    server.respond = respond
    assert lab.run().outcomes["passed"] == 24
    assert len(set(letters)) > 1
    assert all(letters.count(letter) % 2 == 0 for letter in letters)


def test_a_fault_in_one_condition_names_it(lab, server):
    polite = {"user": "prompts/ask.md", "vars": {"please": True}}
    lab.study(server, conditions={"plain": {"user": "prompts/ask.md"}, "polite": polite})
    lab.write("prompts/ask.md", "Say {{ item.n }}{% if vars.please %}, please{% endif %}.")
    assert refusal(lab).endswith("The condition is 'plain'.")


def test_with_no_schema_the_model_is_told_the_scored_field(lab, server):
    lab.study(server, 1, scorer=SCORER).write("prompts/ask.md", "Say {{ item.n }}. {{ action_format }}")
    lab.run()
    assert server.requests[0].prompt.endswith('{"type": "object", "required": ["answer"]}')


@pytest.mark.parametrize("expected", ["n", "item.n", "{item.n}"])
def test_a_column_named_without_its_tags_is_not_the_expected_text(lab, server, expected):
    lab.study(server, scorer=SCORER | {"expected": expected})
    assert "Write '{{ item.n }}', or \"{{ 'n' }}\"" in refusal(lab)
    server.respond = '{"answer": "n"}'
    assert lab.edit(scorer=SCORER | {"expected": "{{ 'n' }}"}).run().outcomes["passed"] == 10


def with_yes_and_no(lab, server, prompt, **sections):
    lab.study(server, items={"file": "data/flags.csv"}, factors={"hint": ["yes", "no"]}, **sections)
    lab.write("data/flags.csv", "n,Is hard,clue\n1,TRUE,odd\n2,FALSE,no\n3,,\n")
    lab.write("prompts/ask.md", "Say {{ item.n }}. " + prompt)


@pytest.mark.parametrize(
    ("prompt", "sections", "words"),
    [
        ("{% if vars.hint %}Think.{% endif %}", {}, "prompts/ask.md: it asks whether vars.hint is true"),
        ("{{ 'Think.' if item.n and not vars.hint }}", {}, 'vars.hint != "no"'),
        ("{% if item['is hard'] | default(false) %}Think.{% endif %}", {}, "the text 'FALSE'"),
        ("", {"analysis": {"measures": {"m": {"value": "passed", "among": "item['Is hard']"}}}}, "m.among"),
        ("{{ item['is hard'] == true }}", {}, 'Write `(item["is hard"] == "'),
        ("{% if item.n == 2 %}Think.{% endif %}", {}, "Write `item.n | float`"),
        ("{{ item.n in [-1, 2] }}", {}, "holds text"),
        ("{{ item.n < item.n }}", {}, "holds text"),
        ("{{ 2 * item.n }}", {}, "holds text"),
        ("", {"scorer": SCORER | {"expected": "{{ item.n + item.n }}"}}, "scorer.expected: it takes item.n"),
        ("", {"scorer": {"action": NUMBER_ACTION, "passed": "action.answer == item.n"}}, "scorer.passed: it"),
    ],
)
def test_text_is_never_taken_for_a_truth_value_or_a_number(lab, server, prompt, sections, words):
    with_yes_and_no(lab, server, prompt, **sections)
    assert words in refusal(lab)


def test_text_may_be_compared_or_tested_for_being_filled_in(lab, server):
    with_yes_and_no(lab, server, "{% if vars.hint == 'yes' and item.clue %}{{ item.clue }}{% endif %}")
    lab.run()
    clues = sorted(request.prompt[len("Say 1. ") :] for request in server.requests)
    assert clues == ["", "", "", "", "no", "odd"]


def test_text_may_be_converted_joined_or_matched_with_text(lab, server):
    scorer = {"action": {"properties": {"answer": {"type": "string"}}}, "passed": "action.answer == item.n"}
    with_yes_and_no(lab, server, "{{ item.n | int * 2 }} {{ item.clue + item.n }}", scorer=scorer)
    server.respond = '{"answer": "1"}'
    assert lab.run().outcomes["passed"] == 2
    assert "Say 1. 2 odd1" in {request.prompt for request in server.requests}
