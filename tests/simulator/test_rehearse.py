import json

import pytest

import runner
from tests.support import NUMBER_ACTION, Lab, asked_number, nonzero


def files_outside_rehearsals(lab):
    found = (path for path in lab.root.rglob("*") if path.is_file() and "rehearsals" not in path.parts)
    return {path: path.read_bytes() for path in found}


def one_field(schema, **scorer):
    action = {"type": "object", "properties": {"answer": schema}, "required": ["answer"]}
    return {"action": action, "field": "answer", **scorer}


def test_a_rehearsal_needs_no_key_says_so_and_touches_nothing_real(lab, server):
    lab.study(
        server,
        100,
        schedule={"requests_per_minute": 1},
        stop={"budget_usd": 1, "deadline": "2020-01-01T00:00:00Z"},
    )
    lab.freeze()
    before = files_outside_rehearsals(lab)
    shown = lab.cli("rehearse", "study").stdout
    assert "SIMULATED" in shown
    assert shown.endswith("runner collect study\n  runner report study\n")
    assert (files_outside_rehearsals(lab), server.requests, server.lookups) == (before, [], [])

    status = runner.status("study", workspace=lab.root / "data/rehearsals/study")
    assert (status.simulated, status.state, sum(status.outcomes.values())) == (True, "complete", 100)
    assert {"passed", "failed", "malformed", "refused"} <= nonzero(status.outcomes).keys()
    again = lab.json("rehearse", "study")
    assert again["outcomes"] == again["report"]["outcomes"] == status.outcomes


@pytest.mark.parametrize(
    "scorer",
    [
        one_field({"type": "number"}, expected="{{ item.n }}.25", match="number"),
        one_field({"type": "string"}, expected="{{ item.n }}", match="number"),
        one_field({"type": "integer"}, expected="{{ item.n }}"),
        one_field({"type": "boolean"}, expected="{{ item.n > 20 }}"),
        one_field({"enum": ["A", "B", "C"]}, expected="{{ (['a', 'b', 'c'] | shuffle)[0] }}", match="text"),
        one_field({"type": "array", "items": {"enum": ["A", "B", "C"]}}, expected="A, C", match="set"),
        one_field({"type": "array", "items": {"type": "integer"}}, expected="1, {{ item.n }}", match="set"),
    ],
    ids=range(7),
)
def test_any_kind_of_answer_is_right_at_the_seeded_rate(lab, server, scorer):
    outcomes = nonzero(lab.study(server, 60, scorer=scorer).rehearse(faults=False).outcomes)
    assert outcomes.keys() == {"passed", "failed"}
    assert 33 <= outcomes["passed"] <= 51


def test_statuses_conversations_and_roles(lab, server):
    lab.study(server, 30)
    lab.write("data/salt.jsonl", [{"id": f"s{n}", "n": -n - 1} for n in range(20)])
    lab.write("prompts/sure.md", "You said {{ actions[0] | tojson }}. Sure?")
    lab.write("prompts/role.md", "{{ reply }} {{ action_format }}")
    role = {"prompt": "prompts/role.md", "model": server.entry(params={"verbosity": "low"})}
    says = {"properties": {"message": {"type": "string"}, "done": {"type": "boolean"}}}
    verdict = {
        "properties": {"score": {"type": "integer", "minimum": 1, "maximum": 5}},
        "required": ["score"],
    }
    lab.edit(
        items={"file": "data/items.jsonl", "salt": "data/salt.jsonl"},
        conditions={"pressed": {"system": "prompts/ask.md", "user": ["prompts/ask.md", "prompts/sure.md"]}},
        scorer=lab.draft["scorer"] | {"status": True},
        roles={
            "user": role | {"when": "each_turn", "action": says},
            "judge": role | {"when": "after", "action": verdict},
        },
        analysis={"measures": {"score": {"value": "roles.judge.score", "range": [1, 5]}}},
    )
    result = lab.rehearse(faults=False)
    assert {"passed", "failed", "impossible", "false_claim"} <= nonzero(result.outcomes).keys()
    assert result.outcomes["tool_error"] == result.outcomes["malformed"] == 0
    assert 2 < result.report.cells[0].measures["score"].estimate < 4


def test_a_planted_effect_is_found(lab, server):
    def respond(request):
        return json.dumps({"answer": asked_number(request) + (request["user"] == "weak")})

    plain = server.entry(api="openai")
    contrasts = {"gap": {"a": {"model": "strong"}, "b": {"model": "weak"}}}
    lab.study(server, 20, models={"strong": server.entry(), "weak": plain}, analysis={"contrasts": contrasts})
    [gap] = lab.rehearse(respond=respond, faults=False).report.contrasts
    assert gap.difference == 1
    assert gap.p < 0.001


def test_a_study_of_one_scenario_varies_over_its_repeats(lab, server):
    lab.study(server, items=None, schedule={"repeats": 30}, scorer={"action": NUMBER_ACTION})
    lab.write("prompts/ask.md", "Pick a number.")
    result = lab.rehearse(faults=False, limit=20)
    assert (nonzero(result.outcomes), result.ended) == ({"answered": 20, "unsent": 10}, "limit")
    copy = Lab(lab.root / result.workspace)
    assert len({event["body"]["action"]["answer"] for event in copy.events("scored")}) > 5


def test_a_budget_that_is_too_small_stops_the_rehearsal_too(lab, server):
    lab.study(server, stop={"budget_usd": 0.00001})
    assert lab.json("rehearse", "study", code=3)["stopped_by"] == "budget_usd"


def test_a_mistake_is_placed_in_the_draft_and_not_its_copy(lab, server):
    lab.study(server, analysis={"contrasts": {"gap": {"a": {"model": "nobody"}, "b": 0.5}}})
    with pytest.raises(runner.InputError) as frozen:
        lab.freeze()
    with pytest.raises(runner.InputError) as rehearsed:
        lab.rehearse()
    assert str(rehearsed.value) == str(frozen.value)


def test_a_source_inside_the_rehearsals_folder_is_not_deleted(lab, server):
    prompt = lab.write("data/rehearsals/study/ask.md", "Say {{ item.n }}.")
    lab.study(server, conditions={"plain": {"user": "data/rehearsals/study/ask.md"}})
    with pytest.raises(runner.InputError, match="Move it out"):
        lab.rehearse()
    assert prompt.exists()
