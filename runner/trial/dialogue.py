"""A trial without tools: one prompt, a scripted conversation, or a conversation with a simulated user."""

from typing import Any

from runner.protocol.templates import TemplateError
from runner.scoring.final_json import Action
from runner.scoring.outcomes import Score, without_answer
from runner.trial.conversation import Conversation, undelivered
from runner.trial.roles import consult, roles_of
from runner.trial.steps import Script, Undelivered


def play_dialogue(conversation: Conversation, solvability: str) -> Script[Score]:
    """A valid answer comes back as `answered`, for the caller to check."""
    protocol = conversation.protocol
    said_by_user: dict[str, dict[str, Any]] = {}
    score = yield from _scripted_turns(conversation)
    if protocol.spec.roles:
        for name in roles_of(protocol, "each_turn", conversation.trial.cell.condition):
            score = score or (yield from _simulated_turns(conversation, name, said_by_user))
    score = score or conversation.without_claim()
    if score is None:
        action = conversation.action
        assert isinstance(action, Action)
        score = without_answer(action, solvability, status=protocol.spec.scorer.status)
        score = score or Score("answered", "valid_action", action=action.value)
    score.roles.update(said_by_user)
    return score


def _turn(conversation: Conversation) -> Script[Score | None]:
    answer = yield from conversation.ask()
    if isinstance(answer, Undelivered):
        return undelivered(answer)
    # Providers reject a history with an empty message, so there is no going on from one.
    if answer.reply.refused or not answer.reply.content.strip():
        return conversation.without_claim()
    return None


def _scripted_turns(conversation: Conversation) -> Script[Score | None]:
    ended = yield from _turn(conversation)
    for path in conversation.condition.user[1:]:
        if ended:
            break
        try:
            conversation.say(conversation.render(path))
        except TemplateError as error:
            if None not in conversation.actions:
                return Score("tool_error", "template", str(error))
            unreadable = Score("malformed", "earlier_turn", f"{path} needs an action that a turn lacked.")
            return conversation.without_claim() or unreadable
        ended = yield from _turn(conversation)
    return ended


def _simulated_turns(
    conversation: Conversation, name: str, said_by_user: dict[str, dict[str, Any]]
) -> Script[Score | None]:
    role = conversation.protocol.spec.roles[name]
    for _ in range(role.max_turns):
        if role.until_action and isinstance(conversation.action, Action):
            return None
        said = yield from consult(conversation.protocol, name, conversation)
        if isinstance(said, dict):
            said_by_user[name] = said
            if said.get("done") is True:
                return None
            if isinstance(message := said.get("message"), str) and message.strip():
                conversation.say(message)
                if ended := (yield from _turn(conversation)):
                    return ended
                continue
            said = "malformed: neither a message nor done"
        said_by_user.pop(name, None)
        detail = f"{name} could not go on: {said}"
        return Score("tool_error", "simulated_user", detail, role_failures={name: said})
    score = conversation.without_claim()
    if score and score.outcome == "malformed":
        return Score("truncated", "max_turns", f"No action after {role.max_turns} turns of {name}.")
    return score
