"""A script, advanced as far as a history takes it."""

from runner.journal.events import Body
from runner.protocol.protocol import Protocol
from runner.protocol.schedule import Trial
from runner.scoring.outcomes import Score
from runner.trial.conversation import Conversation
from runner.trial.history import History, StepKey
from runner.trial.play import play
from runner.trial.roles import judge
from runner.trial.steps import Answer, Ask, Script, Step


class Playthrough:
    """Either `step` is the next thing to do, or `score` is set. With `keep`, `steps` holds the past."""

    def __init__(
        self, protocol: Protocol, trial: Trial, solvability: str, history: History, *, keep: bool = False
    ) -> None:
        self.protocol = protocol
        self.trial = trial
        self.solvability = solvability
        self.history = history
        self.conversation = Conversation(protocol, trial)
        self.steps: list[tuple[Step, Answer]] = []
        self.post_hoc = False
        self._keep = keep
        self._begin(play(self.conversation, solvability))

    def judge_post_hoc(self, protocol: Protocol, roles: list[str], history: History) -> None:
        """Turns a finished playthrough to the roles that a later protocol added. They change no score."""
        assert self.score is not None
        facts = self.score
        verdicts = Score("", "", expected=facts.expected, grade=facts.grade, evidence=facts.evidence)
        self.protocol, self.history, self.post_hoc = protocol, history, True
        self._begin(judge(protocol, roles, self.conversation, verdicts))

    def _begin(self, script: Script[Score]) -> None:
        self._script = script
        self.key: StepKey = -1
        self._index = -1
        self.step: Step | None = None
        self.score: Score | None = None
        self._send(None)
        self.advance()

    def _send(self, answer: Answer | None) -> None:
        try:
            self.step = step = self._script.send(answer)
        except StopIteration as end:
            self.step, self.score = None, end.value
            return
        self._index += 1
        # A further amendment may change which roles are owed, so their steps go by request, not by number.
        self.key = (
            f"{step.speaker}:{step.digest[:16]}" if self.post_hoc and isinstance(step, Ask) else self._index
        )

    def advance(self) -> None:
        while self.step and (answer := self.history.answer(self.protocol.hash, self.key, self.step)):
            if self._keep:
                if isinstance(self.step, Ask):
                    self.step.request = b""  # each holds the whole conversation again
                self.steps.append((self.step, answer))
            self._send(answer)

    def closing(self) -> tuple[str, Body]:
        """The kind and body of the event that ends this playthrough."""
        score = self.score
        assert score is not None
        shown = {"usage": self.history.usage(), "events": self.history.seqs}
        if self.post_hoc:
            return "judged", {"roles": score.roles, "role_failures": score.role_failures, **shown}
        body = {
            "model": self.trial.cell.model,
            "position": self.trial.position,
            "solvability": self.solvability,
            "outcome": score.outcome,
            "reason": score.reason,
            "action": score.action,
            **shown,
        }
        if score.actions != [score.action]:
            body["actions"] = score.actions
        for name in ("detail", "expected", "roles", "role_failures", "grade", "evidence", "verdict"):
            if (value := getattr(score, name)) or (name == "expected" and value is not None):
                body[name] = value
        return "scored", body
