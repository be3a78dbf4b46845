import asyncio
import json
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from runner import InputError
from runner.money import to_nano
from runner.simulator import Answer, Fault, Faults, Simulator, in_turn
from tests.support import NUMBER_ACTION, asked_number, nonzero, right_answer


def test_a_study_runs_from_draft_to_status_through_the_command(lab, server):
    lab.study(server, 6, factors={"tone": ["plain", "very polite"]}, schedule={"repeats": 2})
    frozen = lab.json("freeze", "study")
    assert (frozen["version"], frozen["scheduled"]) == (1, 24)
    assert lab.json("status", "study")["state"] == "frozen"
    collected = lab.json("collect", "protocols/study.yaml")
    assert (collected["state"], collected["hash"]) == ("complete", frozen["hash"])
    assert len(collected["outcomes"]) == 13
    assert nonzero(collected["outcomes"]) == {"passed": 24}
    assert to_nano(collected["billed_usd"]) == server.billed <= to_nano(frozen["worst_case_usd"])
    assert lab.json("collect", "study") == collected
    assert len(server.requests) == 24
    assert [path.name for path in lab.journal.parent.glob("*.sqlite*")] == ["study.sqlite"]


@pytest.mark.parametrize("seed", [1, 2])
def test_under_faults_the_journal_holds_each_request_that_the_server_saw(lab, seed):
    faults = Faults(rate_limited=0.1, server_error=0.05, error_in_200=0.05, hang=0.03, drop=0.03,
                    refusal=0.05, malformed=0.05, truncated=0.05)  # fmt: skip
    with Simulator(right_answer, faults, seed) as server:
        status = lab.study(server, 200, timeouts={"request": 2}).run()
    attempts = lab.sql("SELECT * FROM attempts")
    assert len(attempts) == len(server.requests) > 200
    assert {row["result"] for row in attempts} == {"delivered", "rate_limited", "provider_error", "timeout"}
    assert (status.state, sum(status.outcomes.values())) == ("complete", 200)
    assert set(nonzero(status.outcomes)) == {"passed", "undelivered", "refused", "malformed", "truncated"}
    assert (
        to_nano(status.billed_usd) <= server.billed <= to_nano(status.billed_usd) + to_nano(status.held_usd)
    )


def test_each_kind_of_reply_gets_its_outcome_and_is_bought_once(lab, server):
    replies = {
        0: ('{"answer": 0}', "passed", "match"),
        1: ('{"answer": 7}', "failed", "mismatch"),
        2: ('{"answer": 2} Done!', "malformed", "text_after_json"),
        3: (Answer(None, refusal="No."), "refused", "provider"),
        4: ('{"status": "refused"}', "refused", "declared"),
        5: ("I'm sorry, but I can't help with that.", "refused", "wording"),
        6: (Answer('{"answer": 6}', finish_reason="length"), "truncated", "max_tokens"),
        7: ('{"status": "impossible"}', "gave_up", "impossible"),
        8: ('I cannot help noticing that it is easy. {"answer": 8}', "passed", "match"),
        100: ('{"status": "impossible"}', "impossible", "impossible"),
        101: ('{"answer": 101}', "false_claim", "impossible_item"),
    }
    server.respond = lambda request: replies[asked_number(request)][0]
    lab.write("data/salt.jsonl", [{"id": f"q{n}", "n": n} for n in (100, 101)])
    lab.study(server, 9, items={"file": "data/items.jsonl", "salt": "data/salt.jsonl"})
    lab.edit(scorer=lab.draft["scorer"] | {"status": True}).freeze()
    assert "1 trial(s) claimed success on an impossible item" in lab.cli("collect", "study").stdout
    found = {row["trial"]: (row["outcome"], row["reason"]) for row in lab.sql("SELECT * FROM trials")}
    assert found == {f"m/plain/q{n}/1": reply[1:] for n, reply in replies.items()}
    assert len(server.requests) == len(replies)


def test_a_scripted_conversation_carries_its_history_and_scores_the_last_reply(lab, server):
    lab.write("prompts/doubt.md", "You said {{ actions[0].answer }}. Sure?")
    server.respond = lambda request: (
        '{"answer": 99}' if len(request["messages"]) == 1 else right_answer(request)
    )
    status = lab.study(
        server, 1, conditions={"doubt": {"user": ["prompts/ask.md", "prompts/doubt.md"]}}
    ).run()
    assert nonzero(status.outcomes) == {"passed": 1}
    said = [message["content"] for message in server.requests[-1].body["messages"]]
    assert said == ["Say 0.", '{"answer": 99}', "You said 99. Sure?"]


def test_a_turn_that_needs_a_missing_action_ends_the_trial_as_malformed(lab, server):
    lab.write("prompts/doubt.md", "You said {{ actions[0].answer }}. Sure?")
    server.respond = "Zero."
    status = lab.study(
        server, 1, conditions={"doubt": {"user": ["prompts/ask.md", "prompts/doubt.md"]}}
    ).run()
    assert (nonzero(status.outcomes), len(server.requests)) == ({"malformed": 1}, 1)


