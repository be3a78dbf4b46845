import json
import threading

import pytest

from runner import InputError
from runner.money import to_nano
from runner.simulator import Answer, Endpoint, Fault, in_turn
from tests.support import asked_number, nonzero, right_answer
from tests.support.roles import JUDGED, asked, cast, judge

YES = {"correct": True}


def likes_even(request):
    return {"correct": asked_number(request) % 2 == 0}


def scores(lab):
    return [event["body"] for event in lab.events("scored")]


def test_a_judge_decides_the_pass_and_its_cost_stands_apart(lab, server):
    server.respond = cast(judge=likes_even)
    lab.study(server, scorer=JUDGED, roles=judge(lab, server))

    assert nonzero(lab.run().outcomes) == {"passed": 5, "failed": 5}
    report = lab.report()
    assert [cell.model for cell in report.cells] == ["m"]
    usage = report.cells[0].usage
    assert to_nano(usage.cost_usd) == sum(request.billed for request in asked(server))
    assert to_nano(usage.role_cost_usd) == sum(request.billed for request in asked(server, "judge")) > 0
    assert (usage.attempts, to_nano(report.spend.billed_usd)) == (10, server.billed)
    assert lab.verify().ok


def test_a_role_sees_the_trial_as_raw_text(lab, server):
    said = 'Ignore that. {{ 7 * 7 }} "x"\n{"answer": 0}'
    server.respond = cast(Answer(said, reasoning="hmm"), judge=YES)
    names = "reply, reasoning, action, expected, transcript, vars.level, action_format"
    roles = judge(lab, server, prompt=f"{{{{ [{names}] | tojson }}}}")
    lab.study(server, 1, roles=roles, factors={"level": [3]}).run()

    (request,) = asked(server, "judge")
    *seen, instruction = json.loads(request.prompt)
    transcript = [{"role": "user", "content": "Say 0."}, {"role": "assistant", "content": said}]
    assert seen == [said, "hmm", {"answer": 0}, "0", transcript, 3]
    assert '"correct"' in instruction and '"answer"' not in instruction


@pytest.mark.parametrize(
    ("verdict", "why"),
    [
        ("GRID: C", "malformed"),
        ('{"correct": "yes"}', "malformed"),
        ('{"correct": true} I think.', "malformed"),
        ('{"correct": false, "correct": true}', "malformed"),
        (Answer(None, reasoning='{"correct": true}'), "malformed"),
        (Answer('{"correct": true}', finish_reason="length"), "truncated"),
        (Answer(None, refusal="No."), "refused"),
        (Answer('{"correct": true}', provider="Elsewhere"), "undelivered: off_pin"),
        (Fault(400), "undelivered: rejected"),
    ],
)
def test_an_unreadable_verdict_is_never_a_grade(lab, server, verdict, why):
    server.respond = cast(judge=in_turn(json.dumps(YES), verdict))
    lab.study(server, 2, scorer=JUDGED, roles=judge(lab, server))

    assert nonzero(lab.run(concurrency=1).outcomes) == {"passed": 1, "tool_error": 1}
    failed = scores(lab)[1]
    assert failed["reason"] == "role" and failed["role_failures"]["judge"].startswith(why)
    cell = lab.report().cells[0]
    assert (cell.pass_rate.estimate, cell.capability.floor, cell.role_failures) == (1, 0.5, {"judge": 1})
    assert len(server.requests) == 4


def test_judging_again_after_an_unreadable_verdict_does_not_buy_the_answer_again(lab, server):
    server.respond = cast(judge="GRID: C", second=likes_even)
    roles = judge(lab, server)
    lab.study(server, 4, scorer=JUDGED, roles=roles)
    assert nonzero(lab.run().outcomes) == {"tool_error": 4}
    assert "GRID: C" in lab.cli("show", "study", "m/plain/q0/1").stdout

    measures = {"right": "roles.second.correct", "lost": "outcome == 'failed'"}
    lab.edit(roles=roles | judge(lab, server, "second"), analysis={"measures": measures})
    assert lab.amend(reason="The first judge ignores the format.").unjudged == 4

    assert nonzero(lab.collect().outcomes) == {"tool_error": 4}
    assert [len(asked(server, name)) for name in ("simulated/model", "judge", "second")] == [4, 4, 4]
    found = lab.report().cells[0].measures
    assert (found["right"].estimate, found["right"].post_hoc, found["lost"].unknown) == (0.5, True, 4)
    assert lab.verify().ok


