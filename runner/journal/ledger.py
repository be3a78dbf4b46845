"""What was billed and what is held, in nano-dollars, added up from events."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from runner.journal.events import Body, Event


@dataclass(slots=True)
class LedgerRow:
    """The attempts of one speaker that ended with one result."""

    attempts: int = 0
    billed: int = 0
    held: int = 0
    unresolved: int = 0
    assumed: int = 0
    own_key: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reasoning_tokens: int = 0
    cached_tokens: int = 0
    overruns: int = 0
    overrun: int = 0


@dataclass
class Ledger:
    billed: int = 0
    held: int = 0
    rows: dict[str, dict[str, LedgerRow]] = field(default_factory=dict)
    flying: dict[str, Body] = field(default_factory=dict)
    """By trial, the reservation that has no result yet."""
    priced_replies: Counter[str] = field(default_factory=Counter)
    """By speaker, the replies of known cost since the latest version was frozen."""
    enlargement: dict[str, int] = field(default_factory=dict)
    """By speaker, in thousandths: the most that a bill has been of its worst case."""

    @property
    def unresolved(self) -> int:
        return len(self.flying) + sum(row.unresolved for rows in self.rows.values() for row in rows.values())

    def count(self, result: str) -> int:
        return sum(rows[result].attempts for rows in self.rows.values() if result in rows)

    def enlarged(self, speaker: str, worst_case: int) -> int:
        ratio = self.enlargement.get(speaker)
        # A request that should be free counts as one nano-dollar, or no ratio could enlarge it.
        return -(-max(worst_case, 1) * ratio // 1000) if ratio else worst_case

    def reserve(self, event: Event) -> None:
        self.held += event.body["reserved"]
        self.flying[event.trial or ""] = {**event.body, "attempt": event.attempt, "protocol": event.protocol}

    def name_generation(self, event: Event) -> None:
        self.flying[event.trial or ""]["generation_id"] = event.body["generation_id"]

    def record_result(self, event: Event) -> None:
        body = event.body
        del self.flying[event.trial or ""]
        rows = self.rows.setdefault(body["speaker"], {})
        row = rows.get(body["result"]) or rows.setdefault(body["result"], LedgerRow())
        row.attempts += 1
        row.assumed += body.get("assumed", False)
        self._add_tokens(row, body)
        if body["billed"] is None:
            row.held += body["reserved"]
            row.unresolved += 1
        else:
            self._bill(row, body)

    def settle(self, event: Event) -> None:
        body = event.body
        row = self.rows[body["speaker"]][body["result"]]
        row.held -= body["reserved"]
        row.unresolved -= 1
        self._add_tokens(row, body)
        self._bill(row, body)

    def record_overrun(self, event: Event) -> None:
        body = event.body
        row = self.rows[body["speaker"]][body["result"]]
        row.overruns += 1
        row.overrun += body["billed"] - body["reserved"]
        ratio = -(-body["billed"] * 1000 // max(body["worst_case"], 1))
        self.enlargement[body["speaker"]] = max(ratio, self.enlargement.get(body["speaker"], 0))

    def _bill(self, row: LedgerRow, body: Body) -> None:
        self.held -= body["reserved"]
        self.billed += body["billed"]
        row.billed += body["billed"]
        row.own_key += body.get("own_key", 0)
        if body["result"] == "delivered":
            self.priced_replies[body["speaker"]] += 1

    @staticmethod
    def _add_tokens(row: LedgerRow, body: Body) -> None:
        if tokens := body.get("tokens"):
            row.prompt_tokens += tokens[0]
            row.completion_tokens += tokens[1]
            row.reasoning_tokens += tokens[2]
            row.cached_tokens += tokens[3]

    def dump(self) -> Body:
        rows = {
            name: {result: asdict(row) for result, row in rows.items()} for name, rows in self.rows.items()
        }
        return {**vars(self), "rows": rows}

    @classmethod
    def load(cls, dumped: dict[str, Any]) -> Self:
        rows = {
            name: {result: LedgerRow(**row) for result, row in rows.items()}
            for name, rows in dumped["rows"].items()
        }
        return cls(**{**dumped, "rows": rows, "priced_replies": Counter(dumped["priced_replies"])})
