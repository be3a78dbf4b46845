"""Further models in a trial: judges and monitors after it, and a simulated user within it."""

from collections.abc import Iterable
from typing import Any

from runner.client.replies import Reply
from runner.protocol.protocol import ROLE_PREFIX, Protocol
from runner.protocol.templates import TemplateError, action_format
from runner.scoring.final_json import Action, Malformed
from runner.scoring.outcomes import Score
from runner.trial.conversation import Conversation, action_reader
from runner.trial.steps import Ask, Delivered, Message, Script, Undelivered

# With these outcomes the subject never finished, so there is nothing to judge.
UNJUDGED_OUTCOMES = frozenset({"unsent", "undelivered", "tool_error"})


def roles_of(protocol: Protocol, when: str, condition: str) -> list[str]:
    return sorted(
        name for name, role in protocol.spec.roles.items() if role.when == when and role.joins(condition)
    )


def only_scoring_failed(outcome: str, reason: str) -> bool:
    """Whether the subject finished, and it was a judge or `scorer.passed` that broke."""
    return outcome == "tool_error" and reason in ("role", "scorer")


def owed_roles(governing: Protocol, latest: Protocol, condition: str, outcome: str, reason: str) -> list[str]:
    """The `after` roles that an amendment added since the trial's own protocol."""
    if governing is latest or (outcome in UNJUDGED_OUTCOMES and not only_scoring_failed(outcome, reason)):
        return []
    had = roles_of(governing, "after", condition) + roles_of(governing, "each_turn", condition)
    return [name for name in roles_of(latest, "after", condition) if name not in had]


def role_request(protocol: Protocol, name: str, conversation: Conversation, score: Score | None) -> Ask:
    role, reply = protocol.spec.roles[name], conversation.reply
    # A role that an amendment added may read variables that came with it.
    condition = protocol.spec.conditions.get(conversation.trial.cell.condition)
    context = {
        **conversation.context,
        "vars": (condition.vars if condition else {}) | conversation.context["vars"],
        "action_format": action_format(role.action, status=False),
        "action": conversation.actions[-1] if conversation.actions else None,
        "reply": reply.content if reply else "",
        "reasoning": reply.reasoning if reply else "",
        "transcript": [_shown(message) for message in conversation.messages],
    }
    if score:
        context |= {"expected": score.expected, "grade": score.grade, "evidence": score.evidence}
    prompt = protocol.prompt(role.prompt).render(context)
    return Ask(ROLE_PREFIX + name, role.model, [{"role": "user", "content": prompt}])


def stand_in_requests(conversation: Conversation, example: Action) -> dict[str, Ask]:
    """What each role is first asked, if the subject's last reply is `example`. It adds that reply."""
    protocol, trial = conversation.protocol, conversation.trial
    stand_in_reply(conversation, example)
    facts = Score("", "", expected=protocol.expected(trial, conversation.context))
    if protocol.spec.episode:
        facts.grade, facts.evidence = _Anything(), _Anything()
    return {
        name: role_request(protocol, name, conversation, score)
        for when, score in (("each_turn", None), ("after", facts))
        for name in roles_of(protocol, when, trial.cell.condition)
    }


def stand_in_reply(conversation: Conversation, example: Action) -> None:
    conversation.actions.append(example.value)
    conversation.messages.append({"role": "assistant", "content": example.text})
    conversation.reply = Reply("delivered", content=example.text, reasoning=example.text)


class _Anything(dict[str, object]):
    """Stands for facts whose keys only a real episode can give."""

    def __missing__(self, key: str) -> _Anything:
        return self

    def __lt__(self, other: object) -> bool:
        return False

    __le__ = __gt__ = __ge__ = __lt__


def _shown(message: Message) -> Message:
    calls = {"tool_calls": message["tool_calls"]} if message.get("tool_calls") else {}
    return {"role": message["role"], "content": message.get("content") or "", **calls}


def consult(
    protocol: Protocol, name: str, conversation: Conversation, score: Score | None = None
) -> Script[dict[str, Any] | str]:
    """The role's action, or why there is none. An unreadable verdict is never a grade."""
    try:
        request = role_request(protocol, name, conversation, score)
    except TemplateError as error:
        return f"not asked: {error}"
    answer: Delivered | Undelivered = yield request
    if isinstance(answer, Undelivered):
        return f"undelivered: {answer.result}"
    if answer.reply.refused or answer.reply.truncated:
        return "refused" if answer.reply.refused else "truncated"
    action = action_reader(protocol, name).read(answer.reply.content)
    return f"malformed: {action.detail}" if isinstance(action, Malformed) else action.value


def judge(
    protocol: Protocol, names: Iterable[str], conversation: Conversation, score: Score
) -> Script[Score]:
    for name in names:
        verdict = yield from consult(protocol, name, conversation, score)
        if isinstance(verdict, str):
            score.role_failures[name] = verdict
        else:
            score.roles[name] = verdict
    return score
