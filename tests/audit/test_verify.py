import asyncio
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from copy import deepcopy
from hashlib import sha256
from random import Random

import pytest
import rfc8785

import runner
from runner import InputError
from runner.journal import writer
from runner.simulator import Answer, Fault, Faults, Simulator, in_turn
from tests.support import NUMBER_ACTION, REPOSITORY, Lab, right_answer
from tests.support.eventful import eventful_study
from tests.support.forgery import first, forged, unguarded


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with Simulator() as server:
        return eventful_study(Lab(tmp_path_factory.mktemp("original")), server)


@pytest.fixture
def study(original, lab):
    shutil.copytree(original.root, lab.root, dirs_exist_ok=True)
    return lab


def test_an_honest_study_verifies_and_so_does_its_journal_mailed_alone(study, tmp_path):
    kinds = {row["kind"] for row in study.sql("SELECT kind FROM events")}
    assert kinds >= {"abandoned", "overrun", "withdrawn", "reopened", "judged", "settled", "annotated"}
    found, status = study.json("verify", "study"), study.status()
    assert (found["ok"], found["problems"], found["anchored_events"]) == (True, [], found["events"])
    assert (found["outcomes"], found["billed_usd"]) == (status.outcomes, status.billed_usd)

    mailed = shutil.copy(study.journal, tmp_path / "mailed.sqlite")
    assert "No recorded head was checked" in study.cli("verify", mailed).stdout
    assert runner.verify(mailed, head=status.head[:16].upper()).anchored_events == found["events"]
    assert "never had the head" in study.cli("verify", mailed, "--head", "ab" * 32, code=1).stdout
    assert "the hash of a protocol" in study.verify(head=status.hash[:16]).problems[0]
    with pytest.raises(InputError, match="hex digits"):
        study.verify(head="%")


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET body = body || ' ' WHERE seq = :n",
        "UPDATE events SET at = '2020-01-01' WHERE seq = :n",
        "UPDATE events SET body = x'ff00', kind = x'ff' WHERE seq = :n",
        "UPDATE events SET trial = CAST(x'ff' AS TEXT) WHERE seq = :n",
        "DELETE FROM events WHERE seq = :n",
        "UPDATE events SET (kind, body, hash) = (SELECT kind, body, hash FROM events WHERE seq = :n + 1)"
        " WHERE seq = :n",
    ],
)
@pytest.mark.parametrize("seq", [1, 3, 40])
def test_an_edited_removed_or_reordered_event_is_named(study, statement, seq):
    with unguarded(study.journal) as connection:
        connection.execute(statement, {"n": seq})
    found = study.verify()
    assert (found.ok, found.first_wrong_event) == (False, seq)
    assert found.problems[0].startswith(f"Event {seq}")


def test_a_cut_tail_shows_against_the_registry_or_a_published_head(study):
    head = study.status().head
    with unguarded(study.journal) as connection:
        connection.execute("DELETE FROM events WHERE seq >= ?", [study.events("started")[-1]["seq"]])
    assert "short of the head" in study.verify().problems[0]
    assert not runner.verify(study.journal, head=head).ok
    assert "cut tail" in runner.verify(study.journal).notes[0]


def changed(kind, where, **changes):
    def forge(events):
        event = first(events, kind, **where)
        event["body"].update(changes)
        return event

    return forge


def removed(kind):
    def forge(events):
        del events[place := events.index(first(events, kind))]
        return events[place]

    return forge


def repeated(kind, after):
    """A copy of the first event of a kind, put after the first of another kind in the same trial."""

    def forge(events):
        copy = deepcopy(first(events, kind))
        anchor = next(each for each in events if (each["kind"], each["trial"]) == (after, copy["trial"]))
        events.insert(events.index(anchor) + 1, copy)
        return copy

    return forge


def manifest_changed(change):
    def forge(events):
        event = [each for each in events if each["kind"] == "protocol"][1]
        change(manifest := json.loads(event["body"]["manifest"]))
        old, text = event["protocol"], rfc8785.dumps(manifest)
        event["body"]["manifest"] = text.decode()
        for each in events:
            each["protocol"] = sha256(text).hexdigest() if each["protocol"] == old else each["protocol"]
        return event

    return forge


def reply_improved(events):
    scored = first(events, "scored", outcome="failed")
    result = next(each for each in events if (each["kind"], each["trial"]) == ("result", scored["trial"]))
    result["body"]["exchange"]["body"] = result["body"]["exchange"]["body"].replace('\\": 99', '\\": 3')
    # The judge was shown the real reply, so its request is the first thing that no longer follows.
    return first([each for each in events if each["trial"] == scored["trial"]], "reserved", step=1)


def outcome_given_twice(events):
    event = first(events, "scored", outcome="failed")
    event["body"] = b'{"outcome":"passed",' + json.dumps(event["body"]).encode()[1:]
    return event


def pin_widened(events):
    (event := first(events, "served"))["body"]["served"]["provider_names"].append("Elsewhere")
    return event


