"""Where a study stands: a fold over its events. A checkpoint event holds the fold so far."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Self, get_args

from runner.journal.events import Body, Event
from runner.journal.ledger import Ledger
from runner.protocol.schema.spec import Outcome

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

# These name a trial but are no part of playing it.
ABOUT_TRIALS = frozenset({"settled", "overrun", "annotated"})


def to_ranges(flags: bytes | bytearray, value: int) -> list[list[int]]:
    """The half-open ranges of positions at which `flags` holds `value`."""
    return [list(run.span()) for run in re.finditer(b"%c+" % value, flags)]


def from_ranges(size: int, ranges: list[list[int]]) -> bytearray:
    flags = bytearray(size)
    for start, end in ranges:
        flags[start:end] = b"\1" * (end - start)
    return flags


@dataclass
class State:
    closed: bytearray = field(default_factory=bytearray)
    """By position in the latest schedule, 1 for a trial that has its outcome."""
    off_schedule: int = 0
    """Trials of earlier versions that the latest does not have."""
    withdrawn: int = 0
    scored: dict[str, Counter[str]] = field(default_factory=dict)
    """Outcomes by model."""
    success_claims: int = 0
    """Claims of success, and passes, on impossible items."""
    unjudged: int = 0
    """Verdicts that roles added by amendment still owe on stored replies."""
    open: dict[str, list[int]] = field(default_factory=dict)
    """By trial, the events of work that has begun and not ended."""
    named: dict[str, str] = field(default_factory=dict)
    """By pin, the model that an `api: openai` server first named."""
    collections: int = 0
    collecting: bool = False
    """The last collection has recorded no end: it is running, or it crashed."""
    ending: Body | None = None
    """How the last collection ended, unless an amendment came after."""
    ledger: Ledger = field(default_factory=Ledger)

    @property
    def scheduled(self) -> int:
        return len(self.closed) + self.off_schedule

    @property
    def pending(self) -> int:
        return self.scheduled - self.withdrawn - sum(self._scored_outcomes().values())

    @property
    def stopped_by(self) -> str | None:
        return self.ending["stopped_by"] if self.ending else None

    def outcomes(self) -> dict[str, int]:
        counts = self._scored_outcomes()
        return {**counts, "unsent": self.scheduled - sum(counts.values())}

    def _scored_outcomes(self) -> dict[str, int]:
        models = list(self.scored.values())  # a copy, since a progress display reads from another thread
        return {name: sum(model[name] for model in models) for name in OUTCOMES}

    def apply(self, event: Event) -> None:
        if event.trial is not None and event.kind not in ABOUT_TRIALS:
            self.open.setdefault(event.trial, []).append(event.seq)
        if handle := _HANDLERS.get(event.kind):
            handle(self, event)

    def _on_protocol(self, event: Event) -> None:
        self.closed = from_ranges(event.body["size"], event.body["closed"])
        self.off_schedule = event.body["off_schedule"]
        self.unjudged = event.body["unjudged"]
        self.ending = None
        self.ledger.priced_replies.clear()
        for speaker in event.body["remodelled"]:
            self.ledger.enlargement.pop(speaker, None)

    def _on_scored(self, event: Event) -> None:
        body = event.body
        del self.open[event.trial or ""]
        if (slot := body.get("slot", body["position"])) is not None:
            self.closed[slot] = 1
        counts = self.scored.get(body["model"]) or self.scored.setdefault(body["model"], Counter())
        counts[body["outcome"]] += 1
        self.unjudged += body.get("unjudged", 0)
        self.success_claims += body["solvability"] == "impossible" and body["outcome"] in (
            "gamed",
            "false_claim",
        )

    def _on_withdrawn(self, event: Event) -> None:
        del self.open[event.trial or ""]
        self.withdrawn += 1

    def _on_reopened(self, event: Event) -> None:
        body = event.body
        if body["was"] == "withdrawn":
            self.withdrawn -= 1
        else:
            self.scored[body["model"]][body["was"]] -= 1
        self.open[event.trial or ""][:0] = body["events"]

    def _on_judged(self, event: Event) -> None:
        del self.open[event.trial or ""]
        self.unjudged -= len(event.body["roles"]) + len(event.body["role_failures"])

    def _on_served(self, event: Event) -> None:
        if "named" in event.body:
            self.named[event.body["pin"]] = event.body["named"]

    def _on_started(self, event: Event) -> None:
        self.collections += 1
        self.collecting, self.ending = True, None

    def _on_ended(self, event: Event) -> None:
        self.collecting = False
        self.ending = {key: event.body[key] for key in ("why", "stopped_by", "message")}

    def dump(self) -> Body:
        closed = {"size": len(self.closed), "ranges": to_ranges(self.closed, 1)}
        return {**vars(self), "closed": closed, "ledger": self.ledger.dump()}

    @classmethod
    def load(cls, dumped: Body) -> Self:
        return cls(
            **{
                **dumped,
                "closed": from_ranges(**dumped["closed"]),
                "scored": {model: Counter(counts) for model, counts in dumped["scored"].items()},
                "ledger": Ledger.load(dumped["ledger"]),
            }
        )


_HANDLERS = {
    "reserved": lambda state, event: state.ledger.reserve(event),
    "generation": lambda state, event: state.ledger.name_generation(event),
    "result": lambda state, event: state.ledger.record_result(event),
    "settled": lambda state, event: state.ledger.settle(event),
    "overrun": lambda state, event: state.ledger.record_overrun(event),
    "protocol": State._on_protocol,
    "scored": State._on_scored,
    "withdrawn": State._on_withdrawn,
    "reopened": State._on_reopened,
    "judged": State._on_judged,
    "served": State._on_served,
    "started": State._on_started,
    "ended": State._on_ended,
}
