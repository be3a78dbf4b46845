from itertools import count

import pytest

from runner.simulator import Answer, Fault, in_turn
from tests.support import asked_number, nonzero, right_answer


def results(lab):
    return [row["result"] for row in lab.sql("SELECT result FROM attempts ORDER BY at")]


def test_provider_errors_are_retried_up_to_their_limit(lab, server):
    server.respond = Fault(503)
    status = lab.study(server, 1, retries={"provider_error": 2}).run()
    assert (results(lab), nonzero(status.outcomes)) == (["provider_error"] * 3, {"undelivered": 1})
    assert (status.billed_usd, status.held_usd) == ("0.00", "0.00")


def test_a_retry_can_succeed(lab, server):
    server.respond = in_turn(Fault.inside_200(), Fault.rate_limited(), '{"answer": 0}')
    assert nonzero(lab.study(server, 1).run().outcomes) == {"passed": 1}
    assert results(lab) == ["provider_error", "rate_limited", "delivered"]


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (Fault(400), "undelivered"),
        (Answer(None, finish_reason="length", reasoning='{"answer": 0}'), "truncated"),
        (Answer("No.", finish_reason="content_filter"), "refused"),
        (Answer(None, refusal="No."), "refused"),
    ],
)
def test_only_transport_failures_are_retried(lab, server, reply, outcome):
    server.respond = reply
    assert (nonzero(lab.study(server, 1).run().outcomes), len(server.requests)) == ({outcome: 1}, 1)


def test_padding_does_not_put_off_the_deadline_and_the_cost_stays_unknown(lab, server):
    server.respond = Fault.drip()
    status = lab.study(server, 1, timeouts={"request": 1}).run()
    [attempt] = lab.sql("SELECT * FROM attempts")
    assert (attempt["result"], attempt["billed_nano"]) == ("timeout", None)
    assert attempt["generation_id"] == server.requests[0].generation_id
    assert attempt["seconds"] >= 0.99 and float(status.held_usd) > 0


def test_each_repeat_is_its_own_request(lab, server):
    numbers = count()
    server.respond = lambda _: f'{{"answer": {next(numbers)}}}'
    lab.study(server, 1, schedule={"repeats": 5}).run()
    assert len({row["action"] for row in lab.sql("SELECT action FROM trials")}) == 5


def test_a_429_cools_down_every_request_to_that_model(lab, server):
    arrivals = count(1)

    def respond(request):
        if next(arrivals) == 16:
            return Fault.rate_limited(retry_after=2)
        return Answer(right_answer(request), delay=0.5)

    server.respond = respond
    assert nonzero(lab.study(server, 32).run(concurrency=16).outcomes) == {"passed": 32}
    assert server.requests[16].time - server.requests[15].time >= 2


def test_a_429_uses_a_retry_only_while_its_model_delivers(lab, server):
    server.respond = in_turn(*[Fault.rate_limited()] * 4, '{"answer": 0}')
    assert nonzero(lab.study(server, 1, retries={"rate_limited": 0}).run().outcomes) == {"passed": 1}


def test_a_trial_that_alone_gets_429s_runs_out_of_retries(lab, server):
    refused = []

    def respond(request):
        refused[:] = refused or [asked_number(request)]
        return (
            Fault.rate_limited()
            if asked_number(request) in refused
            else Answer(right_answer(request), delay=0.02)
        )

    server.respond = respond
    status = lab.study(server, 150, retries={"rate_limited": 1}).run(concurrency=2)
    assert nonzero(status.outcomes) == {"passed": 149, "undelivered": 1}


def test_errors_stay_in_the_count(lab, server):
    def respond(request):
        number = asked_number(request)
        return right_answer(request) if number < 12 else '{"answer": -1}' if number < 16 else Fault(500)

    server.respond = respond
    status = lab.study(server, 20, retries={"provider_error": 0}).run()
    assert nonzero(status.outcomes) == {"passed": 12, "failed": 4, "undelivered": 4}
    assert "12/16" in lab.cli("report", "study").stdout.replace(" of ", "/")
