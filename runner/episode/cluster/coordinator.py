"""The coordinator's side. Ray's driver is a child process, so that Ray never shares one with the keys.

Ray also takes over signals and standard output, waits minutes for a cluster that is not there, and ends its
process outright when the head is lost. Here that would cost the replies in flight.
"""

import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit
from uuid import uuid4

from runner.episode.cluster.channel import Channel, Closed
from runner.episode.sandboxes import Blobs, Result, Task
from runner.errors import InputError, RunnerError
from runner.files import write_durably

REACH_SECONDS = 3
JOIN_SECONDS = 25
_LEAVE_SECONDS = 10

_INHERITED = ("HOME", "LANG", "LD_LIBRARY_PATH", "PATH", "TMPDIR")
# Through these, Ray would copy variables or the working folder, with its .env, to every worker.
_RUNTIME_ENV_SOURCES = ("RAY_JOB_CONFIG_JSON_ENV_VAR", "RAY_RUNTIME_ENV_HOOK")
_HOW_TO_JOIN = (
    "`collect` must run on one of its nodes: join with `ray start --address HOST:PORT --num-cpus 0`."
)


class RaySandboxes:
    """Implements `Sandboxes` on the cluster whose head is at `address`: HOST:PORT, or `auto`.

    The next arguments are those of `LocalSandboxes`. `scratch` holds only Ray's log and the name of this
    study's folder on the workers. `open` and `preflight` wait until the cluster has room, and take it from
    the open episodes if those are `stalled`. If the whole cluster is lost, calls raise RunnerError, which
    ends no episode.
    """

    def __init__(
        self,
        address: str,
        scratch: Path,
        blobs: Blobs,
        images: Mapping[str, Path],
        private: Sequence[Path] = (),
        stalled: Callable[[], bool] = lambda: False,
    ) -> None:
        # Ray would do the same, but unchecked: given `local`, it starts a cluster of its own.
        self._address = (address == "auto" and os.environ.get("RAY_ADDRESS")) or address
        self._scratch, self._blobs, self._stalled = scratch, blobs, stalled
        self._images = {digest: image.resolve() for digest, image in images.items()}
        self._private = [folder.resolve() for folder in (scratch, *private)]
        self._log = scratch / "ray.log"

    async def __aenter__(self) -> Self:
        if not find_spec("ray"):
            raise InputError("--ray needs Ray. Install it with `pip install 'protocol-runner[ray]'`.")
        if self._address != "auto":
            await _reach(self._address)
        async with AsyncExitStack() as stack:
            try:
                study = self._study_id()
                await self._start_driver(stack)
                await self._join()
                await self._ask("start", study, self._images, self._private)
            except (OSError, RunnerError) as error:
                raise InputError(str(error)) from None
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        async with self._stack:
            with suppress(RunnerError, TimeoutError):
                await asyncio.wait_for(self._ask("stop"), _LEAVE_SECONDS)

    def _study_id(self) -> str:
        path = self._scratch / "cluster-id"
        if not path.exists():
            write_durably(path, uuid4().hex.encode())
        return path.read_text().strip()

    async def _start_driver(self, stack: AsyncExitStack) -> None:
        ours, theirs = socket.socketpair()
        with theirs, self._log.open("wb") as log:
            # Its own session keeps Ctrl-C from it. It ends when our socket closes, however we end.
            driver = subprocess.Popen(
                [sys.executable, "-P", "-m", "runner.episode.cluster.driver"],
                stdin=theirs.fileno(),
                stdout=log,
                stderr=log,
                env=_driver_environment(),
                cwd="/",  # Ray puts this folder on the workers' import path
                start_new_session=True,
            )
        stack.callback(driver.wait)
        stack.callback(driver.kill)
        self._channel = await Channel.over(ours, self)
        stack.push_async_callback(asyncio.wait, [self._channel.listening])
        stack.callback(self._channel.listening.cancel)

    async def _join(self) -> None:
        try:
            await self._channel.ask("load")
            await asyncio.wait_for(self._channel.ask("join", self._address), JOIN_SECONDS)
        except Closed, TimeoutError:
            raise InputError(
                f"Could not join a Ray cluster at {self._address}. Check that its head is there. "
                f"{_HOW_TO_JOIN} Ray's messages are in {self._log}."
            ) from None

    async def _ask(self, method: str, *arguments: object) -> Any:
        try:
            return await self._channel.ask(method, *arguments)
        except Closed:
            raise RunnerError(
                f"The Ray cluster at {self._address} was lost. Episodes keep their workspaces, and `collect` "
                f"resumes them once it is back. Ray's messages are in {self._log}."
            ) from None

    async def blob(self, digest: str) -> bytes:
        """This and `stalled` are what the driver asks of the coordinator."""
        return await asyncio.to_thread(self._blobs, digest)

    async def stalled(self) -> bool:
        return self._stalled()

    async def _result(self, method: str, *arguments: object) -> Result:
        result: Result = await self._ask(method, *arguments)
        return result

    async def open(self, key: str, task: Task) -> Result:
        return await self._result("open", key, task)

    async def reopen(self, key: str, task: Task, node: str) -> None:
        await self._ask("reopen", key, task, node)

    async def call(self, key: str, step: int, tool: str, arguments: dict[str, Any], seconds: float) -> Result:
        return await self._result("call", key, step, tool, arguments, seconds)

    async def grade(self, key: str) -> Result:
        return await self._result("grade", key)

    async def preflight(self, task: Task) -> Result:
        return await self._result("preflight", task)

    async def release(self, key: str) -> None:
        with suppress(Closed):
            await self._channel.ask("release", key)

    async def discard(self, key: str) -> None:
        with suppress(Closed):
            await self._channel.ask("discard", key)


async def _reach(address: str) -> None:
    if address.startswith("ray://"):
        raise InputError(f"--ray takes the head's HOST:PORT, not a Ray Client address. {_HOW_TO_JOIN}")
    try:
        head = urlsplit(f"//{address}")
        if not head.hostname or not head.port or head.netloc != address:
            raise ValueError
        _, writer = await asyncio.wait_for(asyncio.open_connection(head.hostname, head.port), REACH_SECONDS)
    except ValueError:
        raise InputError(f"--ray takes the head's HOST:PORT or `auto`, not '{address}'.") from None
    except OSError as error:
        cause = error.strerror or str(error) or "no answer"
        raise InputError(f"No Ray cluster can be reached at {address}: {cause}.") from None
    writer.close()


def _driver_environment() -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name in _INHERITED or (name.startswith("RAY_") and name not in _RUNTIME_ENV_SOURCES)
    }
    return inherited | {
        "PYTHONPATH": os.pathsep.join(str(Path(folder).resolve()) for folder in sys.path),
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }
