import json

import pytest

from runner import InputError
from runner.simulator import Answer, Fault, in_turn
from runner.study.lock import locked
from runner.workspace import Workspace
from tests.episode import agents
from tests.support import asked_number, needs, nonzero, right_answer

TWO_ARMS = {"plain": {"user": "prompts/ask.md"}, "other": {"user": "prompts/ask.md", "vars": {"x": 1}}}
CONTRAST = {"contrasts": {"gap": {"a": {"condition": "other"}, "b": {"condition": "plain"}}}}


def snapshot(lab):
    folders = ("protocols/frozen", "data/journals")
    files = (path for folder in folders for path in (lab.root / folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.suffix != ".lock"}


def test_an_amendment_governs_only_trials_that_have_no_reply(lab, server):
    first = lab.study(server, 10).run(limit=4)
    lab.write("prompts/ask.md", "Shout {{ item.n }}.")
    assert "6 trials have no reply yet" in lab.cli("amend", "study", "--reason", "x", "--dry-run").stdout
    amended = lab.json("amend", "study", "--reason", "Too quiet.")
    assert (amended["version"], amended["governs"], amended["kept"]) == (2, 6, 4)
    assert 0 < float(amended["governed_worst_case_usd"]) < float(amended["worst_case_usd"])
    record = json.loads((lab.root / amended["manifest"]).read_text())["amendment"]
    assert (record["parent"], record["head"], record["outcomes"]) == (first.hash, first.head, first.outcomes)
    status = lab.collect()
    assert [version.reason for version in status.versions] == [None, "Too quiet."]
    assert [each.prompt.split()[0] for each in server.requests] == ["Say"] * 4 + ["Shout"] * 6
    assert [row["protocol"] for row in lab.events("scored")] == [first.hash] * 4 + [amended["hash"]] * 6
    assert lab.freeze().hash == amended["hash"]


def test_a_refused_amendment_writes_nothing(lab, server):
    lab.study(server).run(limit=2)
    before = snapshot(lab)
    with pytest.raises(InputError, match="Edit it first"):
        lab.amend(reason="Nothing.")
    lab.edit(question="Another?")
    with pytest.raises(InputError, match="needs a reason"):
        lab.amend(reason=" ")
    with locked(Workspace(lab.root).study("study")), pytest.raises(InputError, match="Another runner"):
        lab.amend(reason="During a collection.")
    assert snapshot(lab) == before


def test_a_study_can_be_amended_before_it_is_collected(lab, server):
    lab.study(server, 4).freeze()
    lab.edit(schedule={"repeats": 2}).amend(reason="Twice.")
    assert lab.status().state == "frozen"
    assert nonzero(lab.collect().outcomes) == {"passed": 8}


def test_withdrawn_trials_stay_in_the_totals_and_can_come_back(lab, server):
    lab.study(server, 5, conditions=TWO_ARMS).run(limit=4)
    amended = lab.edit(conditions={"plain": TWO_ARMS["plain"]}).amend(reason="One arm.")
    assert (amended.withdrawn, amended.scheduled) == (3, 10)
    status = lab.collect()
    assert (status.state, nonzero(status.outcomes)) == ("complete", {"passed": 7, "unsent": 3})
    assert [row["reason"] for row in lab.sql("SELECT * FROM trials WHERE outcome = 'unsent'")] == [
        "withdrawn"
    ] * 3
    assert lab.edit(conditions=TWO_ARMS).amend(reason="Both again.").reopened == 3
    assert (nonzero(lab.collect().outcomes), len(server.requests)) == ({"passed": 10}, 10)


def test_a_new_seed_buys_nothing_twice(lab, server):
    lab.study(server, 20).run(limit=9)
    lab.edit(schedule={"seed": 2}).amend(reason="Reorder.")
    assert lab.collect().state == "complete"
    assert sorted(asked_number(each.body) for each in server.requests) == list(range(20))


def test_an_attempted_item_cannot_change_but_another_can(lab, server):
    lab.study(server, 2).run(limit=1)
    attempted = asked_number(server.requests[0].body)
    lab.write("data/items.jsonl", [{"id": f"q{n}", "n": 9 if n == attempted else n} for n in range(2)])
    with pytest.raises(InputError, match=f"item 'q{attempted}' has been attempted"):
        lab.amend(reason="Fix the key.")
    lab.write("data/items.jsonl", [{"id": f"q{n}", "n": n if n == attempted else 9} for n in range(2)])
    assert lab.amend(reason="Fix the other.").changes == [f"items: 1 edited (q{1 - attempted})"]


@needs("bwrap")
def test_an_attempted_task_folder_cannot_change_but_another_can(lab, server):
    cast = dict.fromkeys(("one", "two"), agents.AGENTS["honest"])
    for name in cast:
        lab.write(f"data/tasks/{name}/notes.txt", "As frozen.")
    agents.draft(lab, server, cast, agents.EPISODE | {"folder": "data/tasks/{{ item.id }}"}).run(limit=1)
    (attempted,) = agents.scores(lab)
    (other,) = cast.keys() - {attempted}
    lab.write(f"data/tasks/{other}/notes.txt", "Easier.")
    assert lab.amend(reason="A hint.").governs == 1
    lab.write(f"data/tasks/{attempted}/notes.txt", "Easier.")
    with pytest.raises(InputError, match=f"data/tasks/{attempted} has been attempted"):
        lab.amend(reason="A hint.")


def test_an_amendment_says_what_is_left_of_its_budget(lab, server):
    server.respond = Answer("{}", cost="0.25")
    lab.study(server, 4).run(limit=2)
    assert lab.edit(stop={"budget_usd": 2}).amend(reason="Less.", dry_run=True).left_usd == "1.50"
    lab.edit(stop={"budget_usd": 0.1})
    assert "passes this budget by $0.40" in lab.cli("amend", "study", "--reason", "Less.").stdout


def test_an_undelivered_trial_reopens_only_when_its_own_retry_limit_rises(lab, server):
    faults = {0: Fault(500), 1: Fault.hang(), 2: Fault(400), 3: Answer("{}", provider="Elsewhere")}
    server.respond = lambda request: faults[asked_number(request)]
    lab.study(server, 4, retries={"provider_error": 0}, timeouts={"request": 1}).run()
    server.respond = right_answer

    def reopened(**sections):
        seen = len(server.requests)
        lab.edit(**sections).amend(reason="Try again.")
        lab.collect()
        return [asked_number(each.body) for each in server.requests[seen:]]

    assert reopened(timeouts={"request": 30}) == []
    assert reopened(retries={"provider_error": 0, "timeout": 1}) == [1]
    assert reopened(retries={"provider_error": 1, "timeout": 1}) == [0]
    assert reopened(models={"m": server.entry(max_tokens=99)}) == [2]
    assert nonzero(lab.status().outcomes) == {"passed": 3, "undelivered": 1}


@pytest.fixture
def half_a_conversation(lab, server):
    lab.write("prompts/again.md", "Again.")
    server.respond = in_turn('{"answer": 0}', Fault(402))
    lab.study(server, 1, conditions={"talk": {"user": ["prompts/ask.md", "prompts/again.md"]}}).run()
    server.respond = right_answer


def test_a_conversation_that_has_begun_ends_under_its_own_protocol(lab, server, half_a_conversation):
    lab.write("prompts/again.md", "Once more.")
    assert lab.amend(reason="Wording.").governs == 0
    assert nonzero(lab.collect().outcomes) == {"passed": 1}
    assert [each.prompt for each in server.requests] == ["Say 0.", "Again.", "Again."]


def test_a_begun_conversation_is_finished_though_its_condition_is_dropped(lab, server, half_a_conversation):
    lab.edit(conditions={"plain": {"user": "prompts/ask.md"}}).amend(reason="One turn.")
    status = lab.collect()
    assert (status.scheduled, nonzero(status.outcomes)) == (2, {"passed": 2})


def test_a_conversation_stranded_on_a_dropped_pin_ends_undelivered(lab, server, half_a_conversation):
    lab.edit(models={"m": server.entry(provider="openai")}).amend(reason="Another provider.")
    assert lab.collect().state == "complete"
    assert lab.sql("SELECT outcome, reason FROM trials") == [{"outcome": "undelivered", "reason": "stranded"}]
    assert len(server.requests) == 2


def test_decisive_must_go_once_its_contrast_is_post_hoc(lab, server):
    stop = {"budget_usd": 1, "decisive": "gap"}
    lab.study(server, 30, conditions=TWO_ARMS, analysis=CONTRAST, stop=stop, schedule={"pilot": 2}).run(
        pilot=True
    )
    assert (
        lab.edit(schedule={"pilot": 2, "repeats": 2}).amend(reason="After the pilot.").post_hoc_contrasts
        == []
    )
    lab.collect(limit=12)
    with pytest.raises(InputError, match="`decisive` must go"):
        lab.edit(schedule={"pilot": 2, "repeats": 3}).amend(reason="After peeking.")
    assert lab.edit(stop={"budget_usd": 1}).amend(reason="After peeking.").post_hoc_contrasts == ["gap"]


def test_a_registry_that_a_crash_left_behind_is_mended_from_the_journal(lab, server):
    lab.study(server, 2).run(limit=1)
    amended = lab.edit(question="Another?").amend(reason="Clearer.")
    manifest = lab.root / amended.manifest
    frozen = manifest.read_bytes()
    manifest.unlink()
    assert (lab.collect().hash, manifest.read_bytes()) == (amended.hash, frozen)
