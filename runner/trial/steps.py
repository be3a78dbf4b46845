"""What a trial's script may ask of the world, and what it is sent back."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from runner.client.replies import Reply
from runner.client.requests import build_request
from runner.files import digest
from runner.protocol.schema.model import Model

Message = dict[str, Any]


class Ask:
    """One request to a model. `speaker` is a subject's name, or `role:NAME`."""

    __slots__ = ("digest", "messages", "model", "request", "speaker", "tools")

    def __init__(
        self, speaker: str, model: Model, messages: list[Message], tools: list[dict[str, Any]] | None = None
    ) -> None:
        self.speaker = speaker
        self.model = model
        self.messages = messages.copy()
        self.tools = tools
        self.request = build_request(model, messages, tools)
        self.digest = digest(self.request)


@dataclass
class Act:
    """One piece of work on an episode's sandbox. It is journalled as an event of this kind."""

    kind: str
    request: dict[str, Any]

    @property
    def digest(self) -> str:
        return digest(orjson.dumps(self.request, option=orjson.OPT_SORT_KEYS))


class Delivered(NamedTuple):
    reply: Reply
    seconds: float
    cost: int
    """Of every attempt at this request: what was billed, or else reserved."""
    seq: int


class Undelivered(NamedTuple):
    result: str
    seq: int
    detail: str


class Acted(NamedTuple):
    result: dict[str, Any]
    seq: int


Step = Ask | Act
Answer = Delivered | Undelivered | Acted

type Script[T] = Generator[Step, Any, T]
