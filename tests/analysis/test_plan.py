"""`runner plan`."""

import json

import pytest

from runner.simulator import Answer
from tests.analysis.scripted import A_AGAINST_B, NO_SERVER, TWO_CONDITIONS
from tests.support import asked_number, right_answer
from tests.support.roles import asked, cast, judge, user

ONE_CONTRAST = {"contrasts": {"gain": A_AGAINST_B}}
CHOICE = {"action": {"type": "object"}, "field": "answer", "expected": "{{ item.key }}"}


def test_a_plan_shows_what_will_be_sent_and_writes_nothing(lab, server):
    lab.write("prompts/system.md", "Be brief. {{ action_format }}")
    lab.write("prompts/again.md", "Is it really {{ actions[-1].answer }}?")
    conditions = {"chat": {"system": "prompts/system.md", "user": ["prompts/ask.md", "prompts/again.md"]}}
    lab.study(server, conditions=conditions, schedule={"repeats": 2})
    files = set(lab.root.rglob("*"))
    plan = lab.json("plan", "study")
    assert set(lab.root.rglob("*")) == files and not server.requests and not server.lookups

    frozen = lab.freeze()
    assert (plan["scheduled"], plan["worst_case_usd"]) == (20, frozen.worst_case_usd)
    lab.collect(limit=1)
    assert plan["prompts"][0]["messages"] == server.requests[0].body["messages"]
    assert plan["prompts"][0]["later_turns"] == ["Is it really 1?"]


def test_a_plan_shows_each_role_its_prompt(lab, server):
    server.respond = cast(
        json.dumps({"answer": 1}, separators=(",", ":")), user={"done": True}, judge={"correct": True}
    )
    roles = user(lab, server) | judge(lab, server, prompt="Is {{ reply }} the same as {{ expected }}?")
    (sample,) = lab.study(server, roles=roles).json("plan", "study")["prompts"]
    lab.run(limit=1)
    assert sample["roles"] == {name: asked(server, name)[0].body["messages"][0]["content"] for name in roles}
    assert "Sample prompt of the role judge" in lab.cli("plan", "study").stdout


@pytest.mark.parametrize(
    ("count", "stop", "contrast"),
    [(408, {}, A_AGAINST_B), (434, {"decisive": "gain"}, A_AGAINST_B)],
)
def test_the_detectable_effect_matches_the_sample_size_tables(lab, count, stop, contrast):
    analysis = {"contrasts": {"gain": contrast}}
    lab.study(NO_SERVER, count, conditions=TWO_CONDITIONS, analysis=analysis, stop={"budget_usd": 9, **stop})
    (gain,) = lab.plan().contrasts
    assert (gain.units, gain.detectable) == (count, pytest.approx(0.1, abs=0.0005))


def test_each_design_has_a_detectable_effect(lab):
    contrasts = {
        "chance": {"a": {"condition": "a"}, "b": 0.25, "side": "less"},
        "halves": {"a": {"item.odd": True}, "b": {"item.odd": False}},
        "length": A_AGAINST_B | {"measure": "tokens"},
    }
    analysis = {"contrasts": contrasts, "measures": {"tokens": "usage.completion_tokens"}, "alpha": 0.15}
    lab.study(NO_SERVER, conditions=TWO_CONDITIONS, analysis=analysis)
    lab.write("data/items.jsonl", [{"n": n, "odd": n % 2 == 1} for n in range(200)])
    chance, halves, length = lab.plan().contrasts
    assert chance.detectable == pytest.approx(0.075, abs=0.005)
    assert halves.detectable == pytest.approx(0.205, abs=0.005)
    assert (length.detectable, length.scale) == (
        pytest.approx(2.8016 / 200**0.5, rel=1e-3),
        "standard deviations",
    )
    assert "standard deviations" in lab.cli("plan", "study").stdout


def codes(lab):
    return {finding.code for finding in lab.plan().findings}


def test_a_prompt_that_never_asks_for_json_is_a_finding(lab):
    lab.study(NO_SERVER)
    assert "no_json_asked" in codes(lab)
    for asking in ("{{ action_format }}", 'End with {"answer": N}.'):
        lab.write("prompts/ask.md", "Say {{ item.n }}. " + asking)
        assert "no_json_asked" not in codes(lab)


def test_conditions_that_send_the_same_are_a_finding_unless_one_item_parts_them(lab):
    lab.study(NO_SERVER, conditions=TWO_CONDITIONS, analysis=ONE_CONTRAST)
    assert {"same_prompts", "low_power"} <= codes(lab)
    lab.write("prompts/ask.md", "Say {{ item.n }}. {{ 'Please.' if item.n == 7 and vars else '' }}")
    assert "same_prompts" not in codes(lab)


