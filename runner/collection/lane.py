"""One speaker under one protocol: what it may be sent, and who is waiting for it."""

import asyncio
import math
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from runner.client.endpoints import Served
from runner.client.pace import Pace
from runner.collection.job import Job
from runner.protocol.protocol import ROLE_PREFIX, Protocol
from runner.protocol.schema.model import Model
from runner.trial.history import Attempt

if TYPE_CHECKING:
    from aiolimiter import AsyncLimiter


class Ticket(NamedTuple):
    order: int
    job: Job
    worst_case: int
    granted: asyncio.Future[int]


class Suspect(NamedTuple):
    job: Job
    attempt: Attempt
    sent_at: float


class Pause(NamedTuple):
    cause: str
    message: str


@dataclass(eq=False)
class Lane:
    protocol: Protocol
    speaker: str
    model: Model
    served: Served
    pace: Pace
    bucket: AsyncLimiter | None

    waiting: list[Ticket] = field(default_factory=list)
    flying: int = 0
    flying_nano: int = 0
    flying_worst_case: int = 0
    paused: Pause | None = None

    deliveries: int = 0
    reached: bool = False
    """Its host has answered in this collection."""
    turned_away_since: float | None = None
    """Since when there has been nothing but 429s and failed connections."""
    in_a_row: Counter[str] = field(default_factory=Counter)
    """Since the last delivery, how many suspects were `rejected`, and how many `failed`."""
    suspects: list[Suspect] = field(default_factory=list)
    """Failures that may yet prove to be the model's: no request that left after them has been delivered."""
    parked: list[asyncio.Future[None]] = field(default_factory=list)
    """Trials that are out of retries, waiting to learn whether their failures stand."""
    outage_since: float | None = None
    probes: int = 0
    probe_at: float = 0.0

    @property
    def subject(self) -> bool:
        return not self.speaker.startswith(ROLE_PREFIX)

    def condition(self, now: float) -> str:
        if self.paused:
            return f"is paused ({self.paused.cause})"
        if self.outage_since is not None:
            return "seems down, and is being probed"
        wait = self.pace.cool_until - now
        return f"is cooling down for {wait:.0f} s" if wait >= 1 else ""

    def next_ticket(self) -> Ticket | None:
        if self.paused or not self.waiting:
            return None
        if self.outage_since is None:
            return self.waiting[0]
        return (
            None if self.flying else min((each for each in self.waiting if not each.job.tried), default=None)
        )

    def clear_suspects(self, sent_by: float = math.inf) -> None:
        """Those of them that were not excused now stand."""
        self.suspects = [suspect for suspect in self.suspects if suspect.sent_at > sent_by]
        self.in_a_row.clear()
        while self.parked:
            if not (verdict := self.parked.pop()).done():
                verdict.set_result(None)
