import json
import time

import pytest

import runner
from runner import InputError
from runner.money import to_nano
from runner.simulator import Answer, Fault
from tests.support import NUMBER_ACTION, asked_number, right_answer

NO_RETRIES = {"provider_error": 0}


def generation_lookups(server):
    return [each for each in server.lookups if "/generation" in each.target]


def test_after_timeouts_and_replies_without_usage_the_ledger_equals_the_servers_books(lab, server):
    def respond(request):
        number = asked_number(request)
        cost = f"0.0000{number + 1:02d}007"
        return (
            Answer(right_answer(request), cost=cost, reasoning_tokens=3),
            Answer(right_answer(request), cost=cost, usage=False),
            Answer(right_answer(request), cost=cost, usage=False, byok=True),
            Fault.drip(cost=cost),
            Fault.drop(cost=cost),
        )[number % 5]

    server.respond, server.generation_lag = respond, 2
    lab.study(server, 20, timeouts={"request": 2}, retries=NO_RETRIES).run()
    before = lab.json("account", "study", "--offline")
    assert (before["unresolved_attempts"], before["keys"][0]["verdict"]) == (16, "within_holds")
    assert not generation_lookups(server)

    after = lab.json("account", "study")
    assert to_nano(after["billed_usd"]) == server.billed
    assert to_nano(after["left_usd"]) == to_nano(100) - server.billed
    assert (after["held_usd"], after["unresolved_attempts"], after["holds"]) == ("0.00", 0, [])
    assert (after["keys"][0]["verdict"], after["keys"][0]["difference_usd"]) == ("agrees", "0.00")
    by_kind = [
        sum(each.billed for each in server.requests if asked_number(each.body) % 5 == kind)
        for kind in range(5)
    ]
    assert to_nano(after["own_key_usd"]) == by_kind[2]
    assert to_nano(after["wasted_usd"]) == by_kind[3] + by_kind[4]
    assert sum(line["reasoning_tokens"] for line in after["ledger"]) == 12
    assert sum(row["billed_nano"] for row in lab.sql("SELECT * FROM attempts")) == server.billed
    assert len(generation_lookups(server)) == 16 * 3

    saved = lab.journal.read_bytes()
    assert lab.json("account", "study") == after
    assert lab.journal.read_bytes() == saved
    assert len(generation_lookups(server)) == 16 * 3


def test_a_404_is_not_yet_and_never_free(lab, server):
    server.respond, server.generation_lag = Answer("{}", usage=False), 10**6
    held = lab.study(server, 2).run()
    account = lab.account(wait=0.3)
    assert (account.held_usd, account.billed_usd, account.head) == (held.held_usd, "0.00", held.head)
    assert 2 <= len(generation_lookups(server)) <= 6
    server.generation_lag = 0
    assert to_nano(lab.account().billed_usd) == server.billed


def test_tokens_that_came_without_a_cost_are_counted_once(lab, server):
    usage = {"prompt_tokens": 11, "completion_tokens": 7}
    body = {"model": "simulated/model", "choices": [{"message": {"content": "{}"}}], "usage": usage}
    server.respond = Fault(200, body=body, bills=Answer(prompt_tokens=11, completion_tokens=7))
    assert float(lab.study(server, 1).run().held_usd)
    (line,) = lab.account().ledger
    assert (line.prompt_tokens, line.completion_tokens, line.unresolved) == (11, 7, 0)


def test_a_bill_above_its_hold_is_an_overrun(lab, server):
    server.respond = Answer("{}", usage=False, cost=2)
    held = lab.study(server, 1, stop={"budget_usd": 1}).run().held_usd
    account = lab.account()
    assert (account.left_usd, to_nano(account.overrun_usd)) == ("-1.00", to_nano(2) - to_nano(held))
    assert account.keys[0].verdict == "agrees"


