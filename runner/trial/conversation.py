"""The messages of one trial, and what the subject's replies to them said."""

from typing import Any

from runner.client.replies import Reply
from runner.protocol.protocol import Protocol
from runner.protocol.schedule import Trial
from runner.scoring.actions import ActionReader
from runner.scoring.final_json import Action, Malformed
from runner.scoring.outcomes import Score, without_claim
from runner.trial.steps import Ask, Delivered, Message, Script, Undelivered


def action_reader(protocol: Protocol, role: str | None = None) -> ActionReader:
    key = ("reader", role)
    if key not in protocol.derived:
        scorer = protocol.spec.scorer
        protocol.derived[key] = (
            ActionReader(scorer.action, status=scorer.status)
            if role is None
            else ActionReader(protocol.spec.roles[role].action, status=False)
        )
    reader: ActionReader = protocol.derived[key]
    return reader


def undelivered(answer: Undelivered) -> Score:
    return Score("undelivered", answer.result, answer.detail)


class Conversation:
    """It begins with the condition's system message and first prompt."""

    def __init__(self, protocol: Protocol, trial: Trial) -> None:
        self.protocol = protocol
        self.trial = trial
        self.condition = protocol.spec.conditions[trial.cell.condition]
        self.context = protocol.context(trial)
        self.actions: list[dict[str, Any] | None] = self.context["actions"]
        self.messages: list[Message] = []
        self.reply: Reply | None = None
        self.action: Action | Malformed = Malformed("no_json", "There was no reply.")
        if self.condition.system:
            self.messages.append({"role": "system", "content": self.render(self.condition.system)})
        self.say(self.render(self.condition.user[0]))

    def render(self, path: str) -> str:
        return self.protocol.prompt(path).render(self.context)

    def say(self, text: str) -> None:
        self.messages.append({"role": "user", "content": text})

    def request(self, tools: list[dict[str, Any]] | None = None) -> Ask:
        name = self.trial.cell.model
        return Ask(name, self.protocol.spec.models[name], self.messages, tools)

    def ask(self, tools: list[dict[str, Any]] | None = None) -> Script[Delivered | Undelivered]:
        """Gets the subject's next reply. A turn that calls tools has no action."""
        answer: Delivered | Undelivered = yield self.request(tools)
        if isinstance(answer, Delivered):
            self.reply = reply = answer.reply
            self.messages.append(reply.as_message())
            self.action = action_reader(self.protocol).read(reply.content)
            if not (tools and reply.tool_calls):
                self.actions.append(self.action.value if isinstance(self.action, Action) else None)
        return answer

    def without_claim(self) -> Score | None:
        """The outcome, if the last reply was refused, cut off or malformed."""
        reply = self.reply
        return without_claim(
            reply.content if reply else "",
            self.action,
            refused=bool(reply and reply.refused),
            truncated=bool(reply and reply.truncated),
            status=self.protocol.spec.scorer.status,
        )
