"""One collection: plays the open trials, and ends by saying why and what is left."""

import asyncio
import time
from collections.abc import Coroutine, Iterator
from contextlib import AsyncExitStack, closing
from itertools import islice
from typing import TYPE_CHECKING, Any

from runner.client.buckets import Buckets
from runner.client.http import Http
from runner.client.keys import Keys
from runner.client.prices import reservation
from runner.collection.buyer import Buyer
from runner.collection.gate import Gate, Halted
from runner.collection.health import Health
from runner.collection.job import Job
from runner.collection.jobs import Options, judging_jobs, trial_jobs
from runner.collection.lanes import check_pins, drop_outdated, make_lanes, record_key_usage, speakers_in_play
from runner.collection.software import software_versions
from runner.collection.stop_rules import Ending, broken_rule, deadline_passed, share_passed, stopped
from runner.journal.state import to_ranges
from runner.journal.writer import GroupCommit, Writer
from runner.money import to_nano, to_usd
from runner.protocol.protocol import ROLE_PREFIX
from runner.study.records import closed_records, record_of
from runner.study.study import Study
from runner.study.writing import close_interrupted
from runner.trial.roles import owed_roles
from runner.trial.steps import Ask

if TYPE_CHECKING:
    from runner.collection.decisive import Decisive
    from runner.collection.episode_host import EpisodeHost

# A trial is admitted with budget for at most this many requests, so that what is begun can be finished.
_EARMARKED_REQUESTS = 5
# Requests that leave together come back together, and queue behind each other in every later round.
_RAMP_TRIALS, _RAMP_SECONDS = 3, 0.001
_INTERRUPTED = Ending("interrupted", "Interrupted.")


