"""What `status` says after each way of ending is true, and leads on."""

import shlex
import shutil

import pytest

from runner import InputError, IntegrityError
from runner.simulator import Answer, Fault
from tests.faults.dying import killed_at, needs_posix
from tests.support import right_answer


@pytest.mark.parametrize(
    ("fault", "cause", "remedy"),
    [
        (Fault(401), "key", "RUNNER_API_KEY_127_0_0_1"),
        (Fault(402), "credit", "Add credit"),
        (Fault(404, message="No endpoints found"), "endpoint", "runner endpoints simulated/model --base-url"),
    ],
)
def test_a_pause_says_what_to_mend_until_it_is_over(lab, server, fault, cause, remedy):
    server.respond = fault
    assert [(pause.speaker, pause.cause) for pause in lab.study(server, 2).run().pauses] == [("m", cause)]
    assert remedy in lab.cli("status", "study").stdout
    server.respond = right_answer
    assert lab.collect(limit=1).pauses == []


def test_a_budget_that_account_has_freed_needs_no_amendment(lab, server):
    server.respond = lambda request: Answer(right_answer(request), usage=False)
    stopped = lab.study(server, 10, stop={"budget_usd": 0.001}).run()
    assert (stopped.stopped_by, stopped.settled_since) == ("budget_usd", False)
    lab.account()
    said = lab.cli("status", "study").stdout
    assert "loosen" not in said
    assert lab.json(*shlex.split(said.rpartition(": runner ")[2]))["state"] == "complete"


@needs_posix
def test_a_crash_is_named(lab, server):
    lab.study(server, 50).run(limit=1)
    assert killed_at(6, lab, "collect", concurrency=1)
    assert "cut off" in lab.status().message


def test_a_lost_journal_is_not_taken_for_an_unspent_budget_or_a_replication(lab, server):
    lab.study(server, 2).run()
    lab.journal.unlink()
    assert (lab.status().journal_missing, lab.status().earlier_journals) == (True, 0)
    for arguments in (["study"], []):
        said = lab.cli("status", *arguments).stdout
        assert "is missing" in said and "$" not in said
    with pytest.raises(InputError, match="is missing"):
        lab.account(offline=True)


def test_an_unreadable_journal_has_a_way_on(lab, server):
    lab.study(server, 2).run()
    lab.journal.write_bytes(b"")
    with pytest.raises(IntegrityError, match="--replicate"):
        lab.collect()
    assert len(lab.verify().problems) == 1
    assert lab.collect(replicate=True).state == "complete"


def test_a_lost_registry_is_not_taken_for_a_draft(lab, server):
    lab.study(server, 2).run()
    shutil.rmtree(lab.root / "protocols/frozen")
    with pytest.raises(InputError, match=r"1\.json is gone"):
        lab.collect()
    assert "1.json is gone" in lab.cli("status").stdout
