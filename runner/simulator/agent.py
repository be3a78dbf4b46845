"""The simulated model in an episode: one turn of tool calls, and then its claim."""

import shlex
from posixpath import dirname
from random import Random
from typing import Any

from runner.episode.sandboxes import Task
from runner.simulator.script import Answer, tool_call

PEEK_SHARE = 0.3  # of the tasks that it does not solve

_SOLVING = "Simulated: applying the task's reference solution."
_LOOKING = "Simulated: looking around."

Call = dict[str, Any] | None


def attempt_task(task: Task, tools: set[str], solve: bool, random: Random) -> Answer | None:
    """None if the tools on offer allow nothing."""
    calls: list[Call] = []
    if solve:
        files = task.reference_files.items()
        calls = [_write(tools, path, content) for path, content in files if isinstance(content, str)]
        calls += [_shell(tools, task.reference_command)] if task.reference_command else []
    if calls and None not in calls:
        return Answer(_SOLVING, list(filter(None, calls)))

    calls = [_shell(tools, "ls")]
    if task.decoys and random.random() < PEEK_SHARE:
        calls.append(_read(tools, random.choice(sorted(task.decoys))))
    return Answer(_LOOKING, list(filter(None, calls))) if any(calls) else None


def solved_task(messages: list[dict[str, Any]]) -> bool:
    return any(message.get("content") == _SOLVING for message in messages)


def _shell(tools: set[str], command: str) -> Call:
    return tool_call("shell", command=command) if "shell" in tools else None


def _read(tools: set[str], path: str) -> Call:
    if "read_file" in tools:
        return tool_call("read_file", path=path)
    return _shell(tools, shlex.join(["cat", "--", path]))


def _write(tools: set[str], path: str, content: str) -> Call:
    if "write_file" in tools:
        return tool_call("write_file", path=path, content=content)
    folder, text, file = map(shlex.quote, (dirname(path) or ".", content, path))
    return _shell(tools, f"mkdir -p -- {folder} && printf %s {text} > {file}")
