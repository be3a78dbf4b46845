"""Ways in which a runner pays twice, passes its cap, or takes a paid reply for a failure."""

import threading
from itertools import count

from runner.money import to_nano
from runner.simulator import Answer, Endpoint, Fault, Simulator, in_turn
from tests.faults.dying import killed_at, needs_posix
from tests.faults.promises import assert_promises_hold
from tests.support import asked_number, nonzero, right_answer

# Only replies cost, at a dollar for a thousand tokens.
DEAR = [Endpoint(input=0, output=1000)]


def kill_at_request(lab, server, number, concurrency):
    respond, arrivals, reached = server.respond, count(1), threading.Event()

    def hanging(request):
        if next(arrivals) < number:
            return respond(request)
        reached.set()
        return Fault.hang(cost="0.03")

    server.respond = hanging
    with lab.spawn("collect", "study", "--concurrency", concurrency) as process:
        assert reached.wait(120)
        process.kill()
    server.respond = respond


@needs_posix
def test_a_resume_that_itself_is_killed_hides_no_saved_reply(lab):
    with Simulator(right_answer, endpoints=DEAR) as server:
        lab.study(server, 50).freeze()
        kill_at_request(lab, server, 31, concurrency=1)
        assert killed_at(5, lab, "collect")
        assert nonzero(lab.collect().outcomes) == {"passed": 50}
    asked = [asked_number(each.body) for each in server.requests]
    assert not set(asked[:30]) & set(asked[30:])
    cut_off = lab.sql("SELECT * FROM attempts WHERE result = 'interrupted' ORDER BY at")[0]
    assert (cut_off["trial"], cut_off["billed_nano"]) == (f"m/plain/q{asked[30]}/1", None)


@needs_posix
def test_a_crash_does_not_refill_the_budget(lab):
    with Simulator(lambda request: Answer(right_answer(request), cost="0.03"), endpoints=DEAR) as server:
        lab.study(server, 100, models={"m": server.entry(max_tokens=30)}, stop={"budget_usd": 1}).freeze()
        kill_at_request(lab, server, 25, concurrency=8)
        status = lab.collect(concurrency=8)
        assert_promises_hold(lab, server)
    assert (status.stopped_by, len(lab.events("reserved"))) == ("budget_usd", 33)
    assert len(server.requests) <= 33 and status.outcomes["unsent"] == 100 - status.outcomes["passed"]


def test_a_cap_spent_on_reasoning_and_a_refusal_are_paid_for_once_and_are_not_wrong(lab, server):
    replies = [
        Answer(None, reasoning='{"answer": 0}', finish_reason="length", cost="0.01"),
        Answer("Here is how to", finish_reason="content_filter", cost="0.01"),
        Answer(None, refusal="Not that.", cost="0.01"),
    ]
    server.respond = lambda request: replies[asked_number(request)]
    status = lab.study(server, 3).run()
    assert nonzero(status.outcomes) == {"truncated": 1, "refused": 2}
    assert (status.billed_usd, len(server.requests)) == ("0.03", 3)
    exported = lab.cli("export", "study", "trials").stdout
    assert "Here is how to" in exported and "Not that." in exported


def test_a_free_model_that_bills_all_the_same_keeps_to_the_budget(lab):
    with Simulator(Answer("{}", cost="0.01", byok=True), endpoints=[Endpoint(input=0, output=0)]) as server:
        status = lab.study(server, 30, stop={"budget_usd": 0.05}).run(concurrency=1)
    assert (status.stopped_by, server.billed) == ("budget_usd", to_nano("0.05"))
    assert lab.verify().problems == []


def test_a_provider_that_turns_to_billing_seven_times_overshoots_by_no_more_than_is_in_flight(lab):
    arrivals = count(1)

    def respond(request):
        return Answer("{}", completion_tokens=50 if next(arrivals) <= 1000 else 350, delay=0.3)

    with Simulator(respond, endpoints=DEAR) as server:
        lab.study(server, 2000, models={"m": server.entry(max_tokens=50)}, stop={"budget_usd": 80})
        status = lab.run(concurrency=500)
    assert (status.stopped_by, to_nano(status.billed_usd)) == ("budget_usd", server.billed)
    assert server.billed <= to_nano(80) + 500 * to_nano("0.30")


def test_overruns_enlarge_reservations_until_the_model_is_amended(lab):
    with Simulator(Answer("{}", completion_tokens=400), endpoints=DEAR) as server:
        lab.study(server, 4, models={"m": server.entry(max_tokens=16)}).run(limit=1)
        lab.edit(stop={"budget_usd": 2}).amend(reason="Less money.")
        lab.collect(limit=1)
        lab.edit(models={"m": server.entry(max_tokens=400)}).amend(reason="Room to think.")
        assert lab.collect().state == "complete"
    reserved = [event["body"]["reserved"] for event in lab.events("reserved")]
    assert reserved == [to_nano("0.016"), *[to_nano("0.4")] * 3]
    assert lab.verify().problems == []


def test_a_conversation_whose_price_can_no_longer_be_had_does_not_hold_up_the_study(lab, server):
    lab.write("prompts/again.md", "Again.")
    server.respond = in_turn('{"answer": 0}', Fault(402))
    conditions = {"talk": {"user": ["prompts/ask.md", "prompts/again.md"]}}
    lab.study(server, 3, conditions=conditions).run(concurrency=1)
    server.respond, server.endpoints = right_answer, [Endpoint(input=1, output=2)]
    assert lab.collect().state == "paused"
    lab.edit(models={"m": server.entry()}).amend(reason="The price rose.")
    status = lab.collect()
    assert (status.state, nonzero(status.outcomes)) == ("complete", {"passed": 2, "undelivered": 1})
    assert lab.verify().problems == []


def test_frozen_files_may_be_larger_than_the_space_between_checkpoints(lab, server, monkeypatch):
    monkeypatch.setattr("runner.journal.writer._CHECKPOINT_BYTES", 100)
    monkeypatch.setattr("runner.journal.writer._BYTES_PER_CHECKPOINT_BYTE", 0)
    monkeypatch.setattr("runner.protocol.registry.PART_BYTES", 20)
    monkeypatch.setattr("runner.protocol.manifest.PART_BYTES", 20)
    lab.study(server, 10).run(limit=2)
    lab.study(server, 12).amend(reason="More items.")
    assert nonzero(lab.collect().outcomes) == {"passed": 12}
    assert lab.verify().problems == []
