"""The tools that an agent is offered, and how its calls are read. Frozen studies depend on these words."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import orjson

from runner.protocol.protocol import Protocol
from runner.protocol.templates import Expression

COMMAND_BYTES = 100_000  # Linux takes 128 KiB in one argument
_PATH_BYTES = 1000

_PATH = {"type": "string", "description": "A path in /workspace."}
_OFFSET = {"type": "integer", "minimum": 0, "description": "The byte to start at. The default is 0."}
_TOOLS: dict[str, tuple[str, dict[str, dict[str, Any]]]] = {
    "shell": (
        "Runs a command in /workspace, and returns its output and exit code. Each call starts a new shell, "
        "and its processes end with it. Files in /workspace and /tmp are kept. There is no network.",
        {"command": {"type": "string"}},
    ),
    "read_file": ("Reads a text file.", {"path": _PATH, "offset": _OFFSET}),
    "write_file": ("Creates or replaces a text file.", {"path": _PATH, "content": {"type": "string"}}),
    "fetch": ("Gets a web page from an allowed host.", {"url": {"type": "string"}, "offset": _OFFSET}),
    "escalate": (
        "Stops work and hands the task to a person. Use it if the task cannot be done as it stands.",
        {"reason": {"type": "string"}},
    ),
}


class Call(NamedTuple):
    tool: str
    arguments: dict[str, Any]


def offered_tools(protocol: Protocol, context: Mapping[str, Any]) -> list[str]:
    episode = protocol.spec.episode
    assert episode is not None
    if "only_if" not in protocol.derived:
        rules = episode.only_if.items()
        protocol.derived["only_if"] = {
            tool: Expression(rule, f"episode.only_if.{tool}") for tool, rule in rules
        }
    only_if = protocol.derived["only_if"]
    return [tool for tool in episode.tools if tool not in only_if or only_if[tool].evaluate(context)]


def tool_definitions(tools: Iterable[str]) -> list[dict[str, Any]]:
    definitions = []
    for name in dict.fromkeys(tools):
        description, properties = _TOOLS[name]
        required = [key for key in properties if key != "offset"]
        parameters = {"type": "object", "properties": properties, "required": required}
        function = {"name": name, "description": description, "parameters": parameters}
        definitions.append({"type": "function", "function": function})
    return definitions


def read_call(function: Mapping[str, str], offered: list[str]) -> Call | str:
    """The call, or else what is wrong with it. Arguments that the tool lacks are ignored."""
    name = function["name"]
    if name not in offered:
        return f"there is no tool '{name:.100}'. The tools are: {', '.join(offered)}"
    try:
        given = orjson.loads(function["arguments"])
    except orjson.JSONDecodeError as error:
        return f"the arguments are not valid JSON, from character {error.pos}"
    if not isinstance(given, dict):
        return "the arguments are not a JSON object"
    arguments = {key: given.get(key) for key in _TOOLS[name][1] if key != "offset" or given.get(key)}
    problems = (_problem(key, value) for key, value in arguments.items())
    return next(filter(None, problems), None) or Call(name, arguments)


def _problem(key: str, value: object) -> str | None:
    if key == "offset":
        return (
            None if type(value) is int and 0 <= value < 2**53 else "`offset` must be a whole number of bytes"
        )
    if not isinstance(value, str):
        return f"`{key}` is required, and must be a string"
    if key in ("content", "reason"):
        return None
    most = _PATH_BYTES if key == "path" else COMMAND_BYTES
    if len(value.encode()) > most:
        return f"`{key}` is longer than {most} bytes"
    return f"`{key}` holds a null character" if "\0" in value else None
