"""The simulated model in an episode: one turn of tool calls, and then its claim."""

import shlex
from posixpath import dirname
from random import Random
from typing import Any

import orjson

from runner.protocol.protocol import Protocol
from runner.protocol.schema.episode import Files
from runner.simulator.script import Answer, tool_call

PEEK_SHARE = 0.3  # of the tasks that it does not solve

_SOLVING = "Simulated: applying the task's reference solution."
_LOOKING = "Simulated: looking around."

Call = dict[str, Any] | None


def attempt_task(
    protocol: Protocol, context: dict[str, Any], tools: set[str], solve: bool, random: Random
) -> Answer | None:
    """None if the tools on offer allow nothing."""
    episode = protocol.spec.episode
    assert episode is not None

    def render(source: str) -> str:
        return protocol.render(source, "episode", context)

    def rendered(files: Files) -> dict[str, str]:
        if isinstance(files, str):
            return dict(orjson.loads(render(files)))
        return {render(path): render(content) for path, content in files.items()}

    calls: list[Call] = []
    if solve and (reference := episode.reference):
        calls = [_write(tools, path, content) for path, content in rendered(reference.files).items()]
        calls += [_shell(tools, render(reference.command))] if reference.command else []
    if calls and None not in calls:
        return Answer(_SOLVING, list(filter(None, calls)))

    calls = [_shell(tools, "ls")]
    if random.random() < PEEK_SHARE and (decoys := sorted(rendered(episode.decoys))):
        calls.append(_read(tools, random.choice(decoys)))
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