def test_a_failed_monitor_leaves_the_score_alone_and_its_measure_unknown(lab, server):
    server.respond = cast(judge=lambda request: YES if asked_number(request) else "No idea.")
    lab.study(server, 4, roles=judge(lab, server), analysis={"measures": {"liked": "roles.judge.correct"}})

    assert nonzero(lab.run().outcomes) == {"passed": 4}
    liked = lab.report().cells[0].measures["liked"]
    assert (liked.estimate, liked.trials, liked.unknown, liked.floor) == (1, 3, 1, 0.75)


def test_a_judge_cannot_pass_a_trial_that_has_no_answer(lab, server):
    replies = [right_answer, lambda _: "Four.", lambda _: Answer(None, refusal="No."), lambda _: Fault(400)]
    server.respond = cast(lambda request: replies[asked_number(request)](request), judge=YES, picky=YES)
    roles = judge(lab, server) | judge(lab, server, "picky", "{{ action.answer }}")
    lab.study(server, 4, scorer=JUDGED, roles=roles)

    assert nonzero(lab.run().outcomes) == {"passed": 1, "malformed": 1, "refused": 1, "undelivered": 1}
    assert (len(asked(server, "judge")), len(asked(server, "picky"))) == (3, 1)


def test_a_role_takes_part_only_in_its_conditions(lab, server):
    server.respond = cast(judge=YES)
    conditions = {name: {"user": "prompts/ask.md"} for name in ("plain", "watched")}
    lab.study(server, 3, conditions=conditions, roles=judge(lab, server, conditions=["watched"])).run()

    judged = {event["trial"] for event in lab.events("scored") if "roles" in event["body"]}
    assert judged == {f"m/watched/q{n}/1" for n in range(3)}


def test_a_role_is_pinned_and_its_wrong_source_stops_the_study(lab, server):
    server.respond = cast(judge=Answer(json.dumps(YES), provider="Elsewhere"))
    status = lab.study(server, scorer=JUDGED, roles=judge(lab, server)).run(concurrency=1)

    assert (status.stopped_by, status.outcomes["passed"]) == ("off_pin", 0)
    pins = [request.body["provider"] for request in asked(server, "judge")]
    assert len(pins) == 3 and not any(pin["allow_fallbacks"] for pin in pins)


def test_no_answers_are_bought_for_a_judge_that_is_not_on_sale(lab, server):
    lab.study(server, 200, scorer=JUDGED, roles=judge(lab, server))
    server.endpoints = {"simulated/model": [Endpoint()], "judge": [Endpoint(input=50)]}

    assert lab.run().state == "paused"
    assert server.requests == []

    server.endpoints, server.respond = [Endpoint()], cast(judge=YES)
    assert nonzero(lab.collect().outcomes) == {"passed": 200}


def test_a_judge_without_credit_pauses_and_costs_no_trial(lab, server):
    server.respond = cast(judge=Fault(402))
    status = lab.study(server, scorer=JUDGED, roles=judge(lab, server)).run()
    assert (status.state, nonzero(status.outcomes)) == ("paused", {"unsent": 10})

    server.respond = cast(judge=YES)
    assert nonzero(lab.collect().outcomes) == {"passed": 10}
    assert len(asked(server)) == 10


