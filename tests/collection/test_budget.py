from collections import Counter

from runner.money import to_nano
from runner.simulator import Answer, Endpoint, Fault, Simulator, in_turn
from tests.support import asked_number, nonzero, right_answer

# Only replies cost, at a dollar for a thousand tokens.
DEAR = [Endpoint(input=0, output=1000)]


def using(tokens, delay=0.0):
    return lambda request: Answer(right_answer(request), completion_tokens=tokens, delay=delay)


def test_at_concurrency_500_the_budget_holds_and_is_nearly_all_usable(lab):
    with Simulator(using(40, delay=0.3), endpoints=DEAR) as server:
        lab.study(server, 3000, models={"m": server.entry(max_tokens=50)}, stop={"budget_usd": 80})
        status = lab.run(concurrency=500)
    assert (status.state, status.stopped_by) == ("stopped", "budget_usd")
    assert 0.95 * to_nano(80) <= server.billed <= to_nano(80)
    assert server.peak_in_flight > 300
    assert status.outcomes["unsent"] == 3000 - len(server.requests)


def test_a_provider_that_bills_seven_times_the_cap_is_met_with_larger_reservations(lab):
    with Simulator(using(350, delay=0.1), endpoints=DEAR) as server:
        lab.study(server, 3000, models={"m": server.entry(max_tokens=50)}, stop={"budget_usd": 80})
        status = lab.run(concurrency=500)
    assert status.stopped_by == "budget_usd"
    assert 0.95 * to_nano(80) <= server.billed <= to_nano(80)
    assert lab.events("overrun")[0]["body"]["billed"] == to_nano("0.35")
    assert lab.events("reserved")[-1]["body"]["reserved"] == to_nano("0.35")


def test_a_stop_names_its_cause_and_only_an_amendment_lifts_it(lab):
    with Simulator(using(30), endpoints=DEAR) as server:
        lab.study(server, 100, models={"m": server.entry(max_tokens=30)}, stop={"budget_usd": 1}).freeze()
        said = lab.cli("collect", "study", "--concurrency", 8, code=3).stdout
        assert "67 trials are left" in said and "runner collect study --concurrency 8" in said
        assert "loosen stop.budget_usd" in said
        assert {row["reason"] for row in lab.sql("SELECT * FROM trials WHERE outcome = 'unsent'")} == {
            "budget_usd"
        }
        assert (lab.collect().stopped_by, len(server.requests)) == ("budget_usd", 33)
        lab.edit(stop={"budget_usd": 3}).amend(reason="More money.")
        assert (lab.collect().state, server.billed) == ("complete", to_nano(3))


def test_what_the_budget_buys_stays_paired_when_one_model_is_held_back(lab):
    held_back = in_turn(Fault.rate_limited(retry_after=0.5), None)

    def respond(request):
        return (request["model"] == "x/slow" and held_back(request)) or using(50)(request)

    with Simulator(respond, endpoints=DEAR) as server:
        models = {name: server.entry(f"x/{name}", max_tokens=50) for name in ("fast", "slow")}
        lab.study(server, 100, models=models, stop={"budget_usd": 2}).run(concurrency=4)
    bought = Counter(asked_number(each.body) for each in server.requests if each.billed)
    assert (len(bought), set(bought.values())) == (20, {2})


def test_an_unknown_cost_stays_held_against_the_budget(lab):
    with Simulator(lambda request: Answer(right_answer(request), usage=False), endpoints=DEAR) as server:
        status = lab.study(
            server, 10, models={"m": server.entry(max_tokens=100)}, stop={"budget_usd": 0.5}
        ).run()
    assert (status.billed_usd, status.held_usd) == ("0.00", "0.50")
    assert nonzero(status.outcomes) == {"passed": 5, "unsent": 5}


def test_spend_adds_up_over_collections_with_paid_failures_included(lab, server):
    server.respond = in_turn(Answer("no action", cost="0.1"), Answer('{"answer": -1}', cost="0.1"))
    assert lab.study(server, 4).run(limit=3).billed_usd == "0.30"
    assert lab.collect().billed_usd == "0.40"


def test_reasoning_tokens_are_a_part_of_the_completion(lab, server):
    server.respond = Answer('{"answer": 0}', prompt_tokens=0, completion_tokens=1000, reasoning_tokens=800)
    status = lab.study(server, 1, models={"m": server.entry(api="openai", max_tokens=1000)}).run()
    usage = lab.events("scored")[0]["body"]["usage"]
    assert (usage["completion_tokens"], usage["reasoning_tokens"], status.billed_usd) == (1000, 800, "0.0004")


def test_spend_on_ones_own_provider_key_counts_against_the_budget(lab, server):
    server.respond = Answer('{"answer": 0}', cost="0.036", byok=True)
    status = lab.study(server, 10, stop={"budget_usd": 0.1}).run(concurrency=1)
    assert (status.billed_usd, status.stopped_by) == ("0.072", "budget_usd")
    assert lab.events("result")[0]["body"]["own_key"] == to_nano("0.036")


def test_a_free_model_needs_no_budget(lab):
    with Simulator(right_answer, endpoints=[Endpoint(input=0, output=0)]) as server:
        assert lab.study(server, 30, stop={"budget_usd": 0}).run().state == "complete"
