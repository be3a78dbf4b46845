"""Verifies the events from one checkpoint to another.

A checkpoint holds the state so far, and the stretch that ends in it checks it. So stretches can be verified
apart, and together they prove the whole.
"""

from collections.abc import Callable

from sqlalchemy import func, select

from runner.audit.chain import chained
from runner.audit.conduct import Conduct, flight_of
from runner.audit.findings import Finding, Wrong, describe, require, require_same
from runner.audit.holds import carried_over
from runner.audit.past import Past
from runner.audit.versions import MOVES, check_protocol
from runner.journal.database import events
from runner.journal.events import Body, Event
from runner.journal.reader import Journal
from runner.journal.state import State, to_ranges
from runner.trial.history import Diverged

_OPENING = ("journal", "file", "protocol")
# Events that are committed together with one of these.
_FOLLOWED_BY = {
    "excused": ("excused", "outage", "paused"),
    **dict.fromkeys(MOVES, (*MOVES, "protocol")),
}
_OF_NO_TRIAL = frozenset(
    {*_OPENING, "checkpoint", "started", "ended", "served", "key", "paused", "outage", "solvability"}
)


def first_wrong(journal: Journal, after: int, end: int) -> Finding | None:
    """`after` is 0 or a checkpoint."""
    event = None
    try:
        stretch = Stretch(journal, after)
        for event in chained(journal, after, end):
            stretch.check(event)
        stretch.check_end()
    except Exception as error:
        seq = event.seq if event else after
        if isinstance(error, Wrong | Diverged) and error.seq not in (None, seq):
            seq, event = error.seq or seq, None
        about = (
            f" ({' of '.join(f'{part!s:.200}' for part in (event.kind, event.trial) if part)})"
            if event
            else ""
        )
        return Finding(seq, f"Event {seq}{about}: {describe(error)}")
    return None


