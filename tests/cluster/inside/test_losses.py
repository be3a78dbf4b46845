import json
import os
import signal

import pytest

from runner.errors import InputError
from tests.cluster.nodes import ADDRESS, command_of, wait_until
from tests.cluster.studies import assert_sound, collecting, draft, held, nodes_of
from tests.episode import agents
from tests.episode.agents import DONE, SOLVE, shell
from tests.support import nonzero


def test_a_lost_worker_ends_its_own_episodes_and_the_rest_go_on(cluster, lab, server):
    lost = []
    draft(lab, server, 8, lambda _: shell("true" if lost else "sleep 600"), SOLVE, DONE)
    with collecting(lab, "--concurrency", "4") as process:
        wait_until(lambda: cluster.running("sleep 600") == ["a", "a", "b", "b"])
        lost.append("b")
        cluster.end("b")
        for pid in cluster.processes("a"):
            if command_of(pid).startswith("sleep 600"):
                os.kill(pid, signal.SIGKILL)
        output, errors = process.communicate(timeout=240)

    assert nonzero(json.loads(output)["outcomes"]) == {"passed": 6, "tool_error": 2}, errors
    ends = {
        (nodes_of(lab)[name], score["outcome"], score["reason"]) for name, score in agents.scores(lab).items()
    }
    assert sorted(end[1:] for end in ends) == [("passed", "grader"), ("tool_error", "worker_lost")]
    assert len({end[0] for end in ends}) == 2
    assert len(server.requests) == 2 + 3 * 6
    assert_sound(lab, server)


def test_a_lost_cluster_costs_no_episode(nodes, lab, server):
    nodes.have("head", "a")
    released = []
    draft(lab, server, 2, shell("true"), held(released), DONE)
    impatient = os.environ | {"RAY_gcs_rpc_server_reconnect_timeout_s": "2"}  # else a minute
    with collecting(lab, env=impatient) as process:
        wait_until(lambda: len(server.requests) == 4)
        nodes.end("head", "a")
        released.append(True)
        _, errors = process.communicate(timeout=240)
    assert process.returncode == 1 and "was lost" in errors and "Traceback" not in errors
    assert not lab.events("scored")

    nodes.have("head", "a")
    assert nonzero(lab.collect(ray=ADDRESS).outcomes) == {"passed": 2}
    assert_sound(lab, server)


def test_with_no_worker_left_collect_ends_and_keeps_the_episodes_that_had_not_begun(nodes, lab, server):
    nodes.have("head", "a")
    draft(lab, server, 3, shell("sleep 600"))
    with collecting(lab) as process:
        wait_until(lambda: len(nodes.running("sleep 600")) == 2)
        nodes.end("a")
        _, errors = process.communicate(timeout=240)
    assert process.returncode == 1 and "offers CPUs" in errors and "Traceback" not in errors, errors
    assert nonzero(lab.status().outcomes) == {"tool_error": 2, "unsent": 1}

    with pytest.raises(InputError, match="No node of the Ray cluster offers CPUs"):
        lab.collect(ray=ADDRESS)
    assert_sound(lab, server)
