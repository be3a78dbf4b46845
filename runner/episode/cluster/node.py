"""What runs on a worker, as a Ray actor: `LocalSandboxes`, and the files that it has been sent."""

import asyncio
import os
import platform
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from filelock import AsyncFileLock, FileLock, Timeout

from runner import limits
from runner.client.open_files import allow_connections
from runner.episode.local import LocalSandboxes
from runner.errors import InputError
from runner.files import move_durably, write_durably

_HANDOVER_SECONDS = 30  # for the actor of a coordinator that has just died to follow it


class Node:
    """Ray runs all of these methods in one event loop, on a thread that lives as long as the process."""

    def __init__(self) -> None:
        self._stack = AsyncExitStack()
        self._calls: set[asyncio.Task[Any]] = set()

    async def claim(self, study: str, node: str, live: set[str]) -> tuple[str, set[str]]:
        """Takes a scratch folder. Gives this node's name, and the digests of the files that it has."""
        self._root = Path(tempfile.gettempdir(), f"runner-{study}")
        self._root.mkdir(mode=0o700, exist_ok=True)
        if self._root.lstat().st_uid != os.geteuid():
            raise InputError(f"Its scratch folder, {self._root}, belongs to another user.")
        with FileLock(self._root / "lock"):
            self._scratch = _choose_folder(self._root, node, live)
        try:
            await self._stack.enter_async_context(
                AsyncFileLock(self._scratch / "lock", timeout=_HANDOVER_SECONDS)
            )
        except Timeout:
            raise InputError(f"Another collection of this study is using {self._scratch}.") from None
        self._name = f"{platform.node()}/{self._scratch.name}"
        self._files, self._arriving = self._scratch / "files", self._scratch / "arriving"
        self._files.mkdir(exist_ok=True)
        return self._name, {file.name for file in self._files.iterdir()}

    async def receive_files(self, files: Mapping[str, bytes]) -> None:
        for digest, data in files.items():
            await asyncio.to_thread(write_durably, self._files / digest, data)

    async def receive_image(self, offset: int, part: bytes) -> None:
        with self._arriving.open("ab") as stream:
            stream.truncate(offset)
            stream.write(part)

    async def keep_image(self, digest: str) -> None:
        with self._arriving.open("ab") as stream:
            os.fsync(stream.fileno())
        move_durably(self._arriving, self._files / digest)

    async def start(self, images: Sequence[str], private: Sequence[Path]) -> None:
        allow_connections(3 * limits.CONCURRENCY)  # a command has three pipes
        sandboxes = LocalSandboxes(
            self._scratch,
            lambda digest: (self._files / digest).read_bytes(),
            {digest: self._files / digest for digest in images},
            [self._root, *filter(os.path.isdir, private)],
        )
        self._sandboxes = await self._stack.enter_async_context(sandboxes)

    async def use(self, method: str, *arguments: object) -> Any:
        self._calls.add(call := asyncio.create_task(getattr(self._sandboxes, method)(*arguments)))
        call.add_done_callback(self._calls.discard)
        result = await call
        return {**result, "node": self._name} if method == "open" else result

    async def stop(self) -> None:
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
        await self._stack.aclose()


def _choose_folder(root: Path, node: str, live: set[str]) -> Path:
    """Each node of a machine has its own. A restarted node has a new id, and adopts one that was left."""
    owners = {path.parent: path.read_text() for path in sorted(root.glob("*/owner"))}
    own = [folder for folder, owner in owners.items() if owner == node]
    left = [folder for folder, owner in owners.items() if owner not in live]
    folder = [*own, *left, root / node[:8]][0]
    write_durably(folder / "owner", node.encode())
    return folder
