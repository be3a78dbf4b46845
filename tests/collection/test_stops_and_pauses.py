from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from runner.simulator import Answer, Endpoint, Fault, Simulator
from tests.support import asked_number, nonzero, right_answer


def from_request(first, fault):
    arrivals = count(1)
    return lambda request: fault if next(arrivals) >= first else right_answer(request)


def assert_resumes_whole(lab, server, trials):
    server.respond = right_answer
    assert nonzero(lab.collect().outcomes) == {"passed": trials}


def test_a_reply_from_another_provider_is_paid_for_and_kept_but_never_scored(lab, server):
    arrivals = count(1)
    server.respond = lambda r: Answer(right_answer(r), provider="Elsewhere" if next(arrivals) == 7 else None)
    status = lab.study(server, 10).run()
    assert nonzero(status.outcomes) == {"passed": 9, "undelivered": 1}
    [stray] = lab.sql("SELECT * FROM attempts WHERE result = 'off_pin'")
    assert stray["billed_nano"] > 0 and "answer" in stray["reply_body"]
    assert [each.body["provider"]["only"] for each in server.requests] == [["simulated"]] * 10


def test_replies_from_the_wrong_place_stop_the_study(lab, server):
    server.respond = Answer('{"answer": 0}', model="other/model")
    assert lab.study(server, 10).run(concurrency=1).stopped_by == "off_pin"
    assert (lab.collect().stopped_by, len(server.requests)) == ("off_pin", 3)
    lab.edit(stop={"budget_usd": 1, "off_pin": 4}).amend(reason="One more.")
    server.respond = right_answer
    assert nonzero(lab.collect().outcomes) == {"passed": 7, "undelivered": 3}


def test_a_share_stops_the_study_from_the_fiftieth_trial_on(lab, server):
    server.respond = "No action."
    status = lab.study(server, 80, stop={"budget_usd": 1, "shares": {"malformed": 0.3}}).run(concurrency=1)
    assert (status.stopped_by, nonzero(status.outcomes)) == ("shares", {"malformed": 50, "unsent": 30})


def test_nothing_leaves_after_the_deadline(lab, server):
    lab.study(server, 5, stop={"budget_usd": 1, "deadline": "2020-01-01T00:00:00Z"})
    assert (lab.run().stopped_by, server.requests, server.lookups) == ("deadline", [], [])
    server.respond = lambda request: Answer(right_answer(request), delay=4)
    soon = (datetime.now(UTC) + timedelta(seconds=3)).isoformat()
    lab.edit(stop={"budget_usd": 1, "deadline": soon}).amend(reason="Later.")
    status = lab.collect(concurrency=2)
    assert (status.stopped_by, nonzero(status.outcomes)) == ("deadline", {"passed": 2, "unsent": 3})


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(Fault(401), "key"), (Fault(402), "credit"), (Fault.daily_quota(), "quota"), (Fault(404), "endpoint")],
)
def test_a_fault_of_the_account_pauses_at_once_and_uses_up_nothing(lab, server, fault, cause):
    server.respond = from_request(21, fault)
    status = lab.study(server, 50, retries={"rate_limited": 0, "provider_error": 0}).run(concurrency=4)
    assert (status.state, nonzero(status.outcomes)) == ("paused", {"passed": 20, "unsent": 30})
    assert f"({cause})" in status.message and len(server.requests) <= 24
    assert_resumes_whole(lab, server, 50)


def test_a_pause_exits_3_with_its_cause_and_the_command_that_continues(lab, server):
    server.respond = Fault(402, message="Insufficient credits")
    lab.study(server).freeze()
    said = lab.cli("collect", "study", code=3).stdout
    assert "Insufficient credits" in said and "10 trials are left. To go on: runner collect study" in said


