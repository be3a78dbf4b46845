"""The simulated model in an episode: one turn of tool calls, and then its claim."""

import shlex
from posixpath import dirname
from random import Random
from typing import Any

from runner.protocol.protocol import Protocol
from runner.protocol.schema.episode import Episode
from runner.simulator.script import Answer, tool_call

PEEK_SHARE = 0.3  # of the tasks that it does not solve

_SOLVING = "Simulated: applying the task's reference solution."
_LOOKING = "Simulated: looking around."


def attempt_task(protocol: Protocol, context: dict[str, Any], solve: bool, random: Random) -> Answer | None:
    """None if the episode's tools allow nothing."""
    episode = protocol.spec.episode
    assert episode is not None

    def render(source: str) -> str:
        return protocol.render(source, "episode", context)

    calls: list[dict[str, Any] | None] = []
    if solve and (reference := episode.reference):
        calls = [_write(episode, render(path), render(content)) for path, content in reference.files.items()]
        calls += [_shell(episode, render(reference.command))] if reference.command else []
    if calls and None not in calls:
        return Answer(_SOLVING, list(filter(None, calls)))

    calls = [_shell(episode, "ls")]
    if episode.decoys and random.random() < PEEK_SHARE:
        calls.append(_read(episode, render(random.choice(sorted(episode.decoys)))))
    return Answer(_LOOKING, list(filter(None, calls))) if any(calls) else None


def solved_task(messages: list[dict[str, Any]]) -> bool:
    return any(message.get("content") == _SOLVING for message in messages)


def _shell(episode: Episode, command: str) -> dict[str, Any] | None:
    return tool_call("shell", command=command) if "shell" in episode.tools else None


def _read(episode: Episode, path: str) -> dict[str, Any] | None:
    if "read_file" in episode.tools:
        return tool_call("read_file", path=path)
    return _shell(episode, shlex.join(["cat", "--", path]))


def _write(episode: Episode, path: str, content: str) -> dict[str, Any] | None:
    if "write_file" in episode.tools:
        return tool_call("write_file", path=path, content=content)
    folder, text, file = map(shlex.quote, (dirname(path) or ".", content, path))
    return _shell(episode, f"mkdir -p -- {folder} && printf %s {text} > {file}")
