"""Nothing here gets as far as importing Ray."""

import asyncio
import socket
import subprocess
import sys

import pytest

from runner.episode.cluster import RaySandboxes
from runner.episode.cluster.channel import Channel, Closed
from runner.errors import InputError, RunnerError
from runner.simulator import Fault
from tests.episode import agents
from tests.episode.agents import AGENTS
from tests.support import needs, needs_ray

pytestmark = [needs("bwrap"), needs_ray]


@pytest.fixture
def study(lab, server):
    agents.draft(lab, server, {"honest": AGENTS["honest"]}).freeze()
    return lab


def test_an_unreachable_cluster_is_refused_before_anything_is_sent(study, server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        done = study.cli("collect", study.name, "--ray", address, code=2)
    assert f"No Ray cluster can be reached at {address}" in done.stderr
    assert not server.requests and not server.lookups


@pytest.mark.parametrize(
    "address", ["local", ":6379", "127.0.0.1:port", "http://127.0.0.1:1", "ray://127.0.0.1:1"]
)
def test_an_address_must_name_a_head(study, address):
    with pytest.raises(InputError, match="takes the head's HOST:PORT"):
        study.collect(ray=address)


def test_auto_does_not_let_the_environment_start_a_cluster(study, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.setattr(RaySandboxes, "_start_driver", lambda *_: pytest.fail("Ray would have started"))
    with pytest.raises(InputError, match="not 'local'"):
        study.collect(ray="auto")


def test_episodes_that_began_here_are_not_resumed_on_a_cluster(lab, server):
    agents.draft(lab, server, {"honest": AGENTS["honest"]}).freeze()
    server.respond = lambda request: Fault(402) if request["messages"][1:] else agents.SOLVE
    assert lab.collect().state == "paused"
    with pytest.raises(InputError, match="Resume without --ray"):
        lab.collect(ray="127.0.0.1:port")
    server.respond = lambda _: agents.DONE
    assert lab.collect().outcomes["passed"] == 1


def test_a_missing_extra_says_how_to_get_it(study, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=r"pip install 'protocol-runner\[ray\]'"):
        study.collect(ray="auto")


def test_without_the_flag_ray_is_never_imported(study):
    script = (
        "import sys; sys.modules['ray'] = None; import runner, runner.episode.cluster; "
        "assert runner.collect('study').outcomes['passed'] == 1"
    )
    subprocess.run([sys.executable, "-c", script], cwd=study.root, check=True)


class Servant:
    def __init__(self):
        self.waiting, self.cancelled = asyncio.Event(), asyncio.Event()

    async def echo(self, value):
        return value

    async def fail(self, error):
        raise error

    async def wait(self):
        self.waiting.set()
        try:
            await asyncio.Future()
        finally:
            self.cancelled.set()


def test_a_channel_carries_results_errors_cancellation_and_its_own_end():
    async def converse():
        servant, (left, right) = Servant(), socket.socketpair()
        ours, theirs = await Channel.over(left, None), await Channel.over(right, servant)
        values = [b"x" * 3_000_000, None, {"a": "\udcff"}]
        assert await asyncio.gather(*(ours.ask("echo", value) for value in values)) == values
        with pytest.raises(InputError, match=r"^as it is$"):
            await ours.ask("fail", InputError("as it is"))
        with pytest.raises(RunnerError, match="KeyError: 1"):
            await ours.ask("fail", KeyError(1))

        dropped, stranded = (asyncio.create_task(ours.ask("wait")) for _ in range(2))
        await servant.waiting.wait()
        dropped.cancel()
        await servant.cancelled.wait()
        theirs.close()
        for call in (stranded, ours.ask("echo", 1)):
            with pytest.raises(Closed):
                await call

    asyncio.run(asyncio.wait_for(converse(), 60))
