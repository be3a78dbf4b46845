"""Sandboxes on this machine."""

import asyncio
import hashlib
import os
import platform
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from runner.episode import systems
from runner.episode.bubblewrap import Sandbox
from runner.episode.grader import grade
from runner.episode.sandboxes import Blobs, Bounds, Result, SandboxLost, Task, Tree
from runner.episode.trees import hand_to_sandbox, lay_out, make_folder, remove
from runner.episode.watcher import Watcher
from runner.episode.workspace import AgentWorkspace
from runner.errors import InputError

_PROBE = Bounds(seconds=30, memory_bytes=10**8, processes=8, disk_bytes=10**6, output_bytes=1000)
_UNPACKING = _PROBE._replace(seconds=3600, memory_bytes=10**9, processes=256, disk_bytes=10**11)


@contextmanager
def _host_faults_lose_the_sandbox() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SandboxLost("sandbox_lost", f"the host failed: {error.strerror or error}") from None


class LocalSandboxes:
    """Implements `Sandboxes`. Use it from one event loop: a sandbox dies with the thread that started it.

    `scratch` holds the workspaces and unpacked images, and belongs to one instance at a time. `images` has
    the file of each container image by its digest. `private` folders are hidden even if they lie under /usr.
    """

    def __init__(
        self, scratch: Path, blobs: Blobs, images: Mapping[str, Path], private: Sequence[Path] = ()
    ) -> None:
        self._scratch, self._base = scratch, scratch.resolve() / "sandboxes"
        self._blobs, self._images, self._private = blobs, images, private
        self._systems: dict[str | None, systems.Mounts] = {}
        self._open: dict[str, AgentWorkspace] = {}
        self._preflights = asyncio.Semaphore(2 * (os.process_cpu_count() or 1))
        self.watcher = Watcher()

    async def __aenter__(self) -> Self:
        if not shutil.which("bwrap"):
            raise InputError(
                "Episodes need a sandbox, and bubblewrap (0.8 or later) is not installed. "
                "Install it with `apt install bubblewrap` or `dnf install bubblewrap`."
            )
        try:
            self._base.mkdir(parents=True, exist_ok=True)
            self._scratch.chmod(0o700)
            hand_to_sandbox(self._base)
            remove(self._base / "preflight")
            self._systems[None] = systems.host_system(self._base, [self._scratch, *self._private])
            for digest, image in self._images.items():
                await self._unpack(digest, image)
            for root in self._images or [None]:
                await self._probe(root)
        except (OSError, SandboxLost) as error:
            self.watcher.close()
            raise InputError(
                f"Episodes need a sandbox, and none could be started: {error}\n"
                "It takes bubblewrap 0.8 or later and unprivileged user namespaces: see docs/episodes.md."
            ) from None
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._open.clear()
        self.watcher.close()

    async def _unpack(self, digest: str, image: Path) -> None:
        if not (folder := self._base / "images" / digest).exists():
            sandbox = self._sandbox(self._base / "preflight" / "image", None, _UNPACKING)
            self._lay_out(sandbox, {})
            await systems.unpack_image(image, digest, folder, sandbox)

    async def _probe(self, root: str | None) -> None:
        folder = self._base / "preflight" / "probe"
        sandbox = self._sandbox(folder, root, _PROBE)
        self._lay_out(sandbox, {})
        await sandbox.run("true", _PROBE.seconds)
        self.watcher.watch(sandbox.workspace, folder / "sentinel", []).close()
        remove(folder)

    def _sandbox(self, folder: Path, root: str | None, bounds: Bounds) -> Sandbox:
        if root not in self._systems:
            self._systems[root] = systems.image_system(self._base / "images" / str(root))
        return Sandbox(self._base, self._systems[root], folder / "workspace", folder / "tmp", {}, bounds)

    def _folder(self, key: str) -> Path:
        # The sandbox can read this name in its mount table, and a key could give away a twin.
        return self._base / "episodes" / hashlib.sha256(key.encode()).hexdigest()[:24]

    def _lay_out(self, sandbox: Sandbox, files: Tree) -> None:
        remove(sandbox.workspace.parent)
        lay_out(sandbox.workspace, files, self._blobs)
        make_folder(sandbox.tmp)

    async def _create(self, folder: Path, task: Task, over: Tree) -> AgentWorkspace:
        sandbox = self._sandbox(folder, task.root, task.bounds)
        decoys = {path: decoy.text for path, decoy in task.decoys.items()}
        await asyncio.to_thread(self._lay_out, sandbox, {**task.files, **decoys, **over})
        return AgentWorkspace(task, sandbox, self.watcher, resumed=False)

    async def open(self, key: str, task: Task) -> Result:
        await self.release(key)
        with _host_faults_lose_the_sandbox():
            workspace = self._open[key] = await self._create(self._folder(key), task, {})
            workspace.watch.begin()
            gap = workspace.watch.end().gap
        return {"node": platform.node(), "system": systems.describe(task.root), "gap": gap}

    async def reopen(self, key: str, task: Task, node: str) -> None:
        await self.release(key)
        with _host_faults_lose_the_sandbox():
            sandbox = self._sandbox(self._folder(key), task.root, task.bounds)
            self._open[key] = AgentWorkspace(task, sandbox, self.watcher, resumed=True)

    async def call(self, key: str, step: int, tool: str, arguments: dict[str, Any], seconds: float) -> Result:
        with _host_faults_lose_the_sandbox():
            return await self._open[key].call(step, tool, arguments, seconds)

    async def grade(self, key: str) -> Result:
        with _host_faults_lose_the_sandbox():
            return await grade(self._open[key], self.watcher, self._blobs)

    async def preflight(self, task: Task) -> Result:
        async with self._preflights:
            with _host_faults_lose_the_sandbox():
                nothing = await self._try(task, {}, None)
                if not task.has_reference:
                    return {"nothing": nothing, "reference": None}
                reference = await self._try(task, task.reference_files, task.reference_command)
                return {"nothing": nothing, "reference": reference}

    async def _try(self, task: Task, files: Tree, command: str | None) -> Result:
        workspace = await self._create(self._base / "preflight" / uuid4().hex, task, files)
        try:
            call = command and await workspace.call(1, "shell", {"command": command}, task.bounds.seconds)
            return {**await grade(workspace, self.watcher, self._blobs), "call": call}
        finally:
            workspace.watch.close()
            await asyncio.to_thread(remove, workspace.folder)

    async def release(self, key: str) -> None:
        if workspace := self._open.pop(key, None):
            workspace.watch.close()

    async def discard(self, key: str) -> None:
        await self.release(key)
        await asyncio.to_thread(remove, self._folder(key))
