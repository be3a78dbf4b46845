"""What the journal holds of one trial, arranged by the step of its script that each event belongs to."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from runner.client.endpoints import Served
from runner.client.exchange import Exchange
from runner.client.replies import Reply, read_reply
from runner.errors import IntegrityError
from runner.journal.events import Body, Event
from runner.protocol.protocol import ROLE_PREFIX
from runner.protocol.schema.spec import Retries
from runner.trial.steps import Acted, Answer, Ask, Delivered, Step, Undelivered

StepKey = int | str

# The pin was checked when the reply came, against the listing of that day.
_ANY_SOURCE = Served([], [], "0", "0", "0", [])
_TOKEN_KINDS = ("prompt_tokens", "completion_tokens", "reasoning_tokens", "cached_tokens")


class Diverged(IntegrityError):
    """A script asked for something other than what the journal recorded."""

    def __init__(self, event: Event, what: str) -> None:
        super().__init__(f"Event {event.seq} of trial {event.trial}: {what}")
        self.seq = event.seq


@dataclass(slots=True)
class Attempt:
    reserved: Event
    ended: Event | None = None
    counted: bool = False
    """Whether it used up a retry."""
    reply: Reply | None = None

    @property
    def body(self) -> Body:
        return (
            self.ended.body if self.ended else {**self.reserved.body, "result": "interrupted", "billed": None}
        )

    @property
    def result(self) -> str:
        result: str = self.body["result"]
        return result


class History:
    __slots__ = ("abandoned", "acts", "attempts", "by_step", "seqs")

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.seqs: list[int] = []
        self.attempts: list[Attempt] = []
        self.by_step: dict[StepKey, list[Attempt]] = {}
        self.acts: dict[tuple[str | None, StepKey], Event] = {}
        self.abandoned: dict[StepKey, Event] = {}
        for event in events:
            self.add(event)

    def add(self, event: Event) -> None:
        self.seqs.append(event.seq)
        kind, body = event.kind, event.body
        if kind == "reserved":
            self.attempts.append(attempt := Attempt(event))
            self.by_step.setdefault(body["step"], []).append(attempt)
        elif kind == "result":
            self.attempts[-1].ended, self.attempts[-1].counted = event, body["counted"]
        elif kind == "excused":
            for attempt in self.attempts:
                attempt.counted &= attempt.reserved.attempt != event.attempt
        elif kind == "abandoned":
            self.abandoned[body["step"]] = event
        elif kind == "reopened":
            if body["was"] == "undelivered" and self.abandoned:
                self.abandoned.popitem()
        elif "step" in body:
            self.acts[event.protocol, body["step"]] = event

    @property
    def first_reply(self) -> Event | None:
        """Its protocol governs the trial for good."""
        return next((attempt.ended for attempt in self.attempts if attempt.result == "delivered"), None)

    @property
    def post_hoc(self) -> bool:
        """Whether this is the judging of a trial that is already closed."""
        return any(isinstance(key, str) for key in self.by_step)

    def answer(self, protocol_hash: str, key: StepKey, step: Step) -> Answer | None:
        """What the journal says came of a step, or None if it is still to do."""
        if not isinstance(step, Ask):
            event = self.acts.get((protocol_hash, key))
            if event and (event.kind, event.body["request"]) != (step.kind, step.digest):
                raise Diverged(event, f"the protocol leads to another {step.kind} than the one recorded.")
            return event and Acted(event.body["result"], event.seq)
        if (event := self.abandoned.get(key)) and "stranded" in event.body:
            return Undelivered("stranded", event.seq, event.body["stranded"])
        attempts = self.by_step.get(key)
        last = attempts[-1] if attempts else None
        if not (attempts and last and last.ended and (last.result == "delivered" or key in self.abandoned)):
            return None
        body = last.ended.body
        if last.reserved.body["request"] != step.digest:
            raise Diverged(last.reserved, "the protocol renders another request than the one recorded.")
        if body["result"] != "delivered":
            return Undelivered(body["result"], last.ended.seq, body.get("detail", ""))
        last.reply = last.reply or read_reply(Exchange(**body["exchange"]), step.model, _ANY_SOURCE, 0)
        bodies = [attempt.body for attempt in attempts]
        cost = sum(each["reserved"] if each["billed"] is None else each["billed"] for each in bodies)
        return Delivered(last.reply, body["seconds"], cost, last.ended.seq)

    def failures(self, key: StepKey, ask: Ask) -> list[Attempt]:
        """The attempts at this very request that count against it."""
        attempts = self.by_step.get(key, ())
        return [each for each in attempts if each.counted and each.reserved.body["request"] == ask.digest]

    def exhausted(self, key: StepKey, ask: Ask, retries: Retries) -> bool:
        results = [attempt.result for attempt in self.failures(key, ask)]
        return any(results.count(result) > getattr(retries, result, 0) for result in results)

    def usage(self) -> dict[str, Any]:
        """Tokens, seconds and turns are the subject's alone. Money is as known when the trial closed."""
        usage: dict[str, Any] = dict.fromkeys(
            ("cost", "role_cost", "held", *_TOKEN_KINDS, "seconds", "attempts", "retries", "turns"), 0
        )
        for attempts in self.by_step.values():
            for number, attempt in enumerate(attempts):
                body = attempt.body
                add_cost(usage, body)
                if not body["speaker"].startswith(ROLE_PREFIX):
                    usage["attempts"] += 1
                    usage["retries"] += number > 0
                    if body["result"] == "delivered":
                        usage["turns"] += 1
                        usage["seconds"] += body["seconds"]
        return usage


def add_cost(usage: dict[str, Any], body: Body) -> None:
    """Adds a `result` or `settled` event to a trial's usage."""
    if body["billed"] is None:
        usage["held"] += body["reserved"]
    if body["speaker"].startswith(ROLE_PREFIX):
        usage["role_cost"] += body["billed"] or 0
        return
    usage["cost"] += body["billed"] or 0
    for kind, count in zip(_TOKEN_KINDS, body.get("tokens") or (), strict=False):
        usage[kind] += count
