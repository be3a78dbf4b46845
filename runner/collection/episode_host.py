"""A collection's episodes: settles their tasks, performs their steps, and journals both."""

import asyncio
import os
import sys
from collections.abc import Iterator
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Self

from runner.client.open_files import allow_connections
from runner.collection.gate import Gate
from runner.collection.job import Job
from runner.collection.jobs import Options, chosen_trials
from runner.episode import sandboxes as interface
from runner.episode.lifecycle import listed
from runner.episode.sandboxes import Result, SandboxLost
from runner.episode.solvability import settle
from runner.episode.tasks import render_task
from runner.errors import InputError, RunnerError
from runner.journal.writer import GroupCommit, Writer
from runner.protocol.protocol import Protocol
from runner.protocol.schedule import Trial
from runner.study.study import Study, task_of
from runner.trial.episode import GRADE, START
from runner.trial.steps import Act

if TYPE_CHECKING:
    from runner.episode.fetch import Fetcher

_PREFLIGHT_TRIES = 3


class EpisodeHost:
    def __init__(self, study: Study, writer: Writer, commits: GroupCommit, options: Options) -> None:
        assert study.paths is not None
        self._paths = study.paths
        self._study, self._writer, self._commits, self._options = study, writer, commits, options
        self._protocols = [protocol for protocol in study.by_hash.values() if protocol.spec.episode]
        self._reading = Lock()
        self._stack = AsyncExitStack()
        self._open: dict[str, Job] = {}
        self._fetcher: Fetcher | None = None

    async def __aenter__(self) -> Self:
        self._check_same_place()
        async with AsyncExitStack() as stack:
            # Threads read task files, so they take turns on a connection that the event loop does not use.
            protocols = stack.enter_context(Study.of(self._paths)).protocols
            self._holders = {digest: protocol for protocol in protocols for digest in protocol.blob_digests}
            self._sandboxes = await stack.enter_async_context(self._place())
            self._stack.push_async_exit(stack.pop_all())
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.aclose()

    def _check_same_place(self) -> None:
        """Resumed in the other place, episodes would find no workspace, and end."""
        journal, unfinished = self._study.journal, chain(*self._study.state.open.values())
        assert journal is not None
        starts = (event.body["result"] for event in journal.at(unfinished) if event.kind == START)
        nodes = {start["node"] for start in starts if "node" in start}
        # Only a worker's name has a slash.
        if nodes and all(("/" in node) != bool(self._options.ray) for node in nodes):
            raise InputError(
                f"Unfinished episodes have their workspaces on {listed(sorted(nodes))}. "
                f"Resume {'without' if self._options.ray else 'with'} --ray."
            )

    def _place(self) -> interface.Sandboxes:
        if sys.platform != "linux":
            raise InputError("Episodes need a sandbox, which takes Linux and bubblewrap. Use WSL 2 or a VM.")
        arguments = (self._paths.episodes, self._blob, self._images(), [self._paths.workspace.root])
        if self._options.ray:
            from runner.episode.cluster import RaySandboxes

            return RaySandboxes(self._options.ray, *arguments, stalled=self._stalled)
        from runner.episode.local import LocalSandboxes

        allow_connections(4 * self._options.concurrency)  # and a command's three pipes
        return LocalSandboxes(*arguments)

    def _stalled(self) -> bool:
        """Whether every open episode waits at the gate, for money, its model's pace or a seat."""
        return bool(self._open) and not any(job.seated for job in self._open.values())

    def _images(self) -> dict[str, Path]:
        """An earlier version's image is unpacked already, if any episode began on it."""
        latest = self._protocols[-1]
        episode = latest.spec.episode
        if not (latest.root_digest and episode and episode.root):
            return {}
        return {latest.root_digest: self._paths.workspace.source(episode.root)}

    def _blob(self, digest: str) -> bytes:
        with self._reading:
            return self._holders[digest].blob(digest)

    async def preflight(self) -> None:
        unsettled = self._unsettled()

        async def work() -> None:
            for protocol, trial, name in unsettled:
                await self._settle(protocol, trial, name)

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(max(self._options.concurrency, 2 * (os.process_cpu_count() or 1))):
                    group.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def _unsettled(self) -> Iterator[tuple[Protocol, Trial, str]]:
        taken = set(self._study.preflights)
        for protocol, trial, *_ in chosen_trials(self._study, self._options):
            if protocol.spec.episode and (key := (protocol.hash, task_of(protocol, trial))) not in taken:
                taken.add(key)
                yield protocol, trial, key[1]

    async def _settle(self, protocol: Protocol, trial: Trial, name: str) -> None:
        task, item = render_task(protocol, trial), trial.item
        if impossible := bool(item and item.impossible):
            task = replace(task, reference_files={}, reference_command=None)
        for tries_left in reversed(range(_PREFLIGHT_TRIES)):
            try:
                settled = settle(await self._sandboxes.preflight(task), impossible=impossible)
                break
            except SandboxLost as error:
                if not tries_left:
                    raise RunnerError(f"The task of {trial.id} could not be checked: {error}.") from None
        self._writer.append("solvability", {"task": name, "item": item and item.id, **settled}, protocol.hash)
        self._study.preflights[protocol.hash, name] = settled["solvability"]

    async def perform(self, job: Job, act: Act, gate: Gate) -> None:
        # Were the reply that asks for this lost in a crash, another would be bought over a changed workspace.
        await self._commits.durable()
        try:
            result = await self._perform(job, act, gate)
        except SandboxLost as error:
            result = {"lost": error.reason, "detail": error.detail}
        job.record(self._writer, act.kind, {"step": job.play.key, "request": act.digest, "result": result})

    async def _perform(self, job: Job, act: Act, gate: Gate) -> Result:
        protocol, trial, request = job.play.protocol, job.play.trial, act.request
        if act.kind == START:
            opening = partial(self._sandboxes.open, trial.id, render_task(protocol, trial))
            # A cluster may be full for hours, so a halt ends the wait for room.
            started = await (gate.idle(opening) if self._options.ray else opening())
            self._open[trial.id] = job
            return started
        if trial.id not in self._open:
            self._open[trial.id] = job
            await self._sandboxes.reopen(trial.id, render_task(protocol, trial), request["node"])
        if act.kind == GRADE:
            return await self._sandboxes.grade(trial.id)
        tool, arguments, seconds = request["tool"], request["arguments"], request["seconds"]
        result = await self._sandboxes.call(trial.id, request["step"], tool, arguments, seconds)
        if tool == "fetch" and not result.get("interrupted"):
            result |= await self._fetch(protocol, arguments["url"], arguments.get("offset", 0), seconds)
        return result

    async def _fetch(self, protocol: Protocol, url: str, offset: int, seconds: float) -> Result:
        from runner.episode.fetch import Fetcher

        episode, latest = protocol.spec.episode, self._protocols[-1].spec.episode
        assert episode is not None and latest is not None
        self._fetcher = self._fetcher or Fetcher(latest.network.requests_per_minute)
        return await self._fetcher.fetch(
            episode.network.allow, url, offset, episode.limits.output_kb * 1000, seconds
        )

    async def finish(self, job: Job) -> None:
        play = job.play
        if play.post_hoc or not play.protocol.spec.episode:
            return
        self._open.pop(play.trial.id, None)
        # An amendment can reopen an undelivered episode, which then goes on in the same workspace.
        if job.done and play.score and play.score.outcome != "undelivered":
            await self._commits.durable()
            await self._sandboxes.discard(play.trial.id)
        else:
            await self._sandboxes.release(play.trial.id)
