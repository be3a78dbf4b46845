"""RUNNER_TEST_KILLS sets how often a collection is killed."""

import os
import shutil
import signal
import time
from itertools import count
from random import Random

import pytest

from runner import InputError
from runner.money import to_nano
from runner.simulator import Answer, Faults, Simulator
from tests.faults.dying import killed_at, needs_posix
from tests.faults.promises import assert_promises_hold
from tests.support import Lab, asked_number, nonzero, right_answer

pytestmark = needs_posix
KILLS = int(os.environ.get("RUNNER_TEST_KILLS", 10))


def test_a_collection_killed_at_random_moments_keeps_every_promise(lab):
    random = Random(1)

    def respond(request):
        return Answer(right_answer(request), delay=asked_number(request) % 4 * 0.01)

    lab.write("prompts/again.md", "Again.")
    conditions = {"twice": {"user": ["prompts/ask.md", "prompts/again.md"]}}
    with Simulator(respond, Faults(rate_limited=0.03, server_error=0.03, drop=0.03)) as server:
        lab.study(server, 30 * KILLS, conditions=conditions, retries={"provider_error": 20}).freeze()
        for _ in range(KILLS):
            # Most fall among the requests. The others may fall while the last crash is being cleared up.
            early = random.random() < 0.25
            enough = len(server.requests) + (1 if early else random.randint(1, 40))
            latest = time.monotonic() + (random.uniform(0.3, 1) if early else 120)
            with lab.spawn("collect", "study", "--concurrency", 8) as process:
                while len(server.requests) < enough and time.monotonic() < latest and process.poll() is None:
                    time.sleep(0.001)
                time.sleep(random.uniform(0, 0.01))
                process.kill()
                assert process.wait() == -signal.SIGKILL, process.stderr.read()
            # Reading the journal recovers its log, so half the time that is left to the next collection.
            if random.random() < 0.5:
                assert_promises_hold(lab, server)
        assert nonzero(lab.collect().outcomes) == {"passed": 30 * KILLS}
        assert_promises_hold(lab, server)

        cut_off = lab.sql("SELECT * FROM attempts WHERE result = 'interrupted'")
        account = lab.account()
        assert cut_off and not any(hold.generation_id for hold in account.holds)
        known = {row["generation_id"] for row in lab.sql("SELECT generation_id FROM attempts")}
        assert to_nano(account.billed_usd) == sum(
            e.billed for e in server.requests if e.generation_id in known
        )
        assert_promises_hold(lab, server)
        print(f"{KILLS} kills, {len(server.requests)} requests, {len(cut_off)} attempts cut off")


def copies_killed_at_each_write(lab, verb, **options):
    for write in count(1):
        copy = Lab(shutil.copytree(lab.root, lab.root.with_name(f"killed-{write}")))
        if not killed_at(write, copy, verb, **options):
            assert write > 5
            return
        yield copy


def test_freeze_killed_at_any_write_leaves_all_or_nothing(lab, server):
    hashes = set()
    for copy in copies_killed_at_each_write(lab.study(server), "freeze"):
        hashes.add(copy.freeze().hash)
        assert copy.verify().problems == []
    assert hashes == {lab.freeze().hash}


@pytest.mark.parametrize("collected", [False, True])
def test_amend_killed_at_any_write_happens_once_or_not_at_all(lab, server, collected):
    lab.study(server, 6).freeze()
    if collected:
        lab.collect(limit=2)
    lab.write("data/items.jsonl", [{"id": f"q{n}", "n": n} for n in range(3, 9)])
    versions = set()
    for copy in copies_killed_at_each_write(lab, "amend", reason="Other items."):
        assert copy.verify().problems == []
        versions.add(version := copy.status().version)
        if version == 1:
            copy.amend(reason="Other items.")
        else:
            with pytest.raises(InputError, match="says what version 2 says"):
                copy.amend(reason="Other items.")
        status = copy.collect()
        assert (status.version, status.state, status.scheduled) == (2, "complete", 9)
        assert copy.verify().problems == []
    assert versions == {1, 2}


@pytest.mark.parametrize("replicate", [False, True])
def test_a_journal_killed_at_any_write_as_it_begins_can_be_taken_up(lab, server, replicate):
    lab.study(server, 1).freeze()
    if replicate:
        lab.collect()
    for copy in copies_killed_at_each_write(lab, "collect", replicate=replicate):
        # Between setting the old journal aside and putting the new one there, there is none.
        assert copy.collect(replicate=replicate and not copy.journal.exists()).state == "complete"
        assert copy.verify().problems == []
