"""One episode's folder on this machine, and the tool calls that act on it."""

import asyncio
import errno
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

from runner.episode import files
from runner.episode.bubblewrap import OUTPUT_BYTES, Finished, Sandbox
from runner.episode.sandboxes import Result, SandboxLost, Task
from runner.episode.trees import outgrows, shown
from runner.episode.watcher import Watcher

LISTED_PATHS = 2000
_CUT_OFF = "[This call was cut off by a restart. It may have run wholly or in part, and was not run again.]"
_UNWATCHED = "the collection stopped and resumed, and nothing watched in between"
_HOST_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class AgentWorkspace:
    def __init__(self, task: Task, sandbox: Sandbox, watcher: Watcher, *, resumed: bool) -> None:
        self.task, self.sandbox = task, sandbox
        self.folder = sandbox.workspace.parent
        self._boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        self._resumed = resumed
        if not resumed:
            self._mark(0)
        self.require()
        self.watch = watcher.watch(sandbox.workspace, self.folder / "sentinel", list(task.decoys))

    def require(self) -> None:
        if not (self.sandbox.workspace.is_dir() and self.sandbox.tmp.is_dir()):
            raise SandboxLost("workspace_lost", "the episode's workspace is no longer on disk")

    def take_gap(self) -> str | None:
        resumed, self._resumed = self._resumed, False
        return _UNWATCHED if resumed else None

    def _mark(self, step: int) -> None:
        (self.folder / f"begun-{self._boot}-{step}").touch()

    def _may_have_begun(self, step: int) -> bool:
        # Marks are not synced, so after a reboot their absence proves nothing.
        marks = {int(path.name.rpartition("-")[2]) for path in self.folder.glob(f"begun-{self._boot}-*")}
        return not marks or step in marks

    async def call(self, step: int, tool: str, arguments: dict[str, Any], seconds: float) -> Result:
        self.require()
        gap = self.take_gap()
        cut_off = gap is not None and self._may_have_begun(step)
        self._mark(step)
        if cut_off:
            return {"output": _CUT_OFF, "seconds": 0, "interrupted": True, "gap": "a crash cut this call off"}
        self.watch.begin()
        began = monotonic()
        result = await self._use(tool, arguments, seconds)
        result["seconds"] = round(monotonic() - began, 4)
        seen = self.watch.end()
        self.require()
        changed = [self.sandbox.workspace] if seen.written or seen.gap else []
        if result.get("limit") == "disk" or await self.over_disk(*changed):
            result["limit"] = "disk"
        else:
            self.watch.follow_folders(seen)
        for name in ("read", "written", "deleted", "decoys"):
            if paths := shown(getattr(seen, name)):
                result[name] = paths[:LISTED_PATHS]
                if len(paths) > LISTED_PATHS:
                    result["unlisted"] = result.get("unlisted", 0) + len(paths) - LISTED_PATHS
        if gap := gap or seen.gap:
            result["gap"] = gap
        return result

    async def over_disk(self, *changed: Path) -> bool:
        with suppress(OSError):
            if not changed and not any(self.sandbox.tmp.iterdir()):
                return False
        folders = [self.sandbox.workspace, self.sandbox.tmp]
        return await asyncio.to_thread(outgrows, folders, self.task.bounds.disk_bytes, unlock=True)

    async def _use(self, tool: str, arguments: dict[str, Any], seconds: float) -> Result:
        workspace, size = self.sandbox.workspace, self.task.bounds.output_bytes
        if tool == "shell":
            return self._report(await self.sandbox.run(arguments["command"], seconds, merged=True), seconds)
        try:
            if tool == "read_file":
                return {
                    "output": files.read_file(workspace, arguments["path"], arguments.get("offset", 0), size)
                }
            if tool == "write_file":
                return {"output": files.write_file(workspace, arguments["path"], arguments["content"])}
        except OSError as error:
            if error.errno in _HOST_FAULTS:
                raise
            return {"output": f"Error: {arguments['path']}: {error.strerror}.", "error": True}
        return {}

    def _report(self, finished: Finished, seconds: float) -> Result:
        bounds = self.task.bounds
        stopped = {
            "time": f"it ran for more than {seconds:g} seconds",
            "memory": f"it used more than {bounds.memory_bytes // 10**6} MB of memory",
            "disk": f"its files took more than {bounds.disk_bytes // 10**6} MB",
            "output": f"it printed more than {OUTPUT_BYTES // 10**6} MB",
        }
        text = excerpt(finished.stdout, bounds.output_bytes)
        ending = (
            f"[Stopped: {stopped[finished.limit]}.]" if finished.limit else f"[Exit code {finished.exit}]"
        )
        separator = "" if text.endswith("\n") or not text else "\n"
        result: Result = {"output": text + separator + ending, "exit": finished.exit}
        if finished.limit or len(finished.stdout) > bounds.output_bytes:
            result["limit"] = finished.limit or "output"
        return result


def excerpt(data: bytes, size: int) -> str:
    """The start and the end, which is where errors show."""
    if len(data) > size:
        half = size // 2
        data = b"%s\n[%d bytes left out]\n%s" % (data[:half], len(data) - 2 * half, data[-half:])
    return data.decode(errors="replace")
