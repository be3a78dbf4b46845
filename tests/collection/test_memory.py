import gc
from collections import Counter

import pytest

from runner.collection.job import Job
from runner.protocol import frozen_items
from runner.simulator import Fault
from runner.trial.steps import Ask
from tests.support import asked_number, nonzero, right_answer


@pytest.fixture
def no_collector():
    """The command seldom runs it, so what only it can free piles up."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize(
    "fault", [Fault(503), Fault.rate_limited(0.01), Fault.inside_200(), Fault.drop(), Fault.hang()]
)
def test_a_retried_trial_is_freed_when_it_ends(lab, server, no_collector, fault):
    seen, alive = Counter(), []

    def respond(request):
        seen[number := asked_number(request)] += 1
        alive.append(sum(type(each) in (Job, Ask) for each in gc.get_objects()) if len(seen) == 24 else 0)
        return fault if seen[number] == 1 and number % 2 else right_answer(request)

    server.respond = respond
    status = lab.study(server, 24, timeouts={"request": 0.5}, retries={"timeout": 1}).run(concurrency=2)
    assert nonzero(status.outcomes) == {"passed": 24} and len(server.requests) >= 36
    assert 0 < alive[-1] <= 8


def test_items_that_do_not_fit_in_memory_are_read_from_a_copy(lab, server, monkeypatch):
    monkeypatch.setattr(frozen_items, "_IN_MEMORY_BYTES", 100_000)
    lab.study(server).write("data/items.jsonl", [{"n": n, "notes": "é" * 100_001} for n in range(12)])
    assert nonzero(lab.run().outcomes) == {"passed": 12}
    assert lab.verify().ok


def test_scattered_trials_do_not_fill_the_journal_with_checkpoints(lab, server, monkeypatch):
    monkeypatch.setattr("runner.journal.writer._CHECKPOINT_EVENTS", 10)
    lab.study(server, 600, factors={"style": [1]}).run()
    lab.edit(factors={"style": [1, 2]}).amend(reason="Another style.")
    before = lab.sql("SELECT max(seq) AS seq FROM events")[0]["seq"]
    assert nonzero(lab.collect(concurrency=2).outcomes) == {"passed": 1200}
    query = "SELECT sum(length(body)) AS size FROM events WHERE seq > ? GROUP BY kind = 'checkpoint'"
    others, checkpoints = (row["size"] for row in lab.sql(f"{query} ORDER BY kind = 'checkpoint'", before))
    assert checkpoints < others / 4
