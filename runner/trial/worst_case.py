"""The most that a trial could cost, if each of its requests is sent once."""

from contextlib import suppress
from functools import partial

from runner.client.endpoints import declared
from runner.client.prices import reservation
from runner.client.replies import Reply
from runner.protocol.protocol import Protocol
from runner.protocol.schema.model import Model
from runner.protocol.templates import TemplateError
from runner.scoring.final_json import Action
from runner.scoring.outcomes import Score
from runner.trial.conversation import Conversation
from runner.trial.roles import role_request, roles_of

# Stands for a reply that a later request repeats. It is reserved by the byte, as all prompts are.
_BYTES_PER_TOKEN = 4


def walk_through(conversation: Conversation, example: Action) -> int:
    """Renders every request of a trial as if each reply were `example`, and adds up their reservations."""
    protocol, cell = conversation.protocol, conversation.trial.cell
    spec = protocol.spec
    subject = spec.models[cell.model]
    reply_bytes = subject.max_tokens * _BYTES_PER_TOKEN
    reserve = partial(_reserve, protocol)

    size = len(conversation.request().request)
    total = reserve(subject, size)
    for path in conversation.condition.user[1:]:
        _answer(conversation, example)
        conversation.say(text := conversation.render(path))
        size += reply_bytes + len(text.encode())
        total += reserve(subject, size)
    if spec.episode:
        for _ in range(spec.episode.max_turns - 1):
            size += reply_bytes + spec.episode.limits.output_kb * 1000
            total += reserve(subject, size)
        if spec.episode.budget_usd is not None:
            total = min(total, int(spec.episode.budget_usd * 10**9) + reserve(subject, size))
    if not spec.roles:
        return total

    _answer(conversation, example)
    conversation.reply = Reply("delivered", content=example.text, reasoning=example.text)
    for name in roles_of(protocol, "each_turn", cell.condition):
        role, prompt = spec.roles[name], role_request(protocol, name, conversation, None)
        for _ in range(role.max_turns):
            total += reserve(role.model, len(prompt.request) + size + reply_bytes)
            size += reply_bytes + role.model.max_tokens * _BYTES_PER_TOKEN
            total += reserve(subject, size)
    facts = Score("", "", expected=protocol.expected(conversation.trial, conversation.context))
    if spec.episode:
        facts.grade, facts.evidence = _Anything(), _Anything()
    for name in roles_of(protocol, "after", cell.condition):
        prompt = role_request(protocol, name, conversation, facts)
        total += reserve(spec.roles[name].model, len(prompt.request) + size + reply_bytes)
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


def _answer(conversation: Conversation, example: Action) -> None:
    conversation.actions.append(example.value)
    conversation.messages.append({"role": "assistant", "content": example.text})


class _Anything(dict[str, object]):
    """Stands for facts whose keys only a real episode can give."""

    def __missing__(self, key: str) -> "_Anything":
        return self

    def __lt__(self, other: object) -> bool:
        return False

    __le__ = __gt__ = __ge__ = __lt__
