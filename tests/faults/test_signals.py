import asyncio
import json
import signal
import threading
import time
from contextlib import contextmanager

import pytest

from tests.faults.dying import needs_posix
from tests.faults.promises import assert_promises_hold
from tests.support import nonzero, right_answer

pytestmark = needs_posix


@contextmanager
def collecting(lab, server):
    """A collection with four requests in flight, and an event that lets their replies go."""
    release = threading.Event()

    async def respond(request):
        while not release.is_set():
            await asyncio.sleep(0.01)
        return right_answer(request)

    server.respond = respond
    lab.study(server, 12).freeze()
    with lab.spawn("collect", "study", "--concurrency", 4, "--json") as process:
        try:
            while len(server.requests) < 4:
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.01)
            yield process, release
        finally:
            release.set()
            process.kill()


def interrupt(process, sent):
    process.send_signal(sent)
    assert any("Letting replies in flight land" in line for line in process.stderr)


def ending_of(process):
    output, errors = process.communicate(timeout=60)
    assert process.returncode == 130 and "Traceback" not in errors and "runner collect study" in errors
    return json.loads(output)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_one_signal_lets_replies_in_flight_land(lab, server, sent):
    with collecting(lab, server) as (process, release):
        interrupt(process, sent)
        release.set()
        status = ending_of(process)
    assert (nonzero(status["outcomes"]), status["held_usd"]) == ({"passed": 4, "unsent": 8}, "0.00")
    assert lab.collect().state == "complete" and len(server.requests) == 12
    assert_promises_hold(lab, server)


def test_a_second_ctrl_c_leaves_at_once_and_what_was_cut_off_stays_held(lab, server):
    with collecting(lab, server) as (process, _):
        interrupt(process, signal.SIGINT)
        process.send_signal(signal.SIGINT)
        status = ending_of(process)
    assert nonzero(status["outcomes"]) == {"unsent": 12} and float(status["held_usd"])
    assert [row["result"] for row in lab.sql("SELECT result FROM attempts")] == ["interrupted"] * 4
    assert nonzero(lab.collect().outcomes) == {"passed": 12}
    assert_promises_hold(lab, server)


def test_while_it_runs_other_writers_are_refused_and_readers_are_not(lab, server):
    with collecting(lab, server) as (process, release):
        assert "Another runner is writing" in lab.cli("collect", "study", code=2).stderr
        assert "Another runner is writing" in lab.cli("collect", "study", "--replicate", code=2).stderr
        assert lab.status().state == "running"
        found = lab.verify()
        assert found.ok and "recorded no end" in found.notes[-1]
        release.set()
        assert process.wait(60) == 0
    assert len(server.requests) == 12