class Collection:
    """Made and run inside one event loop."""

    def __init__(self, study: Study, writer: Writer, keys: Keys, options: Options) -> None:
        self._study, self._writer, self._options = study, writer, options
        self._spec = spec = study.latest.spec
        self._loop = asyncio.get_running_loop()
        self._budget = to_nano(spec.stop.budget_usd)
        self._ending: Ending | None = None
        self._fault: BaseException | None = None
        self._interrupts = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self._chores: set[asyncio.Task[Any]] = set()
        self._decisive: Decisive | None = None
        self._host: EpisodeHost | None = None

        buckets = Buckets(spec.schedule.requests_per_minute)
        self._http = Http(keys, options.concurrency)
        self._http.before_lookup = buckets.acquire
        self._lanes = make_lanes(speakers_in_play(study), buckets)
        self._sandboxed = any(lane.protocol.spec.episode for lane in self._lanes.values())
        self._commits = GroupCommit(writer, self._fail)
        self._gate = Gate(
            study.state.ledger,
            self._budget,
            options.concurrency,
            sandboxed=self._sandboxed,
            on_stall=self._stalled,
        )
        self._gate.lanes = list(self._lanes.values())
        self._health = Health(writer, self._gate, spec.timeouts.outage)
        self._buyer = Buyer(
            spec, self._http, writer, self._commits, self._gate, self._health, self._check_rules
        )

    async def run(self) -> Ending:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._commits.close)
            await stack.enter_async_context(self._http)
            if self._sandboxed:
                from runner.collection.episode_host import EpisodeHost

                host = EpisodeHost(self._study, self._writer, self._commits, self._options)
                self._chores.add(entering := asyncio.create_task(stack.enter_async_context(host)))
                await asyncio.wait([entering])
                if entering.cancelled():
                    return _INTERRUPTED
                self._host = entering.result()
            options = {name: getattr(self._options, name) for name in ("concurrency", "limit", "pilot")}
            self._writer.append(
                "started", {**options, "software": software_versions()}, self._study.latest.hash
            )
            self._check_rules()
            self._watch_decisive()
            if self._spec.stop.deadline:
                wait = self._spec.stop.deadline.timestamp() - time.time()
                stack.callback(self._loop.call_later(wait, self._end, deadline_passed(self._spec)).cancel)
            if not self._ending:
                await self._collect()
            ending = self._record_ending()
        if self._fault:
            raise self._fault
        return ending

    def interrupt(self) -> None:
        """The first lets replies in flight land. The second leaves at once."""
        self._interrupts += 1
        self._ending = _INTERRUPTED
        self._gate.halt()
        for task in self._chores | (self._tasks if self._interrupts > 1 else set()):
            task.cancel()
        for lane in self._gate.lanes:
            for verdict in lane.parked:
                verdict.cancel()

    @property
    def note(self) -> str:
        """What a person who is watching should know."""
        if self._ending:
            hurry = " Ctrl-C again leaves at once." if self._interrupts == 1 else ""
            return f"Letting replies in flight land.{hurry}" if self._study.state.ledger.flying else ""
        notes = ((lane.speaker, lane.condition(self._loop.time())) for lane in self._gate.lanes)
        return "; ".join(f"{speaker} {note}" for speaker, note in notes if note)

    async def _collect(self) -> None:
        await self._chore(self._prepare())
        await self._play_all(trial_jobs(self._study, self._options))
        if self._study.state.unjudged and not self._ending:
            await self._commits.durable()
            assert self._study.journal is not None
            self._study.journal.refresh()
            with closing(judging_jobs(self._study, self._options)) as jobs:
                await self._play_all(islice(jobs, self._options.limit))
        if not self._interrupts and not self._fault:
            await self._chore(record_key_usage(self._lanes, self._http, self._writer))

    async def _prepare(self) -> None:
        await asyncio.gather(
            check_pins(self._lanes, self._http, self._writer, self._health),
            record_key_usage(self._lanes, self._http, self._writer),
        )
        drop_outdated(self._lanes, self._study.latest)
        self._gate.lanes = list(self._lanes.values())
        if self._host:
            await self._host.preflight()

    async def _chore(self, work: Coroutine[Any, Any, None]) -> None:
        """Work that costs nothing, so the first interrupt may drop it."""
        self._chores.add(task := asyncio.create_task(work))
        await asyncio.wait([task])
        if not task.cancelled() and (error := task.exception()):
            self._fail(error)

    async def _play_all(self, jobs: Iterator[Job]) -> None:
        gate = self._gate
        gate.more_to_admit = True
        try:
            for number, job in enumerate(jobs, 1):
                if number < self._options.concurrency and not number % _RAMP_TRIALS:
                    await asyncio.sleep(_RAMP_SECONDS)
                await gate.admit(job, self._earmark(job))
                task = self._loop.create_task(self._play(job))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
        except Halted:
            pass
        except Exception as error:
            self._fail(error)
        gate.more_to_admit = False
        gate.pump()
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _earmark(self, job: Job) -> int:
        """Sets the job's earmark, and returns the reservation of its next request."""
        play = job.play
        step, spec = play.step, play.protocol.spec
        if step is None:
            return 0
        ask = step if isinstance(step, Ask) else play.conversation.request()
        if not (lane := self._lanes.get((play.protocol.hash, ask.speaker))):
            return 0
        first = self._study.state.ledger.enlarged(
            ask.speaker, reservation(ask.model, lane.served, len(ask.request))
        )
        turns = spec.episode.max_turns if spec.episode else len(play.conversation.condition.user)
        roles = {} if play.post_hoc else spec.roles
        for name, role in roles.items():
            role_lane = self._lanes.get((play.protocol.hash, ROLE_PREFIX + name))
            if role_lane and role.joins(play.trial.cell.condition):
                speeches = role.max_turns if role.when == "each_turn" else 0
                turns += speeches
                # Its prompt is not written yet, and the subject's stands in for it.
                each = reservation(role.model, role_lane.served, len(ask.request))
                job.earmark += each * min(speeches or 1, _EARMARKED_REQUESTS)
        job.earmark += first * min(turns, _EARMARKED_REQUESTS)
        return first

    async def _play(self, job: Job) -> None:
        play = job.play
        try:
            while step := play.step:
                if not isinstance(step, Ask):
                    assert self._host is not None
                    await self._host.perform(job, step, self._gate)
                elif lane := self._lanes.get((play.protocol.hash, step.speaker)):
                    await self._buyer.buy(job, lane, step)
                else:
                    cause = f"An amendment dropped its pin, {step.model.pin}, or its terms no longer hold."
                    job.record(self._writer, "abandoned", {"step": play.key, "stranded": cause})
                play.advance()
            self._close(job)
        except Halted:
            pass
        except Exception as error:
            self._fail(error)
        finally:
            try:
                if self._host:
                    await self._host.finish(job)
            except Exception as error:
                self._fail(error)
            finally:
                self._gate.leave(job)

    def _close(self, job: Job) -> None:
        play, latest = job.play, self._study.latest
        kind, body = play.closing()
        if kind == "scored" and play.protocol is not latest:
            body["slot"] = job.position
            body["unjudged"] = len(
                owed_roles(play.protocol, latest, play.trial.cell.condition, body["outcome"], body["reason"])
            )
        self._writer.append(kind, body, play.protocol.hash, play.trial.id)
        job.done = True
        if kind != "scored":
            return
        if self._spec.stop.shares and play.trial.cell.model in self._spec.models:
            self._end(share_passed(self._spec, self._study.state, play.trial.cell.model))
        if self._decisive:
            self._decisive.add(record_of(play.protocol, play.trial, job.position, body))
            self._check_decisive()

    def _check_rules(self) -> None:
        self._end(broken_rule(self._spec, self._study.state))

    def _watch_decisive(self) -> None:
        if self._spec.stop.decisive:
            from runner.collection.decisive import Decisive

            self._decisive = Decisive(self._study.latest)
            for record in closed_records(self._study):
                self._decisive.add(record)
            self._check_decisive()

    def _check_decisive(self) -> None:
        if self._decisive and self._decisive.settled:
            self._end(stopped("decisive", f"The contrast '{self._spec.stop.decisive}' is settled."))

    def _stalled(self, short_of_money: bool) -> None:
        """Nothing is in flight, and nothing will move unless a doubt is ended or the collection is."""
        lanes = self._gate.lanes
        if doubted := [lane for lane in lanes if lane.parked]:
            for lane in doubted:
                self._health.end_doubt(lane)
        elif short_of_money:
            ledger = self._study.state.ledger
            spent = f"${to_usd(ledger.billed)} is billed and ${to_usd(ledger.held)} held"
            message = f"{spent}, so the next request does not fit the budget of ${to_usd(self._budget)}."
            self._end(stopped("budget_usd", message))
        elif unprobed := [lane for lane in lanes if lane.outage_since is not None and not lane.paused]:
            for lane in unprobed:
                self._health.end_doubt(lane)
            self._gate.pump()
        else:
            self._end(self._paused())

    def _paused(self) -> Ending:
        causes = {lane.speaker: lane.paused for lane in self._gate.lanes if lane.paused}
        lines = (f"{speaker} is paused ({cause}): {message}" for speaker, (cause, message) in causes.items())
        return Ending("paused", "\n".join(lines))

    def _end(self, ending: Ending | None) -> None:
        if ending and not self._ending:
            self._ending = ending
            self._gate.halt()
            for lane in self._gate.lanes:
                lane.clear_suspects()

    def _fail(self, error: BaseException) -> None:
        self._fault = self._fault or error
        self._end(Ending("fault", f"{type(error).__name__}. The terminal has the details."))
        if self._writer.failure:  # a reply that cannot be recorded is not worth waiting for
            for task in self._tasks:
                task.cancel()

    def _record_ending(self) -> Ending:
        state = self._study.state
        close_interrupted(self._writer)
        if not state.pending and not state.unjudged:
            ending = Ending("complete", "Every trial has its outcome.")
        elif self._ending:
            ending = self._ending
        elif self._options.pilot and not 0 <= state.closed.find(0) < self._study.latest.schedule.pilot_trials:
            ending = Ending("pilot", "The pilot is done.")
        else:
            ending = Ending("limit", f"Paused at the limit of {self._options.limit} trials.")
        left = {"unsent": state.pending, "unsent_positions": to_ranges(state.closed, 0)}
        self._writer.append("ended", {**ending._asdict(), **left}, self._study.latest.hash)
        return ending
