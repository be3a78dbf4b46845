"""Every scheduled trial with its outcome, read without loading a transcript."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from runner.errors import IntegrityError
from runner.journal.events import Body
from runner.protocol.items import Item
from runner.protocol.protocol import Protocol
from runner.protocol.schedule import Cell, Trial
from runner.study.study import Study
from runner.trial.history import History, add_cost


@dataclass(slots=True)
class TrialRecord:
    trial: str
    protocol: Protocol
    scheduled: Trial
    """The trial as its own protocol schedules it."""
    position: int | None
    """In the latest schedule, if it is on it."""
    cell: Cell
    item: Item | None
    repeat: int
    pilot: bool
    outcome: str
    reason: str
    detail: str
    action: dict[str, Any] | None
    actions: list[dict[str, Any] | None]
    expected: Any
    solvability: str
    usage: dict[str, Any]
    roles: dict[str, dict[str, Any]]
    role_failures: dict[str, str]
    grade: dict[str, Any] | None
    evidence: dict[str, Any] | None
    verdict: str | None
    events: list[int]
    """The events that show how it was played."""
    seq: int | None = None
    """The event that closed it."""
    post_hoc_roles: list[str] = field(default_factory=list)
    post_hoc_events: list[int] = field(default_factory=list)
    labels: dict[str, Any] = field(default_factory=dict)
    label_sources: dict[str, str] = field(default_factory=dict)


def record_of(protocol: Protocol, trial: Trial, position: int | None, body: Body) -> TrialRecord:
    """`body` is that of a `scored` event."""
    get = body.get
    return TrialRecord(
        *(trial.id, protocol, trial, position, trial.cell, trial.item, trial.repeat, trial.pilot),
        *(body["outcome"], body["reason"], get("detail", ""), get("action"), get("actions", [get("action")])),
        *(get("expected"), body["solvability"], body["usage"], get("roles", {}), get("role_failures", {})),
        *(get("grade"), get("evidence"), get("verdict"), body["events"]),
    )


def records(study: Study, only: str | None = None) -> Iterator[TrialRecord]:
    """Closed trials in the order in which they closed, then the others by schedule. `only` picks one id."""
    later: dict[str | None, list[tuple[str, Body]]] = defaultdict(list)
    for event in study.journal.of_kind("settled", "judged", "annotated") if study.journal else ():
        later[event.trial].append((event.kind, event.body))
    for source in (closed_records(study, only), open_records(study, only)):
        for record in source:
            for kind, body in later.get(record.trial, ()):
                _add_later_event(record, kind, body)
            if study.journal and record.seq and (begun := study.state.open.get(record.trial)):
                _add_role_usage(
                    record, History(study.journal.at(begun)).usage()
                )  # judging that was cut short
            yield record


def closed_records(study: Study, only: str | None = None) -> Iterator[TrialRecord]:
    if not (journal := study.journal):
        return
    reopened = {event.trial: event.seq for event in journal.of_kind("reopened")}
    with journal.damage_reported():
        for event in journal.of_kind("scored", "withdrawn", trial=only):
            if event.seq < reopened.get(event.trial, 0):
                continue
            protocol, body = study.protocol(event.protocol), event.body
            trial = protocol.schedule.trial(body["position"])
            if trial.id != event.trial:
                raise IntegrityError(
                    f"{journal.label}, event {event.seq}: {event.trial} is out of its place."
                )
            position = position_in_latest(study, protocol, trial)
            if event.kind == "withdrawn":
                history = History(journal.at(body["events"]) if body["events"] else ())
                record = _unsent(study, protocol, trial, position, "withdrawn", history)
            else:
                record = record_of(protocol, trial, position, body)
            record.seq = event.seq
            yield record


def open_records(study: Study, only: str | None = None) -> Iterator[TrialRecord]:
    reason = study.state.stopped_by or "pending"
    for protocol, trial, position, history in open_trials(study, only):
        yield _unsent(study, protocol, trial, position, reason, history)


def open_trials(
    study: Study, only: str | None = None
) -> Iterator[tuple[Protocol, Trial, int | None, History]]:
    """Each trial that has no outcome yet, under the protocol that governs it, in schedule order."""
    state, latest = study.state, study.latest

    def history_of(trial_id: str) -> History:
        return History(
            study.journal.at(state.open[trial_id]) if study.journal and trial_id in state.open else ()
        )

    def governed(trial_id: str, history: History) -> tuple[Protocol, Trial]:
        assert history.first_reply is not None
        protocol = study.protocol(history.first_reply.protocol)
        trial = protocol.schedule.find(trial_id)
        assert trial is not None
        return protocol, trial

    for trial_id in [each for each in state.open if only in (None, each)] if state.off_schedule else ():
        if latest.schedule.find(trial_id) is None and not (history := history_of(trial_id)).post_hoc:
            yield *governed(trial_id, history), None, history
    start, end = 0, len(state.closed)
    if only is not None:
        found = latest.schedule.find(only)
        start, end = (found.position, found.position + 1) if found else (0, 0)
    position = state.closed.find(0, start, end)
    while position >= 0:
        trial = latest.schedule.trial(position)
        history = history_of(trial.id)
        if history.attempts and history.first_reply and history.first_reply.protocol != latest.hash:
            yield *governed(trial.id, history), position, history
        else:
            yield latest, trial, position, history
        position = state.closed.find(0, position + 1, end)


def position_in_latest(study: Study, protocol: Protocol, trial: Trial) -> int | None:
    found = trial if protocol is study.latest else study.latest.schedule.find(trial.id)
    return found.position if found else None


def _unsent(
    study: Study, protocol: Protocol, trial: Trial, position: int | None, reason: str, history: History
) -> TrialRecord:
    solvability = study.solvability(protocol, trial)
    facts = {"solvability": solvability, "usage": history.usage(), "events": history.seqs, "actions": []}
    return record_of(protocol, trial, position, {"outcome": "unsent", "reason": reason, **facts})


def _add_later_event(record: TrialRecord, kind: str, body: Body) -> None:
    if kind == "annotated":
        record.labels.update(body["labels"])
        record.label_sources.update(dict.fromkeys(body["labels"], body["source"]))
    elif kind == "settled":
        record.usage["held"] -= body["reserved"]
        add_cost(record.usage, body)
    else:
        record.roles.update(body["roles"])
        record.role_failures.update(body["role_failures"])
        record.post_hoc_roles += [*body["roles"], *body["role_failures"]]
        record.post_hoc_events += body["events"]
        _add_role_usage(record, body["usage"])


def _add_role_usage(record: TrialRecord, usage: Body) -> None:
    for name in ("role_cost", "held"):
        record.usage[name] += usage[name]
