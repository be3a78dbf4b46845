import json
import threading

import pytest

from runner.money import to_nano
from runner.simulator import Answer, Fault, in_turn
from tests.support import nonzero, right_answer
from tests.support.roles import asked, cast, judge, user

MORE = {"message": "Go on."}


def turns(request):
    return sum(message["role"] == "user" for message in request["messages"])


def answers_on_turn(number):
    return lambda request: right_answer(request) if turns(request) >= number else "Which number?"


def score(lab):
    (event,) = lab.events("scored")
    return event["body"]


def test_a_user_talks_until_it_is_done_and_the_last_reply_is_scored(lab, server):
    speeches = in_turn('My secret. {"message": "Zero, {{ please }}."}', '{"done": true}')
    server.respond = cast(answers_on_turn(2), user=speeches, judge={"correct": True})
    lab.study(server, 1, roles=user(lab, server) | judge(lab, server, prompt="{{ transcript | length }}"))

    assert nonzero(lab.run().outcomes) == {"passed": 1}
    said = [message["content"] for message in asked(server)[-1].body["messages"]]
    assert said == ["Say 0.", "Which number?", "Zero, {{ please }}."]
    assert "Which number?" in asked(server, "user")[0].prompt and asked(server, "judge")[0].prompt == "4"
    assert score(lab)["roles"] == {"user": {"done": True}, "judge": {"correct": True}}
    assert (score(lab)["actions"], score(lab)["usage"]["turns"]) == ([None, {"answer": 0}], 2)
    assert lab.verify().ok


@pytest.mark.parametrize(
    ("turn", "until_action", "outcome", "speeches"),
    [(1, True, "passed", 0), (3, True, "passed", 2), (4, True, "passed", 3), (1, False, "passed", 3)],
)
def test_where_a_conversation_ends(lab, server, turn, until_action, outcome, speeches):
    server.respond = cast(answers_on_turn(turn), user=MORE)
    lab.study(server, 1, roles=user(lab, server, max_turns=3, until_action=until_action))

    assert nonzero(lab.run().outcomes) == {outcome: 1}
    assert (len(asked(server, "user")), len(asked(server))) == (speeches, speeches + 1)


def test_running_out_of_turns_is_a_truncation_within_the_worst_case(lab, server):
    server.respond = cast(
        Answer("x" * 1024, completion_tokens=256),
        user=Answer(json.dumps({"message": "y" * 1000}), completion_tokens=256),
    )
    worst_case = to_nano(lab.study(server, 1, roles=user(lab, server)).freeze().worst_case_usd)
    lab.collect()

    assert (score(lab)["outcome"], score(lab)["reason"]) == ("truncated", "max_turns")
    assert len(server.requests) == 13 and server.billed < worst_case


@pytest.mark.parametrize(
    "speech", ["Hello!", "{}", '{"message": " "}', Answer(None, refusal="No."), Fault(400)]
)
def test_a_user_that_breaks_is_no_failure_of_the_subject(lab, server, speech):
    server.respond = cast(answers_on_turn(9), user=in_turn(json.dumps(MORE), speech))
    roles = user(lab, server)
    lab.study(server, 1, roles=roles).run()

    assert (score(lab)["outcome"], score(lab)["reason"]) == ("tool_error", "simulated_user")
    assert "roles" not in score(lab) and list(score(lab)["role_failures"]) == ["user"]
    assert lab.edit(roles=roles | judge(lab, server)).amend(reason="A judge.").unjudged == 0


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [(Answer(None, refusal="No."), "refused"), (Answer(None, finish_reason="length"), "truncated")],
)
def test_no_user_is_paid_to_answer_silence(lab, server, reply, outcome):
    server.respond = cast(reply, user=MORE)
    assert nonzero(lab.study(server, 1, roles=user(lab, server)).run().outcomes) == {outcome: 1}
    assert len(server.requests) == 1


def test_a_killed_conversation_goes_on_from_its_last_reply(lab, server):
    hanging = threading.Event()

    def hangs_on_turn_three(request):
        return (hanging.set() or Fault.hang()) if turns(request) == 3 else "Which number?"

    server.respond = cast(hangs_on_turn_three, user=MORE)
    lab.study(server, 1, roles=user(lab, server, until_action=True)).freeze()
    with lab.spawn("collect", "study") as process:
        assert hanging.wait(60)
        process.kill()

    server.respond = cast(answers_on_turn(4), user=MORE)
    assert nonzero(lab.collect().outcomes) == {"passed": 1}
    assert [turns(request.body) for request in asked(server)] == [1, 2, 3, 3, 4]
    assert len(asked(server, "user")) == 3 and lab.verify().ok
