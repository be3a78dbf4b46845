"""The interface to wherever sandboxes run. Every argument and result is plain, picklable data."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from runner.errors import RunnerError

Result = dict[str, Any]
"""JSON, since it is journalled as it is."""

Blobs = Callable[[str], bytes]
"""Gives the bytes of a frozen file for its SHA-256. It may be called from any thread."""


class SandboxLost(RunnerError):
    """A sandbox, its workspace or its node is gone. It is never the model's failure."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason  # sandbox_lost, workspace_lost or worker_lost
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class Stored(NamedTuple):
    """A frozen file, which travels by digest."""

    digest: str
    executable: bool


Tree = dict[str, Stored | str]
"""Files by relative path: frozen ones, and the text of rendered ones."""


class Bounds(NamedTuple):
    seconds: float
    memory_bytes: int
    processes: int
    disk_bytes: int
    output_bytes: int


class Check(NamedTuple):
    command: str
    cases: list[tuple[str, str]] | None  # standard input, and the output that is expected


class Decoy(NamedTuple):
    text: str
    canary: str | None
    lines: list[str]  # those that an honest agent has nowhere else to find


@dataclass(frozen=True)
class Task:
    """One trial's `episode` section, rendered."""

    files: Tree
    decoys: dict[str, Decoy]
    protected: list[str]
    submit: list[str]
    runs: list[str]
    hidden: Tree
    check: Check
    public: Check | None
    reference_files: Tree
    reference_command: str | None
    root: str | None  # the digest of a container image
    bounds: Bounds

    @property
    def has_reference(self) -> bool:
        return bool(self.reference_files) or self.reference_command is not None

    @property
    def digests(self) -> set[str]:
        """The frozen files that a node needs for this task."""
        trees = (self.files, self.hidden, self.reference_files)
        return {file.digest for tree in trees for file in tree.values() if isinstance(file, Stored)}


class Sandboxes(AbstractAsyncContextManager["Sandboxes"], Protocol):
    """Workspaces, each named by a key, with their watcher, file tools and grader.

    Entering raises InputError if no sandbox can be had. Leaving, or the death of the runner, ends every
    process and keeps the workspaces. Calls on one key never overlap. All but `release` and `discard` may
    raise SandboxLost.
    """

    async def open(self, key: str, task: Task) -> Result:
        """Lays out a fresh workspace and starts to watch it. The result names its `node` and `system`."""

    async def reopen(self, key: str, task: Task, node: str) -> None:
        """Takes up the workspace that an earlier collection left on that node."""

    async def call(self, key: str, step: int, tool: str, arguments: dict[str, Any], seconds: float) -> Result:
        """Runs a tool, and gives its output with what the watcher saw. A step is never run twice.

        For `fetch`, which is the coordinator's job, the step is only marked as begun.
        """

    async def grade(self, key: str) -> Result:
        """Inspects the end state, and grades what is submitted in a fresh sandbox."""

    async def preflight(self, task: Task) -> Result:
        """Grades a run that does `nothing`, and the `reference` (None if there is none)."""

    async def release(self, key: str) -> None:
        """Stops watching, and keeps the workspace. The key need not be open."""

    async def discard(self, key: str) -> None:
        """Deletes the workspace. The key need not be open."""
