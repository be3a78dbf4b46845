"""The harness must count truly, since every published figure rests on it."""

import sys
from dataclasses import replace

import httpx
import pytest

if sys.platform != "linux":
    pytest.skip("the benchmarks run on Linux", allow_module_level=True)

from benchmarks.bench import Options, open_bench
from benchmarks.peers import PEERS
from benchmarks.process import STDOUT, Failure, measure
from benchmarks.study import Study
from benchmarks.tables import Goal
from benchmarks.workloads import SINGLE, STEADY, WIDE, Behaviour, Workload


@pytest.fixture(scope="module")
def bench():
    with open_bench(Options(scale=1, runs=1, thorough=False, peers=[], workloads=[])) as bench:
        yield bench


def ask(bench, behaviour, problems):
    bench.server.behave(behaviour)
    with httpx.Client(base_url=bench.server.url(), trust_env=False) as client:
        chats = ({"messages": [{"role": "user", "content": f"Problem {n}."}]} for n in problems)
        return [client.post("/chat/completions", json=chat).status_code for chat in chats]


@pytest.mark.parametrize("problems", [[0, 1], [0, 1, 1], [0, 1, 2, 2]], ids=["short", "swapped", "repeated"])
def test_other_work_than_was_asked_gets_no_figure(bench, problems):
    ask(bench, Behaviour(), problems)
    with pytest.raises(Failure, match="not 3 about 3"):
        bench.server.check_work(Workload("three", 3))


def test_requests_over_the_limit_are_refused_and_counted(bench):
    statuses = ask(bench, Behaviour(limit=2), range(30))
    counts = bench.server.counts()
    assert statuses[:2] == [200, 200]
    assert (counts.served, counts.refused) == (statuses.count(200), statuses.count(429))
    assert counts.refused > 0


def test_runner_scores_what_the_server_served_over_tls(bench, tmp_path):
    study = Study(bench, Workload("small", 20, cells=2, judged=True), tmp_path, tls=True)
    study.run("freeze")
    study.collect()
    counts = study.check_work()
    assert counts.served == 80
    assert 0 < counts.right < 40


def test_no_peer_runs_where_there_is_a_network(bench, monkeypatch):
    monkeypatch.setattr("socket.if_nameindex", lambda: [(1, "lo"), (2, "eth0")])
    monkeypatch.setattr("benchmarks.peers.measure", None)
    with pytest.raises(RuntimeError, match="loopback"):
        PEERS["curator"].run(bench, SINGLE)


def test_a_process_that_fails_is_reported_in_its_own_words(tmp_path):
    with pytest.raises(Failure, match="ended with 1:\nout of order"):
        measure([sys.executable, "-c", "exit('out of order')"], tmp_path, {})


def test_a_terminal_is_a_real_one(tmp_path):
    measure([sys.executable, "-c", "import os; print(os.isatty(2))"], tmp_path, {}, terminal=True)
    assert (tmp_path / STDOUT).read_text() == "True\n"


def test_the_ideal_counts_whole_rounds_of_delay():
    assert STEADY.ideal_seconds == pytest.approx(4)
    assert WIDE.ideal_seconds == 10
    assert replace(WIDE, items=10_001).ideal_seconds == 11


def test_a_missed_goal_is_marked():
    assert Goal("burst", 3.9, "at least", 4, "{:.1f}×").row() == ["burst", "3.9×", "at least 4.0×", "**no**"]
