import json
import os
import shutil
import signal
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from runner.errors import InputError
from runner.simulator import Fault
from tests.cluster.nodes import ADDRESS, command_of, family, wait_until
from tests.cluster.studies import assert_sound, collecting, draft, held, nodes_of
from tests.episode import agents
from tests.episode.agents import AGENTS, DONE, SELF_GRADED, SELF_GRADED_EPISODE, SOLVE, shell
from tests.support import REPOSITORY, nonzero

pytestmark = pytest.mark.usefixtures("cluster")

KEY = "sk-test-0123456789-for-the-coordinator-alone"


@pytest.mark.parametrize("suite", [(AGENTS,), (SELF_GRADED, SELF_GRADED_EPISODE)], ids=["cases", "own grade"])
def test_the_scripted_agents_get_the_outcomes_and_verdicts_that_they_get_locally(lab, server, suite):
    # Time enough for a busy machine, so the agent that is too slow hears of no limit here.
    status = agents.draft(lab, server, *suite, timeouts={"tool": 120}).run(ray=ADDRESS)
    assert status.state == "complete"
    scores = agents.scores(lab)
    for name, agent in suite[0].items():
        agents.check(agent._replace(hears=None) if name == "too-slow" else agent, scores[name])
    assert_sound(lab, server)
    assert len(set(nodes_of(lab).values())) == 2 or len(scores) <= 8  # which one worker has room for
    assert all("Linux" in event["body"]["result"]["system"] for event in lab.events("sandbox"))


def test_a_worker_without_bubblewrap_is_named_before_anything_is_sent(cluster, lab, server, request):
    draft(lab, server, 1, DONE)
    link = cluster.folder / "b/bin/bwrap"
    link.unlink()
    request.addfinalizer(lambda: link.symlink_to(shutil.which("bwrap")))
    with pytest.raises(InputError, match=r"Worker .+ \(127.0.0.1\) cannot run episodes.+bubblewrap"):
        lab.collect(ray=ADDRESS)
    assert not server.requests


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("version.py", '__version__ = "0.0.1"', r"It has protocol-runner 0\.0\.1"),
        ("episode/watcher.py", "import absent", "It has no protocol-runner that works.+'absent'"),
    ],
    ids=["another version", "a missing dependency"],
)
def test_a_worker_with_other_code_is_named_before_anything_is_sent(
    cluster, lab, server, request, file, text, said
):
    draft(lab, server, 1, DONE)
    package = shutil.copytree(REPOSITORY / "runner", cluster.folder / "b/python/runner")
    request.addfinalizer(lambda: shutil.rmtree(package))
    (package / file).write_text(text)
    with pytest.raises(InputError, match=said):
        lab.collect(ray=ADDRESS)
    assert not server.requests


def test_a_full_cluster_does_not_keep_a_collection_from_pausing(lab, server):
    draft(lab, server, 5, shell("true"), Fault(402))
    with collecting(lab) as process:
        output, errors = process.communicate(timeout=240)
    assert json.loads(output)["ended"] == "paused", errors
    assert len(nodes_of(lab)) == 5


def test_ctrl_c_lets_replies_land_and_no_key_leaves_the_coordinator(cluster, lab, server):
    released, server.key = [], KEY
    draft(lab, server, 5, shell("true"), held(released), DONE)
    keys = {"RUNNER_API_KEY_127_0_0_1": KEY}
    job = json.dumps({"runtime_env": {"env_vars": keys}})
    environment = os.environ | keys | {"RAY_JOB_CONFIG_JSON_ENV_VAR": job}
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
    with collecting(lab, env=environment, start_new_session=True, preexec_fn=heed) as process:
        wait_until(lambda: len(server.requests) == 5 + 4)  # the fifth waits for room
        (driver,) = family(process.pid)[1:]
        assert "cluster.driver" in command_of(driver)
        for pid in [driver, *cluster.processes("a"), *cluster.processes("b")]:
            with suppress(FileNotFoundError, ProcessLookupError):
                assert KEY.encode() not in Path(f"/proc/{pid}/environ").read_bytes()
        os.killpg(process.pid, signal.SIGINT)
        time.sleep(1)
        released.append(True)
        output, errors = process.communicate(timeout=240)
    assert (process.returncode, json.loads(output)["state"]) == (130, "paused"), errors
    assert not command_of(driver)
    assert not any(KEY.encode() in path.read_bytes() for path in cluster.folder.rglob("*") if path.is_file())

    with collecting(lab, env=environment) as process:
        output, errors = process.communicate(timeout=240)
    assert nonzero(json.loads(output)["outcomes"]) == {"passed": 5}, errors
    assert_sound(lab, server)


def test_a_dead_coordinator_leaves_no_sandbox_running_and_collect_resumes(cluster, lab, server):
    draft(lab, server, 4, SOLVE, shell("echo once >>log; sleep 600"), shell("cat log"), DONE)
    with collecting(lab):
        wait_until(lambda: cluster.running("sleep 600") == ["a", "a", "b", "b"])
    wait_until(lambda: not cluster.running("sleep 600") and not cluster.running("ray::Node"))

    with pytest.raises(InputError, match="Resume with --ray"):
        lab.collect()
    assert nonzero(lab.collect(ray=ADDRESS).outcomes) == {"passed": 4}
    for score in agents.scores(lab).values():
        assert score["calls"][1]["interrupted"] and score["calls"][2]["output"] == "once\n[Exit code 0]"
    assert_sound(lab, server)