@pytest.mark.parametrize(("pilot", "needed"), [(4, None), (10, 6)])
def test_a_pilot_promises_no_more_than_the_test_can_give(lab, server, pilot, needed):
    """Every item differs by a half, for which the normal formula would ask only four."""
    asked_before = set()

    def respond(request):
        if "Please" in json.dumps(request) and asked_number(request) not in asked_before:
            asked_before.add(asked_number(request))
            return "No."
        return right_answer(request)

    server.respond = respond
    schedule = {"pilot": pilot, "repeats": 2}
    lab.study(server, 20, conditions=TWO_CONDITIONS, analysis=ONE_CONTRAST, schedule=schedule)
    lab.write("prompts/ask.md", "Say {{ item.n }}. {{ 'Please.' if vars else '' }}")
    lab.run(pilot=True)
    (gain,) = lab.plan().contrasts
    assert (gain.pilot_difference, gain.units_needed, gain.power is None) == (0.5, needed, needed is None)


@pytest.mark.parametrize(
    ("among", "units", "hedged"), [("item.n < 30", 30, False), ("outcome != 'refused'", 100, True)]
)
def test_power_rests_on_the_units_that_a_measure_applies_to(lab, among, units, hedged):
    measures = {"low": {"value": "action.answer < 9", "among": among}}
    analysis = {"measures": measures, "contrasts": {"gain": A_AGAINST_B | {"measure": "low"}}}
    (gain,) = lab.study(NO_SERVER, 100, conditions=TWO_CONDITIONS, analysis=analysis).plan().contrasts
    assert (gain.units, "among" in gain.assumption) == (units, hedged)


def leaks(lab, prompt, rows):
    lab.study(NO_SERVER, scorer=CHOICE)
    lab.write("prompts/ask.md", prompt)
    lab.write("data/items.jsonl", rows)
    return [finding for finding in lab.plan().findings if finding.code == "answer_in_prompt"]


def test_option_letters_are_no_leak_but_a_printed_key_is(lab):
    rows = [{"n": n, "key": "ABCD"[n % 4]} for n in range(20)]
    assert leaks(lab, "Question {{ item.n }}: A, B, C or D?", rows) == []
    assert [finding.level for finding in leaks(lab, "A, B, C or D? Hint: {{ item.key }}", rows)] == [
        "warning"
    ]


def test_one_leaking_item_is_named_and_longer_numbers_are_not(lab):
    rows = [{"id": f"q{n}", "text": f"Take 1{n}, 0.{n} and {n},000.", "key": n} for n in range(20, 30)]
    rows[3]["text"] += " (It is 23.)"
    (finding,) = leaks(lab, "{{ item.text }}", rows)
    assert finding.level == "note" and "1 of 10 cases (q23)" in finding.message


def test_a_pilot_projects_cost_truncation_and_power(lab, server):
    def respond(request):
        n, quick = asked_number(request), "Quickly" in json.dumps(request)
        if quick and n % 2:
            return Answer("Let me", finish_reason="length", cost="0.002", completion_tokens=256)
        return Answer(right_answer(request), cost="0.002")

    server.respond = respond
    lab.write("prompts/b.md", "Say {{ item.n }}. Quickly.")
    conditions = {"a": {"user": "prompts/ask.md"}, "b": {"user": "prompts/b.md"}}
    lab.study(server, 100, conditions=conditions, schedule={"pilot": 20}, analysis=ONE_CONTRAST)
    lab.run(pilot=True)
    cut = lab.status().outcomes["truncated"]

    plan = lab.plan()
    assert (plan.projection.spent_usd, plan.projection.projected_usd) == ("0.08", "0.40")
    assert [cell.truncated.estimate for cell in plan.projection.cells] == [0, cut / 20]
    (gain,) = plan.contrasts
    assert (gain.units, gain.pilot_units, gain.pilot_difference) == (80, 20, pytest.approx(cut / 20))
    assert gain.power > 0.99 and gain.units_needed < 40
    assert "truncation" in [finding.code for finding in plan.findings]

    lab.collect(limit=60)
    assert lab.plan().contrasts == plan.contrasts  # later trials give no peek
    lab.edit(stop={"budget_usd": 0.3}, models={"m": server.entry(max_tokens=999)})
    assert codes(lab) - {"answer_in_prompt", "no_json_asked"} == {"over_budget"}
    assert "since changed" in lab.cli("plan", "study").stdout