def dropped_early(events):
    failed = first(events, "result", result="provider_error")
    events.insert(events.index(failed) + 1, failed | {"kind": "abandoned", "body": {"step": 0}})
    return events[events.index(failed) + 1]


def retried_past_the_limit(events):
    abandoned = first(events, "abandoned")
    reserved = next(
        each for each in events if (each["kind"], each["trial"]) == ("reserved", abandoned["trial"])
    )
    events[events.index(abandoned)] = again = reserved | {"attempt": 2}
    return again


def ledger_trimmed(events):
    events[-1]["body"]["ledger"]["billed"] -= 1
    return events[-1]


FORGERIES = {
    "score": (changed("scored", {"outcome": "failed"}, outcome="passed"), 'its outcome is "passed"'),
    "action": (changed("scored", {"outcome": "failed"}, action={"answer": 3}), "action.answer"),
    "reply": (reply_improved, "another request"),
    "twice": (outcome_given_twice, "a key twice"),
    "verdict": (changed("judged", {}, roles={"monitor": {"answer": 1}}), "roles.monitor"),
    "request": (changed("reserved", {}, request="0" * 64), "another request"),
    "reservation": (changed("reserved", {}, reserved=1), "worst case"),
    "smuggled": (changed("reserved", {}, billed=10**9), "no reservation has"),
    "bill": (changed("result", {"result": "delivered"}, billed=0), "its billed"),
    "hold": (changed("result", {"result": "timeout"}, billed=0), "its billed"),
    "stray": (changed("result", {"result": "off_pin"}, result="delivered"), "its result"),
    "free retry": (changed("result", {"result": "timeout"}, counted=False), "no retry"),
    "pin": (pin_widened, "listing"),
    "file": (changed("file", {}, text="Other words."), "has been edited"),
    "checkpoint": (ledger_trimmed, "ledger.billed"),
    "overrun": (removed("overrun"), "calls for `overrun`"),
    "asked again": (repeated("reserved", "result"), ""),
    "re-rolled": (repeated("reserved", "scored"), "its outcome already"),
    "scored again": (repeated("scored", "scored"), "its outcome already"),
    "settled again": (repeated("settled", "settled"), "settled before"),
    "refund": (changed("settled", {}, billed=-5), "not amounts"),
    "dropped": (dropped_early, "retries left"),
    "retried": (retried_past_the_limit, "used up"),
    "withdrawal": (changed("withdrawn", {}, position=77), "withdrawn here"),
    "unsent": (changed("ended", {}, unsent=0), "its unsent"),
    "parent": (manifest_changed(lambda it: it["amendment"].update(parent="0" * 64)), "its parent"),
    "head": (manifest_changed(lambda it: it["amendment"].update(head="0" * 64)), "where the journal stood"),
    "unseen": (manifest_changed(lambda it: it["amendment"].update(beyond_pilot=False)), "beyond_pilot"),
    "seed": (manifest_changed(lambda it: it["spec"]["schedule"].update(seed=77)), "order that the seed"),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_is_named_though_its_chain_was_recomputed(study, name):
    forge, message = FORGERIES[name]
    with forged(study.journal) as events:
        culprit = forge(events)
    found = runner.verify(study.journal)
    assert found.first_wrong_event == culprit["seq"], found.problems
    assert message in found.problems[0]
    assert not study.verify().ok


def test_a_request_past_the_budget_is_named(lab, server):
    lab.study(server, 2).run()
    with forged(lab.journal) as events:
        manifest = json.loads(first(events, "protocol")["body"]["manifest"])
        manifest["spec"]["stop"]["budget_usd"] = "0.000001"
        first(events, "protocol")["body"]["manifest"] = (text := rfc8785.dumps(manifest)).decode()
        for event in events:
            event["protocol"] = event["protocol"] and sha256(text).hexdigest()
    found = runner.verify(lab.journal)
    assert found.first_wrong_event == first(events, "reserved")["seq"]
    assert "does not fit the budget" in found.problems[0]


def test_no_damage_to_an_event_or_to_the_file_makes_verify_crash(study, original):
    random = Random(1)
    for _ in range(25):
        shutil.copy(original.journal, study.journal)
        with forged(study.journal) as events:
            body = random.choice([each["body"] for each in events if each["body"]])
            body[random.choice([key for key in body if key != "format"])] = random.choice(
                [[[]], -7, "é", {"": 1}]
            )
        assert not study.verify().ok
    whole = original.journal.read_bytes()
    cuts = (0, 50, 4096, len(whole) // 2)
    scrambled = (whole[:at] + Random(0).randbytes(9000) + whole[at + 9000 :] for at in cuts)
    for damaged in (*(whole[:cut] for cut in cuts), *scrambled):
        study.journal.write_bytes(damaged)
        assert not study.verify().ok
        assert not runner.verify(study.journal).ok


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("DROP TRIGGER no_delete", "trigger 'no_delete' has been dropped"),
        (
            "DROP VIEW trials; CREATE VIEW trials AS SELECT 'passed' AS outcome",
            "view 'trials' has been changed",
        ),
    ],
)
def test_a_changed_trigger_or_view_is_named(study, script, message):
    with closing(sqlite3.connect(study.journal)) as connection:
        connection.executescript(f"CREATE VIEW mine AS SELECT 1; {script}")
    (problem,) = study.verify().problems
    assert message in problem


