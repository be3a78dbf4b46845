"""Tells a model's fault from a trial's. A fault that is not the trial's uses up no trial and no retry."""

import asyncio
import math

from runner.client.exchange import Exchange
from runner.client.replies import Reply
from runner.collection.gate import Gate
from runner.collection.job import Job
from runner.collection.lane import Lane, Pause, Suspect
from runner.journal.writer import Writer

FAILURES_IN_A_ROW = 20
_FIRST_PROBE_SECONDS = 0.1
_LONGEST_PROBE_SECONDS = 60.0


def _outage_like(reply: Reply, exchange: Exchange) -> bool:
    return reply.result == "provider_error" or (reply.result == "timeout" and exchange.status is None)


class Health:
    def __init__(self, writer: Writer, gate: Gate, patience: float) -> None:
        """`patience` is how many seconds a model may go without a delivery."""
        self._writer = writer
        self._gate = gate
        self._patience = patience
        self._now = asyncio.get_running_loop().time

    def counts(self, lane: Lane, reply: Reply, exchange: Exchange, deliveries_before: int) -> bool:
        """Whether an attempt that was not delivered uses up a retry."""
        if reply.result == "off_pin":
            return True
        if reply.pause or exchange.failure == "connect":
            return False
        if reply.result == "rate_limited":
            return lane.deliveries > deliveries_before
        return not lane.paused and not (lane.outage_since is not None and _outage_like(reply, exchange))

    def observe(self, job: Job, lane: Lane, reply: Reply, exchange: Exchange, sent_at: float) -> None:
        now, attempt = self._now(), job.play.history.attempts[-1]
        lane.reached |= exchange.failure != "connect"
        if reply.result in ("delivered", "off_pin"):
            lane.deliveries += 1
            lane.turned_away_since, job.tried = None, False
            lane.pace.accepted()
            if lane.suspects or lane.parked or lane.outage_since is not None:
                self.end_doubt(lane, sent_at)
        elif reply.pause:
            self._pause_all_concerned(lane, Pause(reply.pause, reply.detail))
        elif reply.result == "rate_limited" or exchange.failure == "connect":
            self._turned_away(lane, reply, now, sent_at)
        else:
            lane.turned_away_since, job.tried = None, True
            if _outage_like(reply, exchange) and lane.outage_since is not None:
                self._probe_failed(job, lane, reply, now, sent_at)
            elif attempt.counted and (_outage_like(reply, exchange) or self._never_delivered(lane, reply)):
                lane.suspects.append(Suspect(job, attempt, sent_at))
                self._weigh_suspects(job, lane, reply, now)

    def in_doubt(self, job: Job, lane: Lane) -> bool:
        """Whether the job's last failure may yet be excused."""
        last = job.play.history.attempts[-1]
        return not self._gate.halted and any(each.attempt is last for each in reversed(lane.suspects))

    def end_doubt(self, lane: Lane, sent_by: float = math.inf) -> None:
        lane.outage_since, lane.probes, lane.probe_at = None, 0, 0.0
        lane.clear_suspects(sent_by)

    def pause(self, lane: Lane, pause: Pause) -> None:
        if not lane.paused:
            lane.paused = pause
            body = {"speaker": lane.speaker, "cause": pause.cause, "message": pause.message}
            self._writer.append("paused", {**body, "attempts": self._excuse(lane)}, lane.protocol.hash)

    def _pause_all_concerned(self, lane: Lane, pause: Pause) -> None:
        whole_host = pause.cause in ("key", "credit")
        for other in self._gate.lanes:
            if other.model.pin == lane.model.pin or (
                whole_host and other.model.base_url == lane.model.base_url
            ):
                self.pause(other, pause)

    def _turned_away(self, lane: Lane, reply: Reply, now: float, sent_at: float) -> None:
        limited = reply.result == "rate_limited"
        lane.turned_away_since = lane.turned_away_since or now
        lane.pace.cool_down(now, sent_at, reply.retry_after)
        if limited:
            lane.pace.refused(now, sent_at)
        out_of_patience = max(now, lane.pace.cool_until) - lane.turned_away_since >= self._patience
        if out_of_patience or not lane.reached:
            cause = "rate_limited" if limited else "unreachable"
            self.pause(lane, Pause(cause, f"{lane.model.base_url}: {reply.detail}"))

    def _never_delivered(self, lane: Lane, reply: Reply) -> bool:
        earlier = self._writer.state.ledger.priced_replies[lane.speaker]
        return reply.result == "rejected" and not lane.deliveries and not earlier

    def _weigh_suspects(self, job: Job, lane: Lane, reply: Reply, now: float) -> None:
        rejected = reply.result == "rejected"
        kind = "rejected" if rejected else "failed"
        # Trials that one outage has excused cannot start another, or a few bad ones would never end.
        lane.in_a_row[kind] += rejected or not job.named
        if lane.in_a_row[kind] < FAILURES_IN_A_ROW:
            return
        if rejected:
            self.pause(lane, Pause("rejected", f"{FAILURES_IN_A_ROW} requests were rejected: {reply.detail}"))
        elif self._gate.more_to_admit or any(not ticket.job.tried for ticket in lane.waiting):
            lane.outage_since = now
            body = {"speaker": lane.speaker, "message": reply.detail, "attempts": self._excuse(lane)}
            self._writer.append("outage", body, lane.protocol.hash)

    def _probe_failed(self, job: Job, lane: Lane, reply: Reply, now: float, sent_at: float) -> None:
        assert lane.outage_since is not None
        job.named = True
        give_up_at = lane.outage_since + self._patience
        if now >= give_up_at:
            self.pause(
                lane, Pause("outage", f"Nothing was delivered for {self._patience:g} s: {reply.detail}")
            )
        elif sent_at >= lane.outage_since:
            wait = min(_FIRST_PROBE_SECONDS * 2 ** min(lane.probes, 20), _LONGEST_PROBE_SECONDS)
            lane.probes += 1
            lane.probe_at = min(now + max(wait, reply.retry_after or 0), give_up_at)

    def _excuse(self, lane: Lane) -> list[tuple[str, int | None]]:
        excused = [
            (job, attempt)
            for job, attempt, _ in lane.suspects
            if job.play.step and attempt.reserved.body["step"] == job.play.key
        ]
        for job, attempt in excused:
            job.named = True
            job.record(self._writer, "excused", {}, attempt.reserved.attempt)
        lane.clear_suspects()
        return [(job.play.trial.id, attempt.reserved.attempt) for job, attempt in excused]
