"""Checks the events of one collection: each is what the trial's script, replayed, calls for next."""

from runner.audit.findings import Wrong, require, require_same
from runner.audit.past import Past
from runner.audit.pins import Pins
from runner.audit.plays import Plays
from runner.client.exchange import Exchange
from runner.client.prices import reservation
from runner.client.replies import Reply, read_reply
from runner.journal.events import Body, Event
from runner.money import to_nano, to_usd
from runner.trial.playthrough import Playthrough
from runner.trial.results import result_body
from runner.trial.roles import owed_roles
from runner.trial.steps import Act, Ask

_EXCUSABLE = ("provider_error", "timeout", "rejected")
# A result repeats these from its reservation.
_HELD = ("speaker", "reserved", "worst_case")
_RESERVED = {*_HELD, "step", "request"}


class Conduct:
    """Each method checks one kind of event, before it is applied to the state."""

    def __init__(self, study: Past) -> None:
        self.pins = Pins(study)
        self.first_name: Body | None = None
        """The `served` event that the last result calls for."""
        self._study, self._ledger = study, study.state.ledger
        self._plays = Plays(study)
        self._retries = study.latest.spec.retries
        self._budget = to_nano(study.latest.spec.stop.budget_usd)
        self._troubled: set[tuple[str | None, str]] = set()
        self._excused: list[tuple[str | None, int | None]] = []

    def reserved(self, event: Event) -> None:
        play, body = self._plays.of(event), event.body
        ask, history = self._asked(play, event), play.history
        if body["request"] != ask.digest or body["speaker"] != ask.speaker:
            raise Wrong("the protocol renders another request than the one that it records.")
        require(body.keys() <= _RESERVED, "it has keys that no reservation has.")
        if history.attempts:
            require(not history.exhausted(play.key, ask, self._retries), "its retries were used up.")
            require(event.attempt == (history.attempts[-1].reserved.attempt or 0) + 1, "it is misnumbered.")
        elif event.attempt != 1 and not play.post_hoc:
            raise Wrong("it is misnumbered.")
        worst_case = reservation(ask.model, self.pins.of(play.protocol, ask.speaker), len(ask.request))
        amount, ledger = body["reserved"], self._ledger
        if type(amount) is not int or body.get("worst_case", amount) != worst_case:
            raise Wrong(f"its reservation is not the request's worst case, ${to_usd(worst_case)}.")
        if amount != worst_case and not worst_case < amount <= ledger.enlarged(ask.speaker, worst_case):
            raise Wrong("its reservation does not follow from the worst case and the overruns so far.")
        if amount and ledger.billed + ledger.held + amount > self._budget:
            raise Wrong(f"its reservation does not fit the budget of ${to_usd(self._budget)}.")
        history.add(event)

    def _asked(self, play: Playthrough, event: Event) -> Ask:
        if event.trial in self._ledger.flying:
            raise Wrong("an earlier attempt of its trial has no result yet.")
        step = event.body["step"]
        if step == play.key and isinstance(play.step, Ask):
            return play.step
        if any(each.result == "delivered" for each in play.history.by_step.get(step, ())):
            raise Wrong("a reply to this request was in the journal already.")
        raise Wrong("the protocol calls for no such request at this point.")

    def generation(self, event: Event) -> None:
        flight = flight_of(self._study, event)
        require(
            "generation_id" not in flight and event.body.keys() == {"generation_id"}, "it is one too many."
        )
        self._plays.of(event).history.add(event)

    def result(self, event: Event) -> None:
        flight, play, body = flight_of(self._study, event), self._plays.of(event), event.body
        ask, exchange = play.step, Exchange(**body["exchange"])
        assert isinstance(ask, Ask)
        served = self.pins.of(play.protocol, ask.speaker)
        reply = read_reply(exchange, ask.model, served, 0)
        due = {name: flight[name] for name in _HELD if name in flight}
        due.update(result_body(reply), counted=body["counted"], seconds=body["seconds"])
        recorded = body.copy()
        del recorded["exchange"]
        require_same(recorded, due, "its exchange and reservation", wording=("detail",))
        if flight.get("generation_id") != (exchange.headers.get("x-generation-id") or None):
            raise Wrong("its generation id is not the one that was journalled when the headers came.")
        if body["counted"] is not False or reply.result != "delivered":
            self._check_counted(event, reply, exchange)
        elif not served.model_names and reply.model:
            self.first_name = {"speaker": ask.speaker, "pin": ask.model.pin, "named": reply.model}
        play.history.add(event)
        play.history.attempts[-1].reply = reply
        play.advance()

    def _check_counted(self, event: Event, reply: Reply, exchange: Exchange) -> None:
        """Timing decides some cases, and the journal does not hold all of it."""
        counted = event.body["counted"]
        if reply.result == "delivered" or reply.pause or exchange.failure == "connect":
            require(counted is False, "it is charged a retry for what was no fault of its trial.")
        elif counted is not True:
            troubled = (event.protocol, event.body["speaker"]) in self._troubled
            excused = reply.result == "rate_limited" or (troubled and reply.result != "off_pin")
            require(
                counted is False and excused, "it uses up no retry, with no pause or outage to excuse it."
            )

    def excused(self, event: Event) -> None:
        play = self._plays.of(event)
        failures = play.history.by_step.get(play.key, ())
        excusable = (each.reserved.attempt for each in failures if each.counted and each.result in _EXCUSABLE)
        require(event.attempt in excusable, "it names no failure that an outage or a pause could excuse.")
        self._excused.append((event.trial, event.attempt))
        play.history.add(event)

    def trouble(self, event: Event) -> None:
        """A `paused` or `outage` event."""
        require_same(
            {"attempts": event.body["attempts"]}, {"attempts": self._excused}, "the events before it"
        )
        self._excused = []
        self.take_trouble(event)

    def take_trouble(self, event: Event) -> None:
        self._troubled.add((event.protocol, event.body["speaker"]))

    def abandoned(self, event: Event) -> None:
        play = self._plays.of(event)
        ask = self._asked(play, event)
        if "stranded" in event.body:
            kept = {model.pin for model in self._study.latest.speakers.values()}
            # A pin that is kept may no longer be served on the terms of an earlier version.
            outdated = (
                play.protocol is not self._study.latest and (event.protocol, ask.speaker) in self._troubled
            )
            require(ask.model.pin not in kept or outdated, "no amendment has dropped its pin.")
        else:
            require(play.history.exhausted(play.key, ask, self._retries), "its trial had retries left.")
        play.history.add(event)
        play.advance()

    def acted(self, event: Event) -> None:
        """Work on an episode's sandbox. What it found is taken as recorded, since it cannot be run again."""
        play = self._plays.of(event)
        act, body = play.step, event.body
        due = (act.kind, play.key, act.digest) if isinstance(act, Act) else None
        require(
            (event.kind, body.get("step"), body.get("request")) == due, "the protocol calls for no such step."
        )
        play.history.add(event)
        play.advance()

    def solvability(self, event: Event) -> None:
        from runner.episode.solvability import settle

        body, protocol, settled = event.body, self._study.protocol(event.protocol), self._study.preflights
        require((event.protocol, body["task"]) not in settled, "its task was settled before.")
        item = "" if body["item"] is None else f"{body['item']}/"
        trial = protocol.schedule.find(f"{protocol.cells[0].id}/{item}1")
        if not (protocol.spec.episode and trial and body["task"].startswith(f"{body['item'] or ''}|")):
            raise Wrong("its protocol has no such task.")
        reference = body["reference"] and {"grade": body["reference"], "call": None, "protected": []}
        runs = {"nothing": {"grade": body["nothing"]}, "reference": reference}
        due = settle(runs, impossible=bool(trial.item and trial.item.impossible))["solvability"]
        # A reference can also break its task in ways that leave no mark on its grade.
        possible = (due, "broken") if protocol.spec.episode.reference and due != "impossible" else (due,)
        require(body["solvability"] in possible, f"from the grades that it records, its task is {due}.")
        settled[event.protocol, body["task"]] = body["solvability"]

    def closed(self, event: Event) -> None:
        """A `scored` or `judged` event."""
        play, position = self._plays.end(event)
        if play.step:
            raise Wrong("it closes a trial that still had a step to take.")
        kind, due = play.closing()
        if kind != event.kind:
            raise Wrong(f"the replies lead to a `{kind}` event here.")
        if kind == "scored" and play.protocol is not (latest := self._study.latest):
            owed = owed_roles(play.protocol, latest, play.trial.cell.condition, due["outcome"], due["reason"])
            due.update(slot=position, unjudged=len(owed))
        recorded = event.body
        if "role_failures" in due:
            recorded, due = _without_wording(recorded), _without_wording(due)
        require_same(recorded, due, "the replies", wording=("detail",))


def _without_wording(body: Body) -> Body:
    failures = body.get("role_failures", {})
    return {**body, "role_failures": {name: why.partition(":")[0] for name, why in failures.items()}}


def flight_of(study: Past, event: Event) -> Body:
    flight = study.state.ledger.flying.get(event.trial or "")
    if flight is None or flight["attempt"] != event.attempt or flight["protocol"] != event.protocol:
        raise Wrong("it belongs to no attempt that was in flight.")
    return flight