class Stretch:
    def __init__(self, journal: Journal, after: int) -> None:
        self._journal = journal
        self._opening = not after
        self._state = State()
        self._past: Past | None = None
        self._conduct: Conduct | None = None
        self._settled: set[int] = set()
        self._next_kinds: tuple[str, ...] | None = None
        self._next_events: list[tuple[str, Body, str | None, int | None]] = []
        """Those that the last result or settlement calls for."""
        self._checks: dict[str, Callable[[Event], None]] = {
            "journal": self._check_journal,
            "protocol": self._check_protocol,
            "checkpoint": self._check_checkpoint,
            "started": self._check_started,
            "ended": self._check_ended,
            "served": self._check_served,
            "key": self._check_key,
            "result": self._check_result,
            "settled": self._check_settled,
            "annotated": self._check_annotated,
            "overrun": lambda _: require(False, "no bill has passed its reservation."),
            # The `protocol` event that follows checks these.
            **dict.fromkeys(("file", *MOVES), lambda _: None),
        }
        self._conduct_checks: dict[str, Callable[[Conduct, Event], None]] = {
            "reserved": Conduct.reserved,
            "generation": Conduct.generation,
            "excused": Conduct.excused,
            "solvability": Conduct.solvability,
            "abandoned": Conduct.abandoned,
            **dict.fromkeys(("scored", "judged"), Conduct.closed),
            **dict.fromkeys(("paused", "outage"), Conduct.trouble),
        }
        if after:
            self._resume(Past(journal, after))

    def _resume(self, study: Past) -> None:
        self._past, self._state, journal = study, study.state, study.journal
        self._settled = {event.body["event"] for event in journal.of_kind("settled")}
        if not self._state.collecting:
            return
        self._conduct = conduct = Conduct(study)
        began = select(func.max(events.c.seq)).where(events.c.kind == "started", events.c.seq <= journal.seq)
        (since,) = next(journal.execute(began))
        for event in journal.of_kind("served", "paused", "outage"):
            if event.seq > since:
                (conduct.pins.take if event.kind == "served" else conduct.take_trouble)(event)

    @property
    def _study(self) -> Past:
        if self._past is None:
            raise Wrong("it comes before any protocol.")
        return self._past

    def _collection(self) -> Conduct:
        if self._conduct is None:
            raise Wrong("it comes outside any collection.")
        return self._conduct

    def check(self, event: Event) -> None:
        kind = event.kind
        if self._next_kinds and kind not in self._next_kinds:
            raise Wrong(f"no {self._next_kinds[-1]} event accounts for it.", event.seq - 1)
        self._next_kinds = _FOLLOWED_BY.get(kind)
        if (event.trial is None) != (kind in _OF_NO_TRIAL):
            raise Wrong("`runner` writes no such event.")
        if self._opening and kind not in _OPENING:
            require(kind == "checkpoint", "it comes before the journal's first checkpoint.")
            self._opening = False
        if self._next_events:
            self._check_called_for(event)
        elif check := self._checks.get(kind):
            check(event)
        else:
            self._conduct_checks.get(kind, Conduct.acted)(self._collection(), event)
        self._state.apply(event)

    def check_end(self) -> None:
        whole = not (self._next_kinds or self._next_events or self._opening)
        require(whole, "events that were committed with it are gone.")

    def _check_called_for(self, event: Event) -> None:
        kind, body, trial, attempt = self._next_events.pop(0)
        if (event.kind, event.trial, event.attempt) != (kind, trial, attempt):
            raise Wrong(f"the event before it calls for `{kind}` here.")
        require_same(event.body, body, "the event before it")
        if kind == "served":
            self._collection().pins.take(event)

    def _check_journal(self, event: Event) -> None:
        require(event.seq == 1, "a journal begins only once.")
        body = event.body
        sound = _is_count(body["earlier_journals"]) and isinstance(body["simulated"], bool)
        require(sound and body["format"] >= 1, "it does not say what the journal is.")

    def _check_protocol(self, event: Event) -> None:
        self._past = check_protocol(self._journal, event, copied=self._opening)
        self._past.state, self._conduct = self._state, None

    def _check_checkpoint(self, event: Event) -> None:
        require_same(event.body, self._study.state.dump(), "the events before it")

    def _check_started(self, event: Event) -> None:
        require(event.protocol == self._study.latest.hash, "it does not name the latest version.")
        require(not self._state.ledger.flying, "attempts of an earlier collection have no result.")
        self._conduct = Conduct(self._study)

    def _check_ended(self, event: Event) -> None:
        state, body = self._state, event.body
        require(self._state.collecting and not state.ledger.flying, "no collection could have ended here.")
        due = {"unsent": state.pending, "unsent_positions": to_ranges(state.closed, 0)}
        require_same({key: body[key] for key in due}, due, "the events before it")
        done = not state.pending and not state.unjudged
        require(done == (body["why"] == "complete"), f"it ends as {body['why']} with {state.pending} left.")
        self._conduct = None

    def _check_served(self, event: Event) -> None:
        require("named" not in event.body, "no first reply has named that model.")
        pins = self._collection().pins
        pins.check(event)
        pins.take(event)

    def _check_key(self, event: Event) -> None:
        figures = (event.body["usage"], event.body["byok_usage"])
        require(event.body["base_url"] and all(map(_is_count, figures)), "its figures are not amounts.")

    def _check_result(self, event: Event) -> None:
        body = event.body
        if body["result"] == "interrupted":
            flight = flight_of(self._study, event)
            due = {"worst_case": flight["reserved"], **carried_over(flight), "result": "interrupted"}
            due.update(billed=None, counted=False, generation_id=flight.get("generation_id"))
            require_same(body, due, "its reservation")
            self._conduct = None  # it is written as a collection ends, or after a crash
            return
        conduct = self._collection()
        conduct.result(event)
        self._expect_overrun(event)
        if conduct.first_name:
            self._next_events.append(("served", conduct.first_name, None, None))
            conduct.first_name = None

    def _expect_overrun(self, event: Event) -> None:
        body = event.body
        if (body["billed"] or 0) > body["reserved"]:
            overrun = {"worst_case": body["reserved"], **carried_over(body), "billed": body["billed"]}
            self._next_events.append(("overrun", overrun, event.trial, event.attempt))

    def _check_settled(self, event: Event) -> None:
        body = event.body
        held = next(self._journal.at([body["event"]]), None)
        attempt = ("result", event.protocol, event.trial, event.attempt)
        if not (held and held.seq < event.seq and held[2:6] == attempt and held.body["billed"] is None):
            raise Wrong("it settles no attempt of unknown cost.")
        require(held.seq not in self._settled, "its attempt was settled before.")
        self._settled.add(held.seq)
        require_same(carried_over(body), carried_over(held.body), f"event {held.seq}")
        counts = (body["billed"], body.get("own_key", 0), *body.get("tokens", ()))
        require(all(map(_is_count, counts)), "its figures are not amounts.")
        require(not ("tokens" in body and "tokens" in held.body), "it counts its attempt's tokens again.")
        if body["source"] == "hand":
            require(body["reason"].strip(), "it was settled by hand with no reason.")
        else:
            known_by = held.body.get("generation_id")
            require(
                known_by and (body["source"], body["generation_id"]) == ("generation", known_by),
                "it is not from its attempt's generation.",
            )
        self._expect_overrun(event)

    def _check_annotated(self, event: Event) -> None:
        found = (protocol.schedule.find(event.trial or "") for protocol in reversed(self._study.protocols))
        require(any(found), "its trial was never scheduled.")
        require(isinstance(event.body["labels"], dict), "it holds no labels.")


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0
