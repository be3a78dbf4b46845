"""The most that a trial could cost, if each of its requests is sent once."""

from contextlib import suppress
from functools import partial

from runner.client.endpoints import declared
from runner.client.prices import reservation
from runner.client.requests import build_request
from runner.episode.tools import tool_definitions
from runner.money import to_nano
from runner.protocol.protocol import Protocol
from runner.protocol.schema.model import Model
from runner.protocol.templates import TemplateError
from runner.scoring.final_json import Action
from runner.scoring.outcomes import Score
from runner.trial.conversation import Conversation
from runner.trial.roles import role_request, stand_in_reply, stand_in_requests

# Stands for a reply that a later request repeats. It is reserved by the byte, as all prompts are.
_BYTES_PER_TOKEN = 4


def walk_through(conversation: Conversation, example: Action) -> int:
    """Renders every request of a trial as if each reply were `example`, and adds up their reservations."""
    protocol, cell = conversation.protocol, conversation.trial.cell
    spec = protocol.spec
    subject = spec.models[cell.model]
    reply_bytes = subject.max_tokens * _BYTES_PER_TOKEN
    reserve = partial(_reserve, protocol)

    tools = tool_definitions(spec.episode.tools) if spec.episode else None
    size = len(build_request(subject, conversation.messages, tools))
    total = first = reserve(subject, size)
    for path in conversation.condition.user[1:]:
        stand_in_reply(conversation, example)
        conversation.say(text := conversation.render(path))
        size += reply_bytes + len(text.encode())
        total += reserve(subject, size)
    if spec.episode:
        for _ in range(spec.episode.max_turns - 1):
            size += reply_bytes + spec.episode.limits.output_kb * 1000
            total += reserve(subject, size)
        if spec.episode.budget_usd is not None:
            # Only the first request is sent without regard to the budget.
            total = min(total, max(first, to_nano(spec.episode.budget_usd)))
    if not spec.roles:
        return total

    for name, ask in stand_in_requests(conversation, example).items():
        role = spec.roles[name]
        if role.when == "after":
            total += reserve(role.model, len(ask.request) + size + reply_bytes)
            continue
        for _ in range(role.max_turns):
            total += reserve(role.model, len(ask.request) + size + reply_bytes)
            size += reply_bytes + role.model.max_tokens * _BYTES_PER_TOKEN
            total += reserve(subject, size)
    return total


def judging_cost(protocol: Protocol, names: list[str], conversation: Conversation, score: Score) -> int:
    """The reservations for these roles to read a finished trial."""
    total = 0
    for name in names:
        with suppress(TemplateError):  # then it is not asked
            ask = role_request(protocol, name, conversation, score)
            total += _reserve(protocol, ask.model, len(ask.request))
    return total


def _reserve(protocol: Protocol, model: Model, size: int) -> int:
    key = ("declared", id(model))
    served = protocol.derived.get(key) or protocol.derived.setdefault(key, declared(model))
    return reservation(model, served, size)
