"""The driver's handle on one worker node: checks it, sends it files once, and notices its loss."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import ActorUnavailableError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from runner import limits
from runner.episode.cluster.node import Node
from runner.episode.sandboxes import SandboxLost, Task
from runner.errors import InputError, RunnerError

BlobSource = Callable[[str], Awaitable[bytes]]

_PARCEL_BYTES = 8 * limits.MEGABYTE
_MOST_CALLS = 4 * limits.CONCURRENCY


class Supplies(NamedTuple):
    study: str
    blob: BlobSource
    images: Mapping[str, Path]
    private: Sequence[Path]


class WorkerLost(SandboxLost):
    def __init__(self, detail: str) -> None:
        super().__init__("worker_lost", detail)

    def __reduce__(self) -> tuple[object, ...]:
        return SandboxLost, self.args  # the coordinator must not import this module, and Ray with it


class Worker:
    """Await `started` before anything else. It raises InputError if the node is unfit."""

    def __init__(self, node: str, supplies: Supplies) -> None:
        self.name: str | None = None  # as the journal has it, once started
        self.lost = False
        self._node, self._supplies, self._label = node, supplies, node[:8]
        self._actor: Any = None
        self._files: set[str] = set()
        self._sending = asyncio.Lock()
        self.started = asyncio.create_task(self._start())

    async def _start(self) -> None:
        if about := (await live_nodes()).get(self._node):
            self._label = f"{about['NodeManagerHostname']} ({about['NodeManagerAddress']})"
        here = NodeAffinitySchedulingStrategy(self._node, soft=False)
        try:
            check = _check.options(num_cpus=0, max_retries=0, scheduling_strategy=here)
            if (theirs := await self._outcome(check.remote())) != (ours := _installed()):
                raise InputError(f"It has {theirs}, and this machine has {ours}. Install the same on both.")
            self._actor = _actor.options(
                num_cpus=0, max_concurrency=_MOST_CALLS, scheduling_strategy=here
            ).remote()
            name, self._files = await self._outcome(
                self._actor.claim.remote(self._supplies.study, self._node, set(await live_nodes()))
            )
            for digest, image in self._supplies.images.items():
                if digest not in self._files:
                    await self._send_image(digest, image)
            await self._outcome(self._actor.start.remote(list(self._supplies.images), self._supplies.private))
        except WorkerLost:
            self._give_up()
            raise
        except (InputError, OSError) as error:
            raise InputError(f"Worker {self._label} cannot run episodes. {error}") from None
        self.name = self._label = name

    async def _send_image(self, digest: str, image: Path) -> None:
        sent = hashlib.sha256()
        with image.open("rb") as stream:
            offset = 0
            while part := await asyncio.to_thread(stream.read, _PARCEL_BYTES):
                sent.update(part)
                await self._outcome(self._actor.receive_image.remote(offset, part))
                offset += len(part)
        if sent.hexdigest() != digest:
            raise InputError(f"{image} is not the image that was frozen: its SHA-256 was {digest}")
        await self._outcome(self._actor.keep_image.remote(digest))

    async def supply(self, task: Task) -> None:
        """Sends the files that the node lacks. Ray carries large arguments through its object store."""
        if (needed := task.digests) <= self._files:
            return
        async with self._sending:
            missing = needed - self._files
            while missing:
                parcel, size = {}, 0
                while missing and size < _PARCEL_BYTES:
                    digest = missing.pop()
                    parcel[digest] = await self._supplies.blob(digest)
                    size += len(parcel[digest])
                await self._outcome(self._actor.receive_files.remote(parcel))
                self._files.update(parcel)

    async def ask(self, method: str, *arguments: object) -> Any:
        """Calls a method of the node's `LocalSandboxes`."""
        if self.lost:
            raise WorkerLost(f"worker {self._label} was lost")
        return await self._outcome(self._actor.use.remote(method, *arguments))

    async def stop(self) -> None:
        if self.name and not self.lost:
            with suppress(WorkerLost):
                await self._outcome(self._actor.stop.remote())

    async def _outcome(self, call: Any) -> Any:
        try:
            return await call
        except asyncio.CancelledError:
            ray.cancel(call, recursive=False)
            raise
        except RayTaskError as error:
            raise (error.cause if isinstance(error.cause, RunnerError | OSError) else error) from None
        except RayError as error:
            print(error, flush=True)
            # If it is the head that has gone, this never returns, and the episode is left to be resumed.
            await live_nodes()
            if not isinstance(error, ActorUnavailableError):
                self._give_up()
            raise WorkerLost(f"worker {self._label} was lost ({type(error).__name__})") from None

    def _give_up(self) -> None:
        if self._actor and not self.lost:
            ray.kill(self._actor)
        self.lost = True


async def live_nodes() -> dict[str, dict[str, Any]]:
    nodes = await asyncio.to_thread(ray.nodes)
    return {node["NodeID"]: node for node in nodes if node["Alive"]}


def _make_version_check() -> Callable[[], str]:
    # Ray sends a nested function whole, so this one runs even where the package is old or absent.
    def installed() -> str:
        try:
            import runner.episode.cluster.node
        except ImportError as error:
            return f"no protocol-runner that works ({error})"
        package = Path(runner.__path__[0])
        # Two checkouts can differ under one version number. Only a wheel has the examples inside it.
        sources = sorted(set(package.rglob("*.py")) - set(package.glob("examples/**/*.py")))
        code = hashlib.sha256("".join(path.read_text("utf-8") for path in sources).encode()).hexdigest()
        return f"protocol-runner {runner.__version__} (code {code[:8]})"

    return installed


_installed = _make_version_check()
_check: Any = ray.remote(_installed)
_actor: Any = ray.remote(Node)
