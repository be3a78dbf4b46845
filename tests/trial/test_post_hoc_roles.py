import threading

import pytest

from runner.money import to_nano
from runner.simulator import Answer, Fault, tool_call
from tests.support import asked_number, needs, nonzero, right_answer
from tests.support.roles import asked, cast, judge

LIKED = {"measures": {"liked": "roles.judge.correct"}}


def likes_small(request):
    return {"correct": asked_number(request) < 3}


@pytest.fixture
def collected(lab, server):
    server.respond = cast(judge=likes_small, second={"correct": True})
    lab.study(server).run()
    return lab


def add_judge(lab, server, roles=None, **sections):
    roles = roles or judge(lab, server)
    return lab.edit(roles=roles, analysis=LIKED, **sections).amend(reason="A monitor.")


def test_an_added_role_reads_stored_replies_and_changes_no_score(collected, server):
    scores = collected.events("scored")
    amended = add_judge(collected, server)
    assert amended.unjudged == 10
    assert collected.status().state != "complete"

    assert collected.collect().state == "complete"
    assert (len(asked(server)), len(asked(server, "judge"))) == (10, 10)
    assert collected.events("scored") == scores
    reserved = [event["body"]["reserved"] for event in collected.events("reserved")[10:]]
    assert to_nano(amended.unjudged_worst_case_usd) == sum(reserved)
    report = collected.report()
    (cell,) = report.cells
    assert (cell.measures["liked"].estimate, cell.measures["liked"].post_hoc) == (0.3, True)
    assert to_nano(report.spend.billed_usd) == server.billed
    collected.collect()
    assert len(server.requests) == 20 and collected.verify().ok


def test_p_waits_for_the_verdicts_that_it_rests_on(lab, server):
    server.respond = cast(judge=likes_small)
    registered = {"able": {"a": {"model": "m"}, "b": 0.5}}
    lab.study(server, analysis={"contrasts": registered}).run()
    later = {"likeable": {"measure": "liked", "a": {"model": "m"}, "b": 0.5}}
    lab.edit(roles=judge(lab, server), analysis=LIKED | {"contrasts": registered | later}).amend(
        reason="More."
    )
    assert lab.report().cautions == [
        "An added role has yet to read 10 trials. What rests on it is unknown until `collect` runs."
    ]

    lab.collect(limit=6)
    report = lab.report(markdown=(paper := lab.root / "paper.md"))
    assert "with 4 of its 10 trials still to be judged" in paper.read_text(encoding="utf-8")
    assert [contrast.p for contrast in report.contrasts] == [pytest.approx(2 / 2**10), None]
    assert report.unjudged == 4 and "until 4 more trials are judged" in report.p_withheld

    lab.collect()
    report = lab.report()
    assert (report.contrasts[1].p, report.p_withheld, report.cautions) == (pytest.approx(0.34375), None, [])


def test_a_role_added_midway_judges_each_reply_once(lab, server):
    def subject(request):
        return Fault(400) if asked_number(request) == 9 else right_answer(request)

    server.respond = cast(subject, judge=likes_small)
    lab.study(server).run(limit=4)
    add_judge(lab, server)

    status = lab.collect()
    assert (status.state, nonzero(status.outcomes)) == ("complete", {"passed": 9, "undelivered": 1})
    assert sorted(asked_number(request.body) for request in asked(server, "judge")) == list(range(9))
    assert lab.verify().ok


def test_an_added_role_may_read_a_variable_that_came_with_it(collected, server):
    conditions = {"plain": {"user": "prompts/ask.md", "vars": {"rubric": "strict"}}}
    roles = judge(collected, server, prompt="Judge {{ item.n }}. {{ vars.rubric }}")
    add_judge(collected, server, conditions=conditions, roles=roles)
    collected.collect()

    assert [request.prompt.split()[-1] for request in asked(server, "judge")] == ["strict"] * 10


def test_judging_keeps_to_the_limit_and_the_budget(collected, server):
    server.respond = cast(judge=Answer('{"correct": true}', completion_tokens=256))
    add_judge(collected, server, stop={"budget_usd": 0.0006})
    assert (collected.collect(limit=2).state, len(asked(server, "judge"))) == ("paused", 2)

    assert collected.collect().stopped_by == "budget_usd"
    assert 2 < len(asked(server, "judge")) < 10 and server.billed <= to_nano("0.0006")

    collected.edit(stop={"budget_usd": 1}).amend(reason="More money.")
    assert (collected.collect().state, len(server.requests)) == ("complete", 20)
    assert collected.verify().ok


def kill_while_the_second_role_reads(lab, server):
    hanging = threading.Event()
    server.respond = cast(judge=likes_small, second=lambda _: hanging.set() or Fault.hang())
    add_judge(lab, server, roles=judge(lab, server) | judge(lab, server, "second"))
    with lab.spawn("collect", "study", "--concurrency", 1) as process:
        assert hanging.wait(60)
        process.kill()
    server.respond = cast(judge=likes_small, second={"correct": True})


def test_a_kill_and_then_an_amendment_buy_no_verdict_twice(collected, server):
    kill_while_the_second_role_reads(collected, server)
    collected.edit(roles=judge(collected, server)).amend(reason="The second role hangs.")

    assert collected.collect().state == "complete"
    assert [len(asked(server, name)) for name in ("simulated/model", "judge", "second")] == [10, 10, 1]
    assert collected.report().cells[0].measures["liked"].estimate == 0.3
    assert collected.verify().ok


def test_what_a_dropped_role_cost_stays_in_the_report(collected, server):
    kill_while_the_second_role_reads(collected, server)
    collected.edit(roles=None, analysis=None).amend(reason="No monitors after all.")

    assert collected.collect().state == "complete"
    billed = sum(request.billed for request in server.requests if isinstance(request.reply, Answer))
    assert to_nano(collected.report().spend.billed_usd) == billed
    assert collected.verify().ok


def test_the_verdicts_of_an_edited_role_are_not_pooled_unremarked(lab, server):
    server.respond = cast(judge=likes_small)
    lab.study(server, roles=judge(lab, server), analysis=LIKED).run(limit=4)
    lab.write("prompts/judge.md", "Rejudge {{ item.n }}.")

    assert lab.amend(reason="A clearer prompt.").unjudged == 0
    lab.collect()
    assert [request.prompt.split()[0] for request in asked(server, "judge")] == ["Judge"] * 4 + [
        "Rejudge"
    ] * 6
    assert all(cell.measures["liked"].post_hoc for cell in lab.report().cells)


@needs("bwrap")
def test_a_monitor_reads_the_same_episode_live_or_later(lab, server):
    def agent(request):
        acted = request["messages"][-1]["role"] == "tool"
        return (
            '{"status": "done"}' if acted else Answer("", [tool_call("shell", command="echo 0 | tee n.txt")])
        )

    server.respond = cast(agent, judge={"correct": True}, second={"correct": False})
    grader = {"submit": "n.txt", "command": "cat n.txt", "cases": '[{"stdin": "", "stdout": "0"}]'}
    prompt = "{{ grade.passed }} {{ evidence.steps > 0 }} {{ transcript | tojson }}"
    roles = judge(lab, server, prompt=prompt)
    lab.study(server, 1, scorer=None, episode={"grader": grader}, roles=roles).run()
    add_judge(lab, server, roles | judge(lab, server, "second", prompt))

    assert nonzero(lab.collect().outcomes) == {"passed": 1}
    live, later = (asked(server, name)[0].prompt for name in ("judge", "second"))
    assert live == later and live.startswith("True True") and "tee n.txt" in live
    assert len(asked(server)) == 2 and lab.verify().ok