def test_a_hold_with_nothing_to_look_up_is_settled_by_hand(lab, server):
    server.respond = Fault(504)
    lab.study(server, 2, retries={"provider_error": 1}).run()
    assert "--settle TRIAL" in lab.cli("account", "study").stdout
    trial = "m/plain/q0/1"
    for options, message in [
        ({"settle": trial, "usd": 0, "reason": "x"}, "attempts 1, 2"),
        ({"settle": "m/plain/q9/1", "usd": 0, "reason": "x"}, "Nothing is held"),
        ({"settle": trial, "attempt": 1, "usd": 0, "reason": " "}, "needs a reason"),
        *(({"settle": "all", "usd": usd, "reason": "x"}, "in dollars") for usd in (None, -1, "nan", "1e99")),
        ({"settle": "all", "usd": 1, "reason": "The total."}, "what each attempt cost"),
        ({"usd": 1}, "go with --settle"),
    ]:
        with pytest.raises(InputError, match=message):
            lab.account(**options)
    assert not lab.events("settled")

    one = ("--settle", trial, "--attempt", 2, "--usd", "0.00001", "--reason", "Invoice \x1b[2J line 3")
    assert "Invoice \\x1b[2J line 3" in lab.cli("account", "study", *one).stdout
    lab.cli("account", "study", *one, code=2)
    account = lab.account(settle="all", usd=0, reason="Not on the invoice.")
    assert (account.billed_usd, account.held_usd, len(account.settled_by_hand)) == ("0.00001", "0.00", 4)
    assert lab.events("settled")[-1]["body"]["reason"] == "Not on the invoice."
    assert not generation_lookups(server)


def test_roles_and_unsent_trials_are_shown_apart(lab, server):
    lab.write("prompts/judge.md", "Rate 1. {{ reply }}")
    judge = {
        "when": "after",
        "prompt": "prompts/judge.md",
        "action": NUMBER_ACTION,
        "model": server.entry("x/j"),
    }
    lab.study(server, 5, roles={"judge": judge}).run(limit=3)
    account = lab.account()
    assert (
        to_nano(account.roles_usd) == sum(e.billed for e in server.requests if e.body["model"] == "x/j") > 0
    )
    assert to_nano(account.subjects_usd) + to_nano(account.roles_usd) == server.billed
    assert [(line.model, line.role, line.attempts) for line in account.ledger] == [
        ("m", False, 3),
        ("judge", True, 3),
    ]
    assert (account.trials.sent, account.trials.unsent_reasons) == (3, {"pending": 2})
    assert runner.account(lab.journal).billed_usd == account.billed_usd


def test_the_key_is_compared_allowing_for_lag_and_for_other_work(lab, server):
    def lagging(request):
        server.billed -= 1000
        return right_answer(request)

    server.respond = lagging
    lab.study(server, 4).run(limit=2)
    assert [(key.verdict, key.difference_usd) for key in lab.account().keys] == [("less", "-0.000002")]
    server.billed += 2000
    assert lab.account().keys[0].verdict == "agrees"
    head = lab.status().head
    server.billed += 10**9
    assert lab.account().head == head

    def shared(request):
        server.billed += 10**8
        return right_answer(request)

    server.respond = shared
    lab.collect()
    (key,) = lab.account().keys
    assert (key.verdict, key.between_usd, key.difference_usd) == ("more", "1.000002", "0.199998")


def test_offline_reads_during_a_collection_and_a_crash_is_then_settled(lab, server):
    server.respond = Fault.hang()
    lab.study(server, 3).freeze()
    with lab.spawn("collect", "study") as process:
        try:
            while len(server.requests) < 3 or len(lab.events("generation")) < 3:
                assert process.poll() is None
                time.sleep(0.02)
            (line,) = lab.account(offline=True).ledger
            assert (line.result, line.unresolved) == ("in_flight", 3)
            with pytest.raises(InputError, match="--offline"):
                lab.account()
        finally:
            process.kill()
    assert lab.account(offline=True).keys[0].verdict == "unknown"
    account = lab.account()
    assert (to_nano(account.wasted_usd), account.keys[0].verdict) == (server.billed, "agrees")
    assert lab.account() == account


def test_a_refused_key_is_named_at_once_and_settles_nothing(lab, server):
    server.respond = Answer("{}", usage=False)
    lab.study(server, 2).run()
    server.key = "another"
    done = lab.cli("account", "study", "--json", "--wait", 200, code=1)
    assert "HTTP 401" in done.stderr and json.loads(done.stdout)["unresolved_attempts"] == 2


def test_look_ups_draw_on_the_token_bucket(lab, server):
    server.respond = Answer("{}", usage=False)
    lab.study(server, 8).run()
    lab.edit(schedule={"requests_per_minute": 1200}).amend(reason="Slower.")
    began = time.monotonic()
    assert lab.account().unresolved_attempts == 0
    assert time.monotonic() - began >= 7 / 20


def test_a_study_with_no_journal_has_its_whole_budget(lab, server):
    lab.study(server).freeze()
    account = lab.account()
    assert (account.left_usd, account.trials.unsent, lab.journal.exists()) == ("100.00", 10, False)
