"""The one path by which any request is reserved, sent and recorded."""

import asyncio
import time
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial

from runner.client.exchange import Exchange
from runner.client.http import Http
from runner.client.prices import reservation
from runner.client.replies import Reply, read_reply
from runner.collection.gate import Gate
from runner.collection.health import Health
from runner.collection.job import Job
from runner.collection.lane import Lane
from runner.journal.events import Body
from runner.journal.writer import GroupCommit, Writer
from runner.protocol.schema.spec import Spec
from runner.trial.results import record_overrun, result_body
from runner.trial.steps import Ask

_FIRST_BACKOFF_SECONDS = 0.25
_LONGEST_BACKOFF_SECONDS = 30


class Buyer:
    def __init__(
        self,
        spec: Spec,
        http: Http,
        writer: Writer,
        commits: GroupCommit,
        gate: Gate,
        health: Health,
        on_off_pin: Callable[[], None],
    ) -> None:
        """`spec` is the latest version, whose timeouts and retries hold for every request."""
        self._spec = spec
        self._http = http
        self._writer = writer
        self._commits = commits
        self._gate = gate
        self._health = health
        self._on_off_pin = on_off_pin
        self._loop = asyncio.get_running_loop()

    async def buy(self, job: Job, lane: Lane, ask: Ask) -> None:
        """Returns once the job's history has a reply to `ask`, or says that there will be none."""
        history, key = job.play.history, job.play.key
        reply = None
        if not (history.attempts and history.exhausted(key, ask, self._spec.retries)):
            reply = await self._attempt(job, lane, ask, lane.deliveries)
            if reply.result == "delivered":
                return
        if not await self._retry(job, lane, ask, reply):
            job.record(self._writer, "abandoned", {"step": key})

    async def _retry(self, job: Job, lane: Lane, ask: Ask, reply: Reply | None) -> bool:
        from tenacity import AsyncRetrying, RetryCallState, retry_if_result, wait_random_exponential

        history, key = job.play.history, job.play.key
        backoff = wait_random_exponential(_FIRST_BACKOFF_SECONDS, _LONGEST_BACKOFF_SECONDS)
        deliveries = lane.deliveries

        async def attempt_again() -> bool | None:
            """Whether it was delivered, or None to go on."""
            nonlocal reply, deliveries
            if retrying.statistics["attempt_number"] > 1:
                reply = await self._attempt(job, lane, ask, deliveries)
                deliveries = lane.deliveries
                if reply.result == "delivered":
                    return True
            while history.exhausted(key, ask, self._spec.retries):
                if not self._health.in_doubt(job, lane):
                    return False
                lane.parked.append(verdict := self._loop.create_future())
                self._gate.stand(job)
                await verdict
            return None

        def wait(state: RetryCallState) -> float:
            # After a fault that is not the trial's, it is the model's lane that waits.
            if not history.attempts[-1].counted:
                return 0
            state = copy(state)
            state.attempt_number = len(history.failures(key, ask))
            asked = min(reply.retry_after or 0, self._spec.timeouts.outage) if reply else 0
            return max(backoff(state), asked)

        async def sleep(seconds: float) -> None:
            if seconds:
                await self._gate.idle(partial(asyncio.sleep, seconds), job)

        retrying = AsyncRetrying(sleep, wait=wait, retry=retry_if_result(lambda ended: ended is None))
        try:
            return bool(await retrying(attempt_again))
        finally:
            retrying.iter_state.reset()  # a cycle, which would keep the whole trial in memory

    async def _attempt(self, job: Job, lane: Lane, ask: Ask, deliveries_before: int) -> Reply:
        writer, history = self._writer, job.play.history
        worst_case = reservation(ask.model, lane.served, len(ask.request))
        amount = await self._take_turn(job, lane, worst_case)
        try:
            number = job.attempts_before + len(history.attempts) + 1
            held: Body = {"speaker": ask.speaker, "reserved": amount}
            if amount != worst_case:
                held["worst_case"] = worst_case
            job.record(writer, "reserved", {**held, "step": job.play.key, "request": ask.digest}, number)
            self._gate.reserved(amount)
            await self._commits.durable()
            exchange, sent_at = await self._send(job, lane, ask, number)
        finally:
            self._gate.landed(lane, worst_case, amount)

        seconds = round(self._loop.time() - sent_at, 4)
        reply = read_reply(exchange, ask.model, lane.served, time.time())
        counted = reply.result != "delivered" and self._health.counts(
            lane, reply, exchange, deliveries_before
        )
        body = {**held, **result_body(reply), "counted": counted, "seconds": seconds, "exchange": exchange}
        record_overrun(writer, job.record(writer, "result", body, number))
        history.attempts[-1].reply = reply
        if not lane.served.model_names and reply.result == "delivered" and reply.model:
            self._pin_to(lane, reply.model)
        self._health.observe(job, lane, reply, exchange, sent_at)
        if reply.result != "delivered":
            self._gate.earmark(job, amount)
        if reply.result == "off_pin":
            self._on_off_pin()
        if lane.waiting:
            self._gate.pump()
        return reply

    async def _take_turn(self, job: Job, lane: Lane, worst_case: int) -> int:
        while True:
            amount = await self._gate.enter(job, lane, worst_case)
            usable = False
            try:
                if lane.bucket:
                    await self._gate.idle(lane.bucket.acquire)
                # Much can happen between a turn being granted and its trial running.
                usable = not (self._gate.halted or lane.paused or lane.pace.cool_until > self._loop.time())
                usable = usable and self._gate.still_affords(lane, worst_case, amount)
            finally:
                if not usable:
                    self._gate.reserved(amount)
                    self._gate.landed(lane, worst_case, amount)
            if usable:
                return amount
            self._gate.earmark(job, amount)

    async def _send(self, job: Job, lane: Lane, ask: Ask, number: int) -> tuple[Exchange, float]:
        # A 429 may have come while the reservation was being committed.
        while (wait := lane.pace.cool_until - self._loop.time()) > 0:
            if lane.paused or self._gate.halted:
                return Exchange(
                    None, {}, "not sent: the collection ended first", "connect"
                ), self._loop.time()
            await asyncio.sleep(min(wait, 0.1))

        def on_generation(generation_id: str) -> None:
            job.record(self._writer, "generation", {"generation_id": generation_id}, number)

        sent_at = self._loop.time()
        deadline = self._spec.timeouts.request
        return await self._http.chat(ask.model.base_url, ask.request, deadline, on_generation), sent_at

    def _pin_to(self, lane: Lane, name: str) -> None:
        """A server that has no listing is held to the model that its first reply named."""
        body = {"speaker": lane.speaker, "pin": lane.model.pin, "named": name}
        self._writer.append("served", body, lane.protocol.hash)
        for other in self._gate.lanes:
            if other.model.pin == lane.model.pin:
                other.served = replace(other.served, model_names=[name])