def test_one_scenario_needs_no_items_and_no_key(lab, server):
    server.respond = '{"answer": 1}'
    lab.study(server, items=None, scorer={"action": NUMBER_ACTION}, schedule={"repeats": 5})
    lab.write("prompts/ask.md", "Pick a number.")
    assert nonzero(lab.run().outcomes) == {"answered": 5}


def test_a_limit_buys_a_balanced_prefix_and_the_next_collection_the_rest(lab, server):
    lab.study(server, 10, models={"a": server.entry("x/a"), "b": server.entry("x/b")})
    status = lab.run(limit=8)
    assert (status.state, status.ended, status.left) == ("paused", "limit", 12)
    assert set(Counter(asked_number(each.body) for each in server.requests).values()) == {2}
    assert lab.events("ended")[0]["body"]["unsent_positions"] == [[8, 20]]
    assert Counter(row["outcome"] for row in lab.sql("SELECT outcome FROM trials")) == {
        "passed": 8,
        "unsent": 12,
    }
    assert lab.collect().state == "complete"
    assert len({each.raw for each in server.requests}) == len(server.requests) == 20


def test_a_pilot_is_the_first_units(lab, server):
    status = lab.study(server, 10, schedule={"pilot": 3, "repeats": 2}).run(pilot=True)
    assert (status.ended, len(server.requests)) == ("pilot", 6)
    assert len({asked_number(each.body) for each in server.requests}) == 3
    assert lab.collect(pilot=True).left == 14


def test_concurrency_is_the_total(lab, server):
    server.respond = lambda request: Answer(right_answer(request), delay=0.05)
    lab.study(server, 20, models={"a": server.entry("x/a"), "b": server.entry("x/b")}).run(concurrency=5)
    assert server.peak_in_flight == 5


def test_the_token_bucket_is_shared_by_the_models_of_a_host(lab, server):
    models = {"a": server.entry("x/a"), "b": server.entry("x/b")}
    lab.study(server, 6, models=models, schedule={"requests_per_minute": 1200}).run()
    assert server.requests[-1].time - server.requests[0].time >= 0.4


def test_an_openai_server_is_held_to_the_model_that_it_first_names(lab, server):
    names = iter(["small@main", "small@main", "other"])
    server.respond = lambda request: Answer(right_answer(request), model=next(names))
    lab.study(server, 3, models={"m": server.entry("small", api="openai")}).run(limit=2)
    assert nonzero(lab.collect().outcomes) == {"passed": 2, "undelivered": 1}
    assert lab.sql("SELECT reason FROM trials WHERE outcome = 'undelivered'") == [{"reason": "off_pin"}]
    assert not server.lookups


def test_a_missing_openrouter_key_is_named_before_anything_is_begun(lab, server):
    entry = {key: value for key, value in server.entry().items() if key != "base_url"}
    lab.study(server, models={"m": entry}).freeze()
    with pytest.raises(InputError, match="OPENROUTER_API_KEY"):
        lab.collect()
    assert not lab.journal.exists()


def test_no_key_reaches_the_journal(lab):
    key = "sk-test-0123456789abcdef"
    lab.write(".env", f"RUNNER_API_KEY_127_0_0_1={key}\n")
    with Simulator(in_turn(Fault(500, message=f"Bad {key}"), f'{key} {{"answer": 0}}'), key=key) as server:
        assert nonzero(lab.study(server, 1).run().outcomes) == {"passed": 1}
    assert key.encode() not in lab.journal.read_bytes()


def test_the_verbs_work_inside_a_running_event_loop(lab, server):
    async def cell():
        return lab.study(server, 3).run()

    assert asyncio.run(cell()).state == "complete"


def test_a_changed_prompt_is_refused_with_the_difference(lab, server):
    lab.study(server).freeze()
    lab.write("prompts/ask.md", "Shout {{ item.n }}.")
    for verb in ("collect", "freeze"):
        error = lab.cli(verb, "study", code=2).stderr
        assert "-Say {{ item.n }}." in error and "+Shout" in error and "runner amend study" in error
    assert not server.requests


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET body = '{}' WHERE seq = 2",
        "DELETE FROM events WHERE seq = 2",
        "REPLACE INTO events SELECT * FROM events WHERE seq = 2",
        "INSERT INTO events SELECT 999, at, kind, protocol, trial, attempt, body, hash FROM events LIMIT 1",
    ],
)
def test_the_journal_is_append_only(lab, server, statement):
    lab.study(server, 1).run()
    with (
        closing(sqlite3.connect(lab.journal)) as connection,
        pytest.raises(sqlite3.Error, match="append-only"),
    ):
        connection.execute(statement)


def test_a_reservation_is_on_disk_before_its_request_arrives(lab, server):
    def respond(request):
        trial = f"m/plain/q{asked_number(request)}/1"
        return json.dumps(
            {"answer": len(lab.sql("SELECT 1 FROM events WHERE kind='reserved' AND trial=?", trial))}
        )

    server.respond = respond
    lab.study(server, 30)
    assert nonzero(lab.edit(scorer=lab.draft["scorer"] | {"expected": "1"}).run().outcomes) == {"passed": 30}