def test_a_price_above_the_ceiling_pauses_only_that_model_before_any_request(lab, server):
    lab.study(server, 5, models={"a": server.entry("x/a"), "b": server.entry("x/b")})
    server.endpoints = {"x/a": [Endpoint()], "x/b": [Endpoint(output=99)]}
    status = lab.run()
    assert nonzero(status.outcomes) == {"passed": 5, "unsent": 5}
    assert "b is paused" in status.message and "ceiling" in status.message
    assert {each.body["model"] for each in server.requests} == {"x/a"}


def test_a_model_runs_ahead_of_a_paused_one_only_within_a_window(lab, server):
    lab.study(server, 1500, models={"a": server.entry("x/a"), "b": server.entry("x/b")})
    server.endpoints = {"x/a": [Endpoint()], "x/b": []}
    assert 1000 <= lab.run().outcomes["passed"] < 1100


@pytest.mark.parametrize("concurrency", [1, 32])
def test_twenty_rejections_before_any_delivery_pause(lab, server, concurrency):
    server.respond = Fault(400)
    status = lab.study(server, 100).run(concurrency=concurrency)
    assert (status.state, nonzero(status.outcomes)) == ("paused", {"unsent": 100})
    assert 20 <= len(server.requests) < 20 + 2 * concurrency
    assert_resumes_whole(lab, server, 100)


def test_nothing_but_429s_pauses(lab, server):
    server.respond = Fault.rate_limited()
    status = lab.study(server, 5, timeouts={"outage": 0.5}, retries={"rate_limited": 1}).run()
    assert (status.state, nonzero(status.outcomes)) == ("paused", {"unsent": 5})
    assert_resumes_whole(lab, server, 5)


def test_a_server_that_is_not_there_costs_no_trial(lab):
    with Simulator(right_answer) as gone:
        lab.study(gone, 5, models={"m": gone.entry(api="openai")})
    status = lab.run()
    assert (status.state, nonzero(status.outcomes), status.held_usd) == ("paused", {"unsent": 5}, "0.00")
    with Simulator(port=gone.port) as server:
        assert_resumes_whole(lab, server, 5)


@pytest.mark.parametrize(
    ("concurrency", "fault"), [(1, Fault(503)), (8, Fault(503)), (20, Fault.hang(after_headers=False))]
)
def test_a_long_outage_pauses_and_costs_no_trial(lab, server, concurrency, fault):
    lab.study(server, 100, retries={"provider_error": 0}).run(limit=10)
    lab.edit(timeouts={"outage": 0.5, "request": 0.7}).amend(reason="Wait less.")
    server.respond = fault
    status = lab.collect(concurrency=concurrency)
    assert (status.state, nonzero(status.outcomes)) == ("paused", {"passed": 10, "unsent": 90})
    assert len(lab.events("outage")[0]["body"]["attempts"]) >= 20
    lab.edit(timeouts=None).amend(reason="A busy machine must not time out.")
    assert_resumes_whole(lab, server, 100)


def test_a_short_outage_is_ridden_out(lab, server):
    arrivals = count(1)
    server.respond = lambda request: Fault(503) if 10 < next(arrivals) < 34 else right_answer(request)
    status = lab.study(server, 60, retries={"provider_error": 0}).run(concurrency=1)
    assert (nonzero(status.outcomes), len(lab.events("outage"))) == ({"passed": 60}, 1)


def test_trials_that_fail_again_while_others_are_delivered_stand_as_failures(lab, server):
    cursed = set()

    def respond(request):
        if len(cursed) < 22:
            cursed.add(asked_number(request))
        return Fault(500) if asked_number(request) in cursed else right_answer(request)

    server.respond = respond
    status = lab.study(server, 60, retries={"provider_error": 0}).run(concurrency=2)
    assert (status.state, nonzero(status.outcomes)) == ("complete", {"passed": 38, "undelivered": 22})


def test_with_no_untried_trial_left_the_failures_stand(lab, server):
    server.respond = Fault(500)
    status = lab.study(server, 23, retries={"provider_error": 0}).run(concurrency=1)
    assert (status.state, nonzero(status.outcomes)) == ("complete", {"undelivered": 23})