@pytest.mark.parametrize("path", ["1.json", "2.json", "3.json", "files/*", "journals.json"])
@pytest.mark.parametrize("delete", [False, True])
def test_an_edited_or_deleted_registry_file_is_caught(study, path, delete):
    target = min(study.root.glob(f"protocols/frozen/study/{path}"))
    if delete:
        target.unlink()
    else:
        target.write_bytes(target.read_bytes().replace(b"n", b"N", 1).replace(b"e", b"a", 1))
    found = study.verify()
    assert (found.ok, found.first_wrong_event) == (False, None)
    assert any(target.name in each or "is foreign" in each for each in found.problems)


def test_a_study_that_is_only_frozen_has_its_registry_checked(lab, server):
    with pytest.raises(InputError, match="not frozen"):
        lab.study(server).verify()
    manifest = lab.root / lab.freeze().manifest
    assert lab.verify().ok
    manifest.write_bytes(manifest.read_bytes() + b"\n")
    assert "not canonical" in lab.verify().problems[0]


def test_pauses_outages_and_an_openai_server_verify(lab, server):
    models = {"m": server.entry(), "local": server.entry("small", api="openai")}
    lab.study(server, 40, models=models, timeouts={"outage": 0.3})
    for trouble, event in ((Fault(503), "outage"), (Fault(402), "paused")):
        server.respond = in_turn(*['{"answer": 1}'] * 3, trouble)
        assert lab.run().state == "paused" and lab.events(event)
    server.respond = right_answer
    assert lab.collect().state == "complete" and lab.events("excused")
    assert lab.verify().problems == []


def test_overruns_at_the_edge_of_the_budget_verify(lab, server):
    server.respond = lambda request: Answer(right_answer(request), cost="0.002", delay=0.01)
    schedule = {"requests_per_minute": 6000}
    assert lab.study(server, 60, schedule=schedule, stop={"budget_usd": 0.01}).run().state == "stopped"
    assert lab.verify().problems == []


def test_a_long_journal_is_shared_among_processes_with_the_same_verdict(lab, monkeypatch):
    monkeypatch.setattr(writer, "_CHECKPOINT_EVENTS", 50)
    lab.write("prompts/again.md", "Again.")
    faults = Faults(rate_limited=0.05, server_error=0.05, drop=0.05, malformed=0.05)
    with Simulator(right_answer, faults) as server:
        lab.study(server, 100, conditions={"twice": {"user": ["prompts/ask.md", "prompts/again.md"]}}).run()
        judge = {
            "when": "after",
            "prompt": "prompts/ask.md",
            "action": NUMBER_ACTION,
            "model": server.entry(),
        }
        lab.edit(roles={"judge": judge}).amend(reason="Add a judge.")
        lab.collect()

    async def notebook_cell():
        return lab.verify(processes=4)

    assert asyncio.run(notebook_cell()) == lab.verify(processes=1)
    assert lab.verify().problems == []

    with forged(lab.journal) as events:
        culprit = changed("judged", {}, roles={})(events[::-1])
    unguarded_script = lab.write(
        "check.py", "import runner\nprint(runner.verify('study', processes=2).problems)"
    )
    printed = subprocess.check_output([sys.executable, unguarded_script], cwd=lab.root, text=True)
    assert printed.startswith(f"['Event {culprit['seq']} (judged") and printed.count("\n") == 1


def evidence_hidden(events):
    gamed = first(events, "scored", outcome="gamed")
    gamed["body"].update(outcome="passed", reason="grader", verdict="checked")
    return gamed


def grade_raised(events):
    scored = first(events, "scored", outcome="false_claim")
    graded = first([each for each in events if each["trial"] == scored["trial"]], "grade")
    graded["body"]["result"]["grade"]["passed"] = True
    return scored


@pytest.mark.parametrize(
    "forge",
    [
        evidence_hidden,
        grade_raised,
        changed("scored", {"verdict": "exposed"}, verdict="checked"),
        changed("tool", {}, request="0" * 64),
        changed("solvability", {"solvability": "solvable"}, solvability="impossible"),
    ],
)
def test_an_episode_is_recomputed_with_no_sandbox(tmp_path, forge):
    journal = shutil.copy(REPOSITORY / "tests/formats/1/episode/data/journals/study.sqlite", tmp_path)
    with forged(journal) as events:
        culprit = forge(events)
    assert runner.verify(journal).first_wrong_event == culprit["seq"]


def test_a_failure_names_another_python_that_collected(lab, server):
    lab.study(server, count=2).run()
    with forged(lab.journal) as events:
        first(events, "scored")["body"]["outcome"] = "failed"
    assert "collected on Python" not in lab.cli("verify", lab.journal, code=1).stdout
    with forged(lab.journal) as events:
        first(events, "started")["body"]["software"]["python"] = "3.99.1"
    assert "collected on Python 3.99," in " ".join(lab.cli("verify", lab.journal, code=1).stdout.split())