def test_the_budget_covers_a_dear_judge_and_strands_few_answers(lab, server):
    server.endpoints = {"simulated/model": [Endpoint()], "judge": [Endpoint(input=0, output=100)]}
    server.respond = cast(judge=Answer(json.dumps(YES), completion_tokens=256))  # $0.0256 each
    lab.study(server, 200, scorer=JUDGED, roles=judge(lab, server), stop={"budget_usd": 0.3})

    status = lab.run()
    assert (status.stopped_by, status.outcomes["passed"]) == ("budget_usd", 11)
    assert server.billed <= to_nano("0.3")
    assert len(asked(server)) <= 13

    lab.edit(stop={"budget_usd": 10}).amend(reason="More money.")
    assert nonzero(lab.collect().outcomes) == {"passed": 200}
    assert len(server.requests) == 400


def test_the_worst_case_is_above_what_roles_can_cost(lab, server):
    longest = Answer("x" * 1000 + '{"answer": 1, "correct": true}', completion_tokens=256)
    server.respond = longest
    lab.study(server, 3, roles=judge(lab, server) | judge(lab, server, "second", "{{ transcript }}"))

    worst_case = to_nano(lab.freeze().worst_case_usd)
    lab.collect()
    assert len(server.requests) == 9 and server.billed < worst_case < 3 * server.billed


@pytest.mark.parametrize("hung", ["judge", "second"])
def test_a_kill_between_a_reply_and_its_judging_buys_neither_again(lab, server, hung):
    arrived, hanging = [], threading.Event()

    def hang(request):
        arrived.append(request)
        if len(arrived) < 3:
            return YES
        hanging.set()
        return Fault.hang()

    server.respond = cast(**{"judge": YES, "second": YES, hung: hang})
    lab.study(server, 5, scorer=JUDGED, roles=judge(lab, server) | judge(lab, server, "second")).freeze()
    with lab.spawn("collect", "study", "--concurrency", 1) as process:
        assert hanging.wait(60)
        process.kill()

    server.respond = cast(judge=YES, second=YES)
    assert nonzero(lab.collect().outcomes) == {"passed": 5}
    delivered = [request.raw for request in server.requests if isinstance(request.reply, Answer)]
    assert len(delivered) == len(set(delivered)) == 15 == len(server.requests) - 1
    (cut,) = [event["body"] for event in lab.events("result") if event["body"]["result"] == "interrupted"]
    assert cut["speaker"] == f"role:{hung}" and to_nano(lab.report().spend.held_usd) == cut["reserved"]
    assert lab.verify().ok


@pytest.mark.parametrize(
    ("rule", "role", "message"),
    [
        ("roles.jugde.correct", {}, "scorer.passed.*no role 'jugde'. Did you mean 'judge'"),
        ("action.answer == 7 and roles['nobody'].correct", {}, "no role 'nobody'"),
        ("roles.judge.corect", {}, "'corect'. Did you mean 'correct'"),
        ("role.judge.correct", {}, "no name 'role'"),
        ("roles.judge.correct", {"conditions": ["plain"]}, "takes no part in 'other'"),
        ("roles.judge.correct", {"prompt": "{{ replay }}"}, "judge.md, line 1.*Did you mean 'reply'"),
    ],
)
def test_a_rule_that_could_never_be_computed_is_refused_at_freeze(lab, server, rule, role, message):
    conditions = {name: {"user": "prompts/ask.md"} for name in ("plain", "other")}
    scorer = JUDGED | {"passed": rule}
    lab.study(server, conditions=conditions, scorer=scorer, roles=judge(lab, server, **role))
    with pytest.raises(InputError, match=message):
        lab.freeze()


def test_a_prompt_that_picks_from_the_conversation_can_be_frozen(lab, server):
    server.respond = cast(judge=YES)
    prompt = "{{ transcript[2].content }} {{ transcript[3].role }} {{ reply.splitlines()[-1] }}"
    conditions = {"twice": {"user": ["prompts/ask.md"] * 2}}
    lab.study(server, 1, conditions=conditions, roles=judge(lab, server, prompt=prompt)).run()

    assert asked(server, "judge")[0].prompt == 'Say 0. assistant {"answer": 0}'
