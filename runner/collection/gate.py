"""Decides which request leaves next: by schedule order, within concurrency, each model's pace and the budget.

A trial holds one of `concurrency` seats while it works, and gives it up whenever it has to wait.
"""

import asyncio
import heapq
from collections.abc import Awaitable, Callable
from typing import Any

from runner.collection.job import Job
from runner.collection.lane import Lane, Ticket
from runner.journal.ledger import Ledger

# How many trials may wait for a slow model while the others run ahead.
WINDOW = 1_000
# Models with fewer priced replies than this may, between them, have a tenth of what is left in flight.
PROBATION_REPLIES = 20


class Halted(Exception):
    """The collection is ending, and this trial stays open."""


class Gate:
    def __init__(
        self,
        ledger: Ledger,
        budget: int,
        concurrency: int,
        *,
        sandboxed: bool,
        on_stall: Callable[[bool], None],
    ) -> None:
        """`on_stall` is called when nothing can move, and told whether money is what stands in the way."""
        self.lanes: list[Lane] = []
        self.halted = False
        self.more_to_admit = True
        self._ledger = ledger
        self._budget = budget
        self._concurrency = concurrency
        self._most_jobs = 2 * concurrency if sandboxed else None  # each holds a workspace
        self._on_stall = on_stall
        self._loop = asyncio.get_running_loop()
        self._jobs = self._admitted = self._seated = self._queued = 0
        self._earmarked = self._granted = 0
        self._applicant: tuple[Job, int, asyncio.Future[None]] | None = None
        self._idlers: set[asyncio.Task[Any]] = set()
        self._timer: asyncio.Handle | None = None
        self._wake_at = 0.0

    @property
    def _left(self) -> int:
        ledger = self._ledger
        left = self._budget - ledger.billed - ledger.held - self._granted
        # Requests that left before an overrun was seen are likely to overrun too.
        for lane in self.lanes if ledger.enlargement else ():
            if lane.flying:
                likely = ledger.enlarged(lane.speaker, max(lane.flying_worst_case, lane.flying))
                left -= max(likely - lane.flying_nano, 0)
        return left

    async def admit(self, job: Job, first_request: int) -> None:
        """Waits until the next trial in the schedule may begin, and seats it."""
        if self.halted:
            raise Halted
        if self._has_room() and self._affords(job, first_request):
            self._admit(job)
            return
        self._applicant = (job, first_request, self._loop.create_future())
        admitted = self._applicant[2]
        self.pump()
        await admitted

    async def enter(self, job: Job, lane: Lane, worst_case: int) -> int:
        """Waits for a turn, and returns what to reserve. The caller then calls `reserved` or `landed`."""
        if self.halted:
            raise Halted
        if job.seated and not lane.waiting and not lane.paused and lane.outage_since is None:
            now = self._loop.time()
            if lane.pace.ready_at <= now and (amount := self._price(lane, worst_case)) is not None:
                return self._grant(job, lane, worst_case, amount, now)
        ticket = Ticket(job.order, job, worst_case, self._loop.create_future())
        heapq.heappush(lane.waiting, ticket)
        self._queued += 1
        self.stand(job)
        return await ticket.granted

    def still_affords(self, lane: Lane, worst_case: int, amount: int) -> bool:
        """False if an overrun has landed since the turn was granted, and changed what fits."""
        fits = not amount or self._left >= 0
        return fits and amount == self._ledger.enlarged(lane.speaker, worst_case)

    def reserved(self, amount: int) -> None:
        """The ledger holds it now, or it was not needed after all."""
        self._granted -= amount

    def landed(self, lane: Lane, worst_case: int, amount: int) -> None:
        lane.flying -= 1
        lane.flying_nano -= amount
        lane.flying_worst_case -= worst_case

    def earmark(self, job: Job, amount: int) -> None:
        """Keeps a trial's place in the budget while it waits to try again."""
        job.earmark += amount
        self._earmarked += amount

    def stand(self, job: Job) -> None:
        self._seated -= job.seated
        job.seated = False
        self.pump()

    def leave(self, job: Job) -> None:
        self._jobs -= 1
        self._earmarked -= job.earmark
        self.stand(job)

    async def idle[T](self, wait: Callable[[], Awaitable[T]], job: Job | None = None) -> T:
        """A wait that ends by itself, unless the collection halts first. A `job` gives up its seat for it."""
        if self.halted:
            raise Halted
        task = asyncio.current_task()
        assert task is not None
        self._idlers.add(task)
        try:
            if job:
                self.stand(job)
            return await wait()
        finally:
            self._idlers.discard(task)

    def halt(self) -> None:
        """Nothing more leaves. Requests in flight may land."""
        self.halted = True
        waits: list[asyncio.Future[Any]] = [self._applicant[2]] if self._applicant else []
        self._applicant = None
        for lane in self.lanes:
            waits += [ticket.granted for ticket in lane.waiting]
            lane.waiting.clear()
        for wait in waits:
            if not wait.done():
                wait.set_exception(Halted())
        for task in self._idlers:
            task.cancel()

    def pump(self) -> None:
        """Grants every turn that can be granted. Called after anything has changed."""
        if self.halted:
            return
        wake, short_of_money = self._grant_waiting() if self._queued else (None, False)
        if self._applicant and self._has_room():
            job, first_request, admitted = self._applicant
            if self._affords(job, first_request):
                self._applicant = None
                self._admit(job)
                admitted.set_result(None)
            else:
                short_of_money = True
        if wake is not None:
            if not self._timer or wake < self._wake_at:
                if self._timer:
                    self._timer.cancel()
                self._timer, self._wake_at = self._loop.call_at(wake, self._wake), wake
        elif (
            not self._seated
            and not self._idlers
            and (self._applicant or (self._jobs and not self.more_to_admit))
        ):
            self._on_stall(short_of_money)

    def _wake(self) -> None:
        self._timer = None
        self.pump()

    def _grant_waiting(self) -> tuple[float | None, bool]:
        now = self._loop.time()
        while self._seated < self._concurrency:
            wake, short_of_money, best = None, False, None
            for lane in self.lanes:
                if (ticket := lane.next_ticket()) is None:
                    continue
                if (ready_at := max(lane.pace.ready_at, lane.probe_at)) > now:
                    wake = min(wake or ready_at, ready_at)
                elif (amount := self._price(lane, ticket.worst_case)) is None:
                    short_of_money |= self._ledger.enlarged(lane.speaker, ticket.worst_case) > self._left
                elif best is None or ticket < best[0]:
                    best = (ticket, lane, amount)
            if best is None:
                return wake, short_of_money
            ticket, lane, amount = best
            if ticket is lane.waiting[0]:
                heapq.heappop(lane.waiting)
            else:
                lane.waiting.remove(ticket)
                heapq.heapify(lane.waiting)
            self._queued -= 1
            ticket.granted.set_result(self._grant(ticket.job, lane, ticket.worst_case, amount, now))
        return None, False

    def _price(self, lane: Lane, worst_case: int) -> int | None:
        """The reservation, if the request may leave now."""
        amount, left = self._ledger.enlarged(lane.speaker, worst_case), self._left
        if amount > max(left, 0):
            return None
        if lane.flying and self._on_probation(lane):
            at_risk = sum(other.flying_nano for other in self.lanes if self._on_probation(other))
            if (at_risk + amount) * 10 > max(left, 0) + at_risk:
                return None
        return amount

    def _on_probation(self, lane: Lane) -> bool:
        return self._ledger.priced_replies[lane.speaker] < PROBATION_REPLIES

    def _grant(self, job: Job, lane: Lane, worst_case: int, amount: int, now: float) -> int:
        self._seated += not job.seated
        job.seated = True
        used = min(amount, job.earmark)
        job.earmark -= used
        self._earmarked -= used
        self._granted += amount
        lane.flying += 1
        lane.flying_nano += amount
        lane.flying_worst_case += worst_case
        lane.pace.started(now)
        return amount

    def _has_room(self) -> bool:
        if self._seated >= self._concurrency or self._queued >= WINDOW + self._concurrency:
            return False
        if any(lane.paused and not lane.subject for lane in self.lanes):
            return False  # no answer is bought that its role cannot go on from
        crowded = self._most_jobs is not None and self._jobs >= self._most_jobs
        for lane in self.lanes:
            if lane.paused:
                continue
            if lane.outage_since is not None:
                if not lane.flying and lane.next_ticket() is None and not (crowded and self._seated):
                    return True  # it needs an untried trial to probe with
            elif lane.subject and not lane.waiting and not crowded:
                return True
        return False

    def _affords(self, job: Job, first_request: int) -> bool:
        spare = max(self._left - self._earmarked, 0)
        return job.earmark <= spare or (not self._jobs and first_request <= spare)

    def _admit(self, job: Job) -> None:
        self._admitted += 1
        self._jobs += 1
        self._seated += 1
        self._earmarked += job.earmark
        job.order, job.seated = self._admitted, True
