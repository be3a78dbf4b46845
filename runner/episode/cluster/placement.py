"""Which worker has each episode. Ray decides, by finding room for a placement group."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import ray
from ray.util import placement_group, placement_group_table, remove_placement_group

from runner.episode.cluster.worker import BlobSource, Supplies, Worker, WorkerLost, live_nodes
from runner.episode.sandboxes import Result, SandboxLost, Task
from runner.errors import InputError, RunnerError

# An episode mostly waits for its model, so this many share a CPU, and the memory that one command may use.
SHARING = 8
_TRIES = 5
_QUEUED_IN_RAY = 32  # Ray keeps retrying every group that waits
_POLL_SECONDS = 2


class Placement:
    """Has the methods of `Sandboxes`, which the coordinator calls through its channel."""

    def __init__(self, blob: BlobSource, stalled: Callable[[], Awaitable[bool]]) -> None:
        self._blob, self._stalled = blob, stalled
        self._workers: dict[str, Worker] = {}  # by Ray's node id
        self._homes: dict[str, Worker] = {}  # by key, as are the rooms
        self._rooms: dict[str, AsyncExitStack] = {}
        self._queue = asyncio.Semaphore(_QUEUED_IN_RAY)

    async def load(self) -> None:
        """Answers once Ray is imported, so that a slow machine is not taken for an absent cluster."""

    async def join(self, address: str) -> None:
        try:
            await asyncio.to_thread(ray.init, address, log_to_driver=False)
        except Exception as error:
            raise InputError(f"Could not join a Ray cluster at {address}: {error}") from None

    async def start(self, study: str, images: Mapping[str, Path], private: Sequence[Path]) -> None:
        """Checks every worker now, so that an unfit one is found before anything is spent."""
        self._supplies = Supplies(study, self._blob, images, private)
        failures = await self._start_workers()
        if broken := [failures[node] for node in await _worker_nodes() if node in failures]:
            raise InputError(f"While it was being checked, {broken[0]}. Ray's logs on it say why.")

    async def _start_workers(self) -> dict[str, WorkerLost]:
        failures = {}

        async def start(node: str) -> None:
            try:
                await self._worker_on(node)
            except WorkerLost as error:
                failures[node] = error

        await asyncio.gather(*map(start, await _worker_nodes()))
        return failures

    async def stop(self) -> None:
        await asyncio.gather(*(worker.stop() for worker in self._workers.values()))

    async def _worker_on(self, node: str) -> Worker:
        if node not in self._workers or self._workers[node].lost:
            self._workers[node] = Worker(node, self._supplies)
        worker = self._workers[node]
        await asyncio.shield(worker.started)
        return worker

    @asynccontextmanager
    async def _room_for(self, task: Task) -> AsyncIterator[str]:
        """Reserves an episode's share of a node, and gives that node's id."""
        share = {"CPU": 1 / SHARING, "memory": float(task.bounds.memory_bytes // SHARING)}
        async with AsyncExitStack() as stack:
            async with self._queue:
                group = placement_group([share])
                stack.push_async_callback(asyncio.to_thread, remove_placement_group, group)
                ready = asyncio.wrap_future(group.ready().future())
                stack.callback(ready.cancel)
                while not (await asyncio.wait([ready], timeout=_POLL_SECONDS))[0]:
                    await _worker_nodes(share["memory"])
                    # The episodes that have room may be waiting for this one, or for the collection to stop.
                    if await self._stalled():
                        rooms, self._rooms = self._rooms, {}
                        await asyncio.gather(*(room.aclose() for room in rooms.values()))
            if not (node := placement_group_table(group)["bundles_to_node_id"][0]):
                raise WorkerLost("a worker was lost as it was chosen")
            yield node

    async def _anywhere(self, method: str, task: Task, *key: str) -> tuple[Worker, AsyncExitStack, Result]:
        """For work that has left no trace yet, and so can move if its worker is lost. The room stays held."""
        for _ in range(_TRIES):
            try:
                async with AsyncExitStack() as room:
                    worker = await self._worker_on(await room.enter_async_context(self._room_for(task)))
                    await worker.supply(task)
                    result = await worker.ask(method, *key, task)
                    return worker, room.pop_all(), result
            except WorkerLost as error:
                last = error
        raise RunnerError(
            f"{_TRIES} workers in a row were lost before they could begin a task. Last, {last}."
        )

    async def preflight(self, task: Task) -> Result:
        _, room, result = await self._anywhere("preflight", task)
        await room.aclose()
        return result

    async def open(self, key: str, task: Task) -> Result:
        self._homes[key], self._rooms[key], result = await self._anywhere("open", task, key)
        return result

    async def reopen(self, key: str, task: Task, node: str) -> None:
        """It reserves nothing: it can run nowhere else, and must not queue behind episodes that can."""
        if not self._named(node):
            await self._start_workers()
        if not (worker := self._named(node)):
            raise WorkerLost(f"worker {node}, which has the workspace, is no longer in the cluster")
        self._homes[key] = worker
        await worker.supply(task)
        await worker.ask("reopen", key, task, node)

    def _named(self, name: str) -> Worker | None:
        return next((each for each in self._workers.values() if each.name == name and not each.lost), None)

    async def call(self, key: str, step: int, tool: str, arguments: dict[str, Any], seconds: float) -> Any:
        return await self._homes[key].ask("call", key, step, tool, arguments, seconds)

    async def grade(self, key: str) -> Any:
        return await self._homes[key].ask("grade", key)

    async def release(self, key: str) -> None:
        await self._leave("release", key, [self._homes[key]] if key in self._homes else [])

    async def discard(self, key: str) -> None:
        holders = [self._homes.pop(key)] if key in self._homes else list(self._workers.values())
        await self._leave("discard", key, holders)

    async def _leave(self, method: str, key: str, workers: list[Worker]) -> None:
        async with self._rooms.pop(key, AsyncExitStack()):
            for worker in workers:
                with suppress(SandboxLost):
                    if worker.name:
                        await worker.ask(method, key)


async def _worker_nodes(memory: float = 0) -> list[str]:
    """The nodes that could take an episode if they were idle. With none, waiting would be endless."""
    nodes = await live_nodes()
    workers = {node: about["Resources"] for node, about in nodes.items() if about["Resources"].get("CPU")}
    if not workers:
        raise RunnerError("No node of the Ray cluster offers CPUs, so no sandbox can run. Start a worker.")
    if not (roomy := [node for node, offered in workers.items() if offered.get("memory", 0) >= memory]):
        raise RunnerError(
            f"No worker offers the {memory / 10**6:.0f} MB of memory that an episode reserves, "
            f"which is 1/{SHARING} of `episode.limits.memory_mb`."
        )
    return roomy
